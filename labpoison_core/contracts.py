"""What an attack, a defence and a source of data must provide."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, get_args

from typing_extensions import TypeVar

from labpoison_core.method import Method
from labpoison_core.settings import Count, NonNegative, Positive, tuned

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray
    from torch import Tensor

    from labpoison_core.arrays import Arrays, Ints
    from labpoison_core.data.graph import Graph
    from labpoison_core.nn.model import Model
    from labpoison_core.protocol.flips import Flips
    from labpoison_core.protocol.views import AttackerView, DefenderView

Knowledge = Literal["full", "predicted", "no-graph"]

# The defaults are those of node classification; other tasks bring their own types.
SeenT = TypeVar("SeenT", default="AttackerView")
PoisonT = TypeVar("PoisonT", default="Flips")
GivenT = TypeVar("GivenT", default="DefenderView")
PredictorT = TypeVar("PredictorT", default="Predictor")


@dataclass(frozen=True)
class Outline:
    """The size of a job: `labeled` of `size` nodes or graphs can be poisoned."""

    size: int
    labeled: int
    classes: int
    flips: int
    victim: Defense | None
    features: int = 0


class Attack(Method, ABC, Generic[SeenT, PoisonT]):
    """A way to spend a budget of flips. Nothing survives between calls.

    Attributes
    ----------
    task
        The kind of dataset that it attacks.
    knowledge
        The threat models under which it can work.
    adaptive
        Whether it is aimed at one victim, which it then finds in ``view.victim``.
    """

    kind: ClassVar[str] = "attack"
    task: ClassVar[str] = "node"
    knowledge: ClassVar[tuple[Knowledge, ...]] = get_args(Knowledge)
    adaptive: ClassVar[bool] = False

    @abstractmethod
    def propose(self, view: SeenT, flips: int, rng: Generator) -> PoisonT:
        """Return a poison of at most `flips` changes (never 0); the evaluator verifies it."""

    def check(self, outline: Outline) -> None:
        """Raise `LabpoisonError` if the attack cannot run. Called before any work starts."""


class Predictor(Protocol):
    """A trained node classifier."""

    def predict(self, nodes: Ints) -> Ints:
        """Return the class of each node."""


class Certified(Predictor, Protocol):
    """A classifier that can prove how many flips each of its predictions survives."""

    def radius(self, nodes: Ints) -> Ints:
        """Return the largest k for each node such that no k flips change its prediction."""


@dataclass(frozen=True)
class Predictions:
    """The `Predictor` of a defence that classifies every node at once."""

    classes: Ints

    def predict(self, nodes: Ints) -> Ints:
        return self.classes[nodes]


class Defense(Method, ABC, Generic[GivenT, PredictorT]):
    """Whatever the defender trains. Settings declared with `tuned` form its search space.

    Attributes
    ----------
    task
        The kind of dataset that it learns from.
    validates
        False declines folds and tuning: it is fitted once, with every label for training.
    robust
        Whether it is built to withstand bad labels or inputs; pitfall P3 leaves these out.
    guarantee
        If its predictor is `Certified`, the very model that the certificate covers, in words.
    """

    kind: ClassVar[str] = "defense"
    task: ClassVar[str] = "node"
    validates: ClassVar[bool] = True
    robust: ClassVar[bool] = False
    guarantee: ClassVar[str | None] = None

    @abstractmethod
    def fit(self, view: GivenT, rng: Generator) -> PredictorT:
        """Learn from labels that may be poisoned."""

    def fit_copy(self, view: GivenT, rng: Generator) -> PredictorT:
        """Call `fit` as labpoison does: on an untuned copy, with the global generators seeded.

        What a fit stores on ``self`` thus stays with that fit.
        """
        from labpoison_core.nn.state import seeded_beside

        with seeded_beside(rng, getattr(view, "device", "cpu")):
            return copy.deepcopy(self.untuned()).fit(view, rng)

    def fit_folds(self, folds: list[GivenT], rngs: list[Generator]) -> list[PredictorT]:
        """Fit each fold of one set of labels. A defence may do so for all at once."""
        return [self.fit_copy(fold, rng) for fold, rng in zip(folds, rngs, strict=True)]

    def check(self, outline: Outline) -> None:
        """Raise `LabpoisonError` if the data is too large. Called before any work starts."""

    @classmethod
    def prepare(cls, graph: Graph, num_classes: int, rng: Generator) -> Arrays:
        """Do the work that needs no labels, once a graph; `fit` gets it as ``view.prepared``."""
        return {}

    @property
    def parts(self) -> list[Defense[Any, Any]]:
        """This defence and those among its settings. Their prepared arrays are merged."""
        return [method for method in self.nested_methods() if isinstance(method, Defense)]

    def screen(self, view: GivenT, rng: Generator) -> tuple[Defense[GivenT, PredictorT], GivenT]:
        """Given all the labels, before any fold is drawn, return what to tune and on which."""
        return self, view


class NeuralDefense(Defense):
    """A defence that supplies a differentiable model and leaves training to the core.

    Attributes
    ----------
    stacks
        Whether the model works under ``torch.func.vmap`` and changes no buffer, so that a GPU can
        train all the folds at once. Subclasses do not inherit it.
    """

    stacks: ClassVar[bool] = False
    learning_rate: Positive = tuned(0.01, among=(0.01, 0.05, 0.08, 0.1))
    weight_decay: NonNegative = tuned(5e-4, among=(0.0, 5e-5, 5e-4, 5e-3))
    epochs: Count = 1000
    patience: Count = 100

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.stacks = vars(cls).get("stacks", False)

    @abstractmethod
    def build(self, view: DefenderView) -> Model:
        """Return a new, untrained model. Torch's random state is seeded for the call."""

    def loss(self, logits: Tensor, targets: Tensor, epoch: int) -> Tensor:
        """Return the training loss as one number; by default the mean cross-entropy.

        Parameters
        ----------
        logits, targets : shape (n_train, num_classes)
            The model's outputs at the training nodes, and their labels as probabilities. Those
            are one-hot in training. The meta attacks pass soft ones, and differentiate by them.
        epoch
            Counts from 0.
        """
        from labpoison_core.nn.model import cross_entropy

        return cross_entropy(logits, targets)

    def fit(self, view: DefenderView, rng: Generator) -> Predictor:
        from labpoison_core.nn.trainer import train

        return train(self.untuned(), view, rng)

    def fit_folds(self, folds: list[DefenderView], rngs: list[Generator]) -> list[Predictor]:
        from labpoison_core.nn.trainer import train_together

        if folds[0].device == "cpu" or not self.stacks:
            return super().fit_folds(folds, rngs)  # On a CPU, a stack is slower.
        return list(train_together(self.untuned(), folds, rngs[0]))


