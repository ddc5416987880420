"""Read graph poisons from files."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from numpy.random import Generator

from labpoison_core import DataError, Imported, Protocol
from labpoison_core.study import Replay
from labpoison_rl.contracts import GraphAttack, GraphAttackerView
from labpoison_rl.data import GraphDataset
from labpoison_rl.edits import Edit, GraphPoison, Trigger
from labpoison_rl.steps import draw_split


@dataclass(frozen=True)
class _PoisonFile:
    dataset_rows: list[int]
    edits: tuple[Edit, ...]
    trigger: Trigger | None = None


class GraphReplay(Replay):
    """Apply the edits stored in a file.

    Attributes
    ----------
    poison : GraphPoison
        The edits and the trigger that were read.
    """

    task = "graph"
    knowledge = GraphAttack.knowledge
    poison: GraphPoison

    def propose(self, view: GraphAttackerView, flips: int, rng: Generator) -> GraphPoison:
        return self.poison


def read_poison(path: Path, dataset: GraphDataset, protocol: Protocol) -> Imported:
    """Read ``poison.json``, or the folder that holds it."""
    file = path / "poison.json" if path.is_dir() else path
    try:
        read = msgspec.json.decode(file.read_text("utf-8-sig"), type=_PoisonFile)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise DataError(
            f"{file} is not a valid poison file for graph classification: {error}."
        ) from None
    for split in range(protocol.splits):
        if draw_split(dataset, protocol.sampling(split)).train.tolist() == read.dataset_rows:
            attack = GraphReplay(path=str(path), poison=GraphPoison(read.edits, read.trigger))
            return Imported(dataset=dataset, splits=(split,), attack=attack, flips=len(read.edits))
    raise DataError(
        f"The graphs of {file} are not the training set of any split of {dataset.name}. "
        "Use the same --dataset, --seed and --labeled as when the file was made."
    )
