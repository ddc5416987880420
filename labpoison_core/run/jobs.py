"""A unit of work, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from labpoison_core.hashing.keys import Version, digest, version_of
from labpoison_core.methods.method import Method
from labpoison_core.methods.values import spell
from labpoison_core.run.isolation import isolated

if TYPE_CHECKING:
    from labpoison_core.arrays import Arrays
    from labpoison_core.data.dataset import Dataset


@dataclass(frozen=True)
class Result:
    """What a job returns.

    Attributes
    ----------
    values
        JSON values that go into the rows.
    arrays, record
        NumPy arrays and JSON values that are only stored in the run folder.
    seconds, error, versions
        Its time, the cause of a failure, and the main packages' versions. The runner sets these.
    """

    values: dict[str, Any]
    arrays: Arrays = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    error: str | None = None
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Job:
    """The call ``function(dataset, **arguments, **needs)``, which returns a `Result`.

    Attributes
    ----------
    function, dataset, arguments
        The call. The global generators of torch, NumPy and ``random`` are seeded from the argument
        ``sampling`` or ``seed``.
    needs
        Other jobs, by the name of the argument that receives each one's `Result`.
    repeats
        The names of the arguments that its time is proportional to, for estimates.
    """

    function: Callable[..., Result]
    dataset: Dataset
    arguments: Mapping[str, Any]
    needs: Mapping[str, Job] = field(default_factory=dict)
    repeats: tuple[str, ...] = ()

    @cached_property
    def version(self) -> Version:
        """The hash of its function and arguments, with the code that they use."""
        return version_of(call_of(self.function, self.arguments))

    @cached_property
    def stem(self) -> str:
        """The start of the key. It stays as the data, the code and the libraries change."""
        named = {name: spell(value) for name, value in self.arguments.items()}
        needs = {name: job.stem for name, job in self.needs.items()}
        return f"{self.function.__name__}-{digest([named, needs])[:8]}"

    @cached_property
    def key(self) -> str:
        """Equal for jobs with the same code, data, arguments and needs."""
        needs = {name: job.key for name, job in self.needs.items()}
        return f"{self.stem}-{digest([self.version.hash, self.dataset.fingerprint, needs])}"

    @property
    def methods(self) -> list[Method]:
        """The attacks, defences and evaluators among its arguments."""
        return [value for value in self.arguments.values() if isinstance(value, Method)]


def call_of(function: Callable[..., Result], arguments: Mapping[str, Any]) -> list[object]:
    """Return all that a job runs, for `version_of`."""
    return [isolated, function, dict(sorted(arguments.items()))]
