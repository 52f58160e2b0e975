"""What a row of the benchmark is made of: contestants, and targets for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

# By a peer's kind, its environment among those that bench/setup-peers makes.
PEER_ENVIRONMENTS = {
    "tf.data": "envs/tensorflow",
    "pytorch": "envs/torch",
    "data-loader": "envs/torch",
    "image-loader": "envs/torch",
    "torchvision-gpu": "envs/torch",
    "dali": "envs/dali",
    "spdl": "envs/torch",
    "recipe-loader": "envs/torch",
    "dali-recipe": "envs/dali",
    "spdl-recipe": "envs/torch",
    "row-loader": "envs/torch",
}
# The kind of our Python package.
PACKAGE = "package"
# Ours, in C++ and in Python.
OUR_KINDS = ("mirrorfeed", PACKAGE)


@dataclass(frozen=True)
class Contestant:
    name: str
    kind: str
    # "host", or on a GPU, "staged" or "resident".
    path: str = "host"
    # Given to the child, in place of any of the row's with the same key.
    arguments: Mapping[str, str | int] = field(default_factory=dict)
    # Whether its rows must arrive in the source's order, or out of it.
    in_order: bool = False
    # Multiplies the rows of its source.
    growth: float = 1
    # Another build's mirrorfeed_bench, to run in place of the one that is measured.
    binary: Path | None = None

    @property
    def is_peer(self) -> bool:
        return self.kind in PEER_ENVIRONMENTS

    @property
    def is_python(self) -> bool:
        return self.is_peer or self.kind in (PACKAGE, "numpy-loop")


@dataclass(frozen=True)
class RatioTarget:
    """The subject's rate over that of the slowest baseline, round by round."""

    subject: Contestant
    baselines: tuple[Contestant, ...]
    first: float | None = None
    goal: float | None = None
    # Which of bench/compare's checks it belongs to, if any.
    check: str = ""


@dataclass(frozen=True)
class FastestTarget(RatioTarget):
    """As that, but over the one baseline whose median is the highest."""


@dataclass(frozen=True)
class ScalingTarget:
    """The share of a linear speed-up that the subject gets from its threads."""

    subject: Contestant
    threads: int
    # The subject with one thread. Then, if there is a hand loop, that with
    # `threads` and with one: the goal is waived where it falls short too.
    baselines: tuple[Contestant, ...]
    goal: float = 0.8
    check: str = "threads"


@dataclass(frozen=True)
class MemoryTarget:
    """The most MiB for the process's peak, beyond the source."""

    subject: Contestant
    first: float | None = None
    goal: float | None = 128


@dataclass(frozen=True)
class LimitTarget:
    """One of verdicts.LIMITS, for the subject's figure less any baseline's."""

    subject: Contestant
    check: str
    baselines: tuple[Contestant, ...] = ()


Target = RatioTarget | ScalingTarget | MemoryTarget | LimitTarget


def contestants_of(target: Target) -> tuple[Contestant, ...]:
    return (target.subject, *getattr(target, "baselines", ()))


@dataclass(frozen=True)
class Row:
    name: str
    workload: str
    batch: int
    targets: tuple[Target, ...]
    # Given to every contestant.
    arguments: Mapping[str, int] = field(default_factory=dict)

    @property
    def contestants(self) -> list[Contestant]:
        everyone = [target.subject for target in self.targets]
        for target in self.targets:
            everyone += contestants_of(target)
        return list({each.name: each for each in everyone}.values())

    @property
    def needs_gpu(self) -> bool:
        return any(each.path != "host" for each in self.contestants)

    @property
    def needs_package(self) -> bool:
        return any(each.kind == PACKAGE for each in self.contestants)
