"""Poisons that were made elsewhere."""

from dataclasses import dataclass
from typing import Any

from labpoison_core.contracts.attack import Attack
from labpoison_core.data.dataset import Dataset


class Replay(Attack[Any, Any]):
    """The base of attacks that return a poison from a file. Results name them by `path`.

    Attributes
    ----------
    path
        The file or folder that the poison was read from.
    """

    name = "replay"
    path: str

    @property
    def label(self) -> str:
        """The path."""
        return self.path

    @property
    def settings(self) -> dict[str, Any]:
        """The path, without the poison itself."""
        return {"path": self.path}


@dataclass(frozen=True, kw_only=True)
class Imported:
    """A poison that was made elsewhere, as the hook ``labpoison_read_poison`` returns it.

    Attributes
    ----------
    dataset
        The dataset, with the poison's splits if those are not drawn ones.
    splits
        The numbers of the splits that it poisons.
    attack
        An attack that returns the poison, usually a `Replay`.
    flips
        The most flips that it makes on one split.
    """

    dataset: Dataset
    splits: tuple[int, ...]
    attack: Attack[Any, Any]
    flips: int