class Dataset(ABC):
    """Labelled data for one kind of task."""

    task: ClassVar[str]
    name: str
    class_names: tuple[str, ...]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def num_features(self) -> int:
        """How many each node has, or 0 if that says nothing of a job's size."""
        return 0

    @property
    @abstractmethod
    def size(self) -> int:
        """How many nodes or graphs there are to classify."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of everything that results depend on."""

    def shared_arrays(self) -> Iterable[NDArray[Any]]:
        """Return the arrays that a method can reach, to count their memory and notice changes."""
        return ()

    def __getstate__(self) -> dict[str, Any]:
        """Leave the cached hash out of copies, which may be edited."""
        return {key: value for key, value in vars(self).items() if key != "fingerprint"}

    @property
    def outline(self) -> Arrays:
        """What the run folder keeps, so that results can be read without the data."""
        return {}

    @abstractmethod
    def describe(self) -> str:
        """Say in one line what was read and what was changed."""


@dataclass(frozen=True, kw_only=True)
class Imported:
    """A poison made elsewhere, as an attack that replays its `flips` on some `splits`."""

    dataset: Dataset
    splits: tuple[int, ...]
    attack: Attack[Any, Any]
    flips: int


class DatasetSource(Method, ABC):
    """A dataset that is known by name."""

    kind: ClassVar[str] = "dataset"

    @abstractmethod
    def load(self) -> Dataset:
        """Read, download or generate the data."""
