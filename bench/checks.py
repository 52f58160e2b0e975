"""What every workload on the host is asked besides its rate, as further targets."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from rows import HAND_LOOP
from targets import (
    Contestant,
    LimitTarget,
    MemoryTarget,
    RatioTarget,
    Row,
    ScalingTarget,
    Target,
)
from verdicts import LIMITS

# Growth is from this share of the usual rows to ten times that. These sources are
# too large, or too slow, to start from all of them.
GROWTH_STARTS = {
    "slices": 0.4,
    "slices-batched": 0.4,
    "tokens": 0.1,
    "images": 0.25,
    "images-recipe": 0.25,
}


def thread_counts(most: int) -> list[int]:
    return sorted({1 << power for power in range(most.bit_length())} | {most})


def varied(contestant: Contestant, how: str, **arguments: int) -> Contestant:
    return replace(
        contestant,
        name=f"{contestant.name}, {how}",
        arguments={**contestant.arguments, **arguments},
    )


def subject_of(row: Row) -> Contestant:
    return row.targets[0].subject


def limit(check: str) -> Callable[[Row, int], list[Target]]:
    """These cost no rounds, so they are for every pipeline that has a goal."""

    def targets(row: Row, _: int) -> list[Target]:
        subjects = {each.subject.name: each.subject for each in rate_goals(row)}
        return [LimitTarget(each, check) for each in subjects.values()]

    return targets


def rate_goals(row: Row) -> list[RatioTarget]:
    return [t for t in row.targets if isinstance(t, RatioTarget) and t.goal]


def growth(row: Row, _: int) -> list[Target]:
    def grown(factor: float) -> Contestant:
        if factor == 1:
            return subject_of(row)
        return replace(varied(subject_of(row), f"{factor:g}x the rows"), growth=factor)

    start = GROWTH_STARTS.get(row.workload, 1)
    small, large = grown(start), grown(10 * start)
    return [
        RatioTarget(large, (small,), goal=0.85, check="growth"),
        LimitTarget(large, "memory growth", (small,)),
    ]


def threads(row: Row, most: int) -> list[Target]:
    def with_threads(contestant: Contestant, count: int) -> Contestant:
        if count == most:
            return contestant
        return varied(contestant, f"{count} thread{'s' * (count > 1)}", threads=count)

    subject = subject_of(row)
    loops = [each for each in row.contestants if each.name == HAND_LOOP.name]
    return [
        ScalingTarget(
            with_threads(subject, count),
            count,
            (
                with_threads(subject, 1),
                *(with_threads(loop, each) for loop in loops for each in (count, 1)),
            ),
        )
        for count in thread_counts(most)[1:]
    ]


def replicas(row: Row, _: int) -> list[Target]:
    eight = varied(subject_of(row), "8 replicas", replicas=8)
    return [RatioTarget(eight, (subject_of(row),), goal=0.9, check="replicas")]


def auto(row: Row, _: int) -> list[Target]:
    # The sweep is in its warm-up, so a lucky try does not count as its rate.
    tuned = varied(subject_of(row), "best of a sweep", tune=1)
    return [RatioTarget(subject_of(row), (tuned,), goal=0.9, check="auto")]


@dataclass(frozen=True)
class Check:
    targets: Callable[[Row, int], list[Target]]
    # By the `check` of each of its verdicts, the head of that column.
    heads: dict[str, str]


def within_limit(name: str, head: str = "") -> Check:
    return Check(limit(name), {name: head or LIMITS[name].what})


CHECKS = {
    "memory": within_limit("memory"),
    "first-step": within_limit("first step"),
    "epoch-gap": within_limit("epoch gap"),
    "idle": within_limit("idle", "a core, when idle"),
    "growth": Check(
        growth,
        {"growth": "rate at 10x the rows", "memory growth": "more memory at 10x"},
    ),
    "threads": Check(threads, {"threads": "share of linear"}),
    "replicas": Check(replicas, {"replicas": "8 replicas / 1"}),
    "auto": Check(auto, {"auto": "auto / best of a sweep"}),
}

# The others are about the engine, which the C++ rows have alone.
PACKAGE_CHECKS = {"memory", "first-step", "idle"}


def with_checks(row: Row, names: Collection[str], most_threads: int) -> Row:
    if row.needs_gpu or not rate_goals(row):
        return row
    if row.needs_package:
        names = PACKAGE_CHECKS.intersection(names)
    # The row's own limits on memory give way to the check of that name.
    targets = [t for t in row.targets if not isinstance(t, MemoryTarget | LimitTarget)]
    chosen = (check for name, check in CHECKS.items() if name in names)
    added = [t for check in chosen for t in check.targets(row, most_threads)]
    return replace(row, targets=(*targets, *added))
