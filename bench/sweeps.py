"""A shuffled gather beside the hand loop, as one setting varies, to find cliffs."""

from collections.abc import Sequence

from checks import thread_counts
from child import Json
from contest import Contest
from method import Method
from rows import HAND_LOOP, feed
from targets import RatioTarget, Row

SWEEPS = ("threads", "replicas", "batch", "row-bytes")
OURS = feed("global_shuffle")
ROW_BYTES = 256
BATCH = 4096
# A point is at the foot of a cliff if a neighbour's ratio is so many times its own.
CLIFF = 2


def values_of(sweep: str, threads: int) -> Sequence[int]:
    return {
        "threads": thread_counts(threads),
        "replicas": (1, 2, 3, 8, 64),
        "batch": [4**power for power in range(9)],
        # Some are not whole cache lines, and some not whole words.
        "row-bytes": (4, 24, 64, 255, 1024, 8192, 65_536, 1 << 20, 8 << 20),
    }[sweep]


def row_at(sweep: str, value: int) -> Row:
    batch, arguments = BATCH, {"row_bytes": ROW_BYTES}
    if sweep == "batch":
        batch = value
    else:
        arguments[sweep.replace("-", "_")] = value
    if sweep == "row-bytes":
        # Steps of about the usual size. The hand loop needs a power of two.
        rows = min(max(BATCH * ROW_BYTES // value, 2), BATCH)
        batch = 1 << (rows.bit_length() - 1)
    targets = (RatioTarget(OURS, (HAND_LOOP,)),)
    return Row(f"{sweep} {value}", "sized-rows", batch, targets, arguments=arguments)


def run_sweep(sweep: str, method: Method) -> list[Json]:
    """Each point is a row's result, and its `value`."""
    points = [
        {"value": value, **Contest(row_at(sweep, value), method).run()}
        for value in values_of(sweep, method.threads)
    ]
    mark_cliffs(points)
    return points


def mark_cliffs(points: Sequence[Json]) -> None:
    """Gives each point `cliff_from`: the values of its neighbours that are far above.

    Ratios to the hand loop are compared, since rates also fall for reasons that no
    loop can avoid. The ranges must not overlap, so that noise alone is not enough.
    """
    measured = [point for point in points if point["targets"]]
    for at, point in enumerate(measured):
        own = point["targets"][0]
        point["cliff_from"] = [
            neighbour["value"]
            for neighbour in measured[max(at - 1, 0) : at + 2]
            if neighbour["targets"][0]["median"] >= CLIFF * own["median"]
            and neighbour["targets"][0]["min"] > own["max"]
        ]
