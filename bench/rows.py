"""The rows of the benchmark: who competes on what, and the targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SOURCE_ROWS = {
    "slices": 2_560_000,
    "slices-batched": 2_560_000,
    "cheap-map": 4_096_000,
    "small-images": 60_000,
    "records": 400_000,
    "tokens": 1 << 20,
}
FROM_FILES = ("records", "tokens")
PEERS = ("tf.data", "pytorch")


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


@dataclass(frozen=True)
class RatioTarget:
    """The subject's rate over that of the slowest baseline, round by round."""

    subject: Contestant
    baselines: tuple[Contestant, ...]
    first: float | None = None
    goal: float | None = None


@dataclass(frozen=True)
class WaitTarget:
    """The most microseconds for the 99th percentile of the wait in Next."""

    subject: Contestant
    first: float
    goal: float


@dataclass(frozen=True)
class MemoryTarget:
    """The most MiB for the process's peak, beyond the source."""

    subject: Contestant
    first: float | None = None
    goal: float | None = 128


Target = RatioTarget | WaitTarget | MemoryTarget


@dataclass(frozen=True)
class Row:
    name: str
    workload: str
    batch: int
    targets: tuple[Target, ...]
    # Whether each step is followed by a kernel that takes 1 ms.
    trains: bool = False

    @property
    def contestants(self) -> list[Contestant]:
        everyone = [target.subject for target in self.targets]
        for target in self.targets:
            if isinstance(target, RatioTarget):
                everyone += target.baselines
        return list({each.name: each for each in everyone}.values())

    @property
    def needs_gpu(self) -> bool:
        return any(each.path != "host" for each in self.contestants)


def feed(
    stage: str, path: str = "host", name: str = "", **arguments: int
) -> Contestant:
    return Contestant(
        f"mirrorfeed {name or stage}",
        "mirrorfeed",
        path,
        {"stage": stage, **arguments},
        in_order="shuffle" not in stage,
    )


HAND_LOOP = Contestant("hand loop", "hand-loop")
MEMCPY = Contestant("threaded memcpy", "memcpy")
TF_DATA = Contestant("tf.data", "tf.data")
PYTORCH = Contestant("PyTorch x[indexes]", "pytorch", "resident")
# Copies of 20 MiB, so that the link is the limit and not the calls.
PINNED_COPY = Contestant(
    "pinned copy", "copy", "staged", {"batch": 65_536}, in_order=True
)
DEVICE_COPY = Contestant("device copy", "copy", "resident", in_order=True)


def host_rows() -> list[Row]:
    shuffle, global_shuffle = feed("shuffle"), feed("global_shuffle")
    built_in = feed("built-in")
    counting_tf = Contestant("tf.data vectorised", "tf.data", in_order=True)
    counting_loop = Contestant("hand loop", "hand-loop", in_order=True)
    vectorised_tf = Contestant("tf.data vectorised", "tf.data")
    return [
        Row(
            "slices",
            "slices",
            4096,
            (
                RatioTarget(global_shuffle, (HAND_LOOP,), 0.7, 0.9),
                RatioTarget(shuffle, (TF_DATA,), 50, 100),
                RatioTarget(shuffle, (HAND_LOOP,)),
                MemoryTarget(global_shuffle, 128),
                MemoryTarget(shuffle, 128),
            ),
        ),
        Row(
            "slices-batched",
            "slices-batched",
            4096,
            (
                RatioTarget(shuffle, (MEMCPY,), 0.7, 0.9),
                RatioTarget(shuffle, (HAND_LOOP,)),
                RatioTarget(shuffle, (TF_DATA,)),
                MemoryTarget(shuffle),
            ),
        ),
        Row(
            "cheap-map",
            "cheap-map",
            1024,
            (
                RatioTarget(built_in, (counting_tf,), 20, 100),
                RatioTarget(feed("value-lambda"), (counting_tf,), 5, 30),
                RatioTarget(feed("row-lambda"), (counting_tf,), 5, 30),
                RatioTarget(feed("ordered-row-lambda"), (counting_tf,)),
                RatioTarget(built_in, (counting_loop,)),
                MemoryTarget(built_in),
            ),
        ),
        Row(
            "small-images",
            "small-images",
            256,
            (
                RatioTarget(shuffle, (vectorised_tf,), 10, 25),
                RatioTarget(shuffle, (HAND_LOOP,), None, 0.8),
                MemoryTarget(shuffle),
            ),
        ),
        Row(
            "records",
            "records",
            1024,
            (
                RatioTarget(shuffle, (vectorised_tf,), 10, 20),
                RatioTarget(global_shuffle, (vectorised_tf,)),
                MemoryTarget(shuffle),
            ),
        ),
        Row(
            "tokens",
            "tokens",
            512,
            (
                RatioTarget(global_shuffle, (HAND_LOOP,), 0.7, 0.9),
                MemoryTarget(global_shuffle),
            ),
        ),
    ]


def worker_rows() -> list[Row]:
    """One worker's pace through the global batches, as its share gets smaller."""

    def row(workload: str, batch: int, stage: str) -> Row:
        alone, *shared = (
            feed(stage, name=f"1 of {count}", workers=count) for count in (1, 2, 4, 8)
        )
        targets = tuple(RatioTarget(each, (alone,)) for each in shared)
        return Row(f"workers-{workload}", workload, batch, targets)

    return [row("slices", 4096, "global_shuffle"), row("records", 1024, "shuffle")]


def gpu_rows() -> list[Row]:
    staged = feed("global_shuffle", "staged")
    staged_shuffle = feed("shuffle", "staged")
    staged_eight = feed("global_shuffle", "staged", "8 replicas", replicas=8)
    resident = feed("global_shuffle", "resident")
    resident_eight = feed("global_shuffle", "resident", "8 replicas", replicas=8)
    constant = Contestant(
        "constant batch", "constant", "resident", {"rows": 4096}, in_order=True
    )
    paths = ("staged", "resident")
    trained = [feed("global_shuffle", path, path) for path in paths]
    # Several times what a step takes to make, so that the next one is ready.
    paced = [
        feed("global_shuffle", path, path, pause_microseconds=250) for path in paths
    ]
    return [
        Row(
            "staged-slices",
            "slices",
            4096,
            (
                RatioTarget(staged, (PINNED_COPY, HAND_LOOP), 0.7, 0.9),
                RatioTarget(staged_shuffle, (PINNED_COPY, HAND_LOOP), 0.7, 0.9),
                RatioTarget(staged_eight, (staged,), 0.7, 0.9),
            ),
        ),
        Row(
            "staged-slices-batched",
            "slices-batched",
            4096,
            (RatioTarget(staged_shuffle, (PINNED_COPY, HAND_LOOP), 0.7, 0.9),),
        ),
        Row(
            "resident-large-batch",
            "slices",
            262_144,
            (RatioTarget(resident, (DEVICE_COPY,), 0.4, 0.7),),
        ),
        Row(
            "resident-slices",
            "slices",
            256,
            (
                RatioTarget(resident, (PYTORCH,), 1, 3),
                RatioTarget(resident_eight, (resident,), 0.7, 0.9),
            ),
        ),
        Row(
            "resident-small-images",
            "small-images",
            256,
            (RatioTarget(resident, (PYTORCH,), 1, 3),),
        ),
        Row(
            "ready-step",
            "slices",
            4096,
            tuple(WaitTarget(each, 100, 20) for each in paced),
        ),
        Row(
            "busy-consumer",
            "slices",
            4096,
            tuple(
                RatioTarget(each, (constant,), 1 / 1.05, 1 / 1.01) for each in trained
            ),
            trains=True,
        ),
    ]


ROWS = {row.name: row for row in host_rows() + worker_rows() + gpu_rows()}
