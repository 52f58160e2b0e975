"""The rows of the benchmark: who competes on what, and the targets."""

from dataclasses import replace
from pathlib import Path

from child import BenchError, Json
from targets import (
    PACKAGE,
    Contestant,
    FastestTarget,
    LimitTarget,
    MemoryTarget,
    RatioTarget,
    Row,
    Target,
)


def feed(
    stage: str, path: str = "host", name: str = "", **arguments: str | int
) -> Contestant:
    return Contestant(
        f"mirrorfeed {name or stage}",
        "mirrorfeed",
        path,
        {"stage": stage, **arguments},
        in_order="shuffle" not in stage,
    )


HAND_LOOP = Contestant("hand loop", "hand-loop")
# The goals are held against the other, which has its permutation ready.
PERMUTING_LOOP = Contestant(
    "hand loop, permuting", "hand-loop", arguments={"permutes": 1}
)
LIBJPEG = Contestant("libjpeg-turbo alone", "libjpeg")
MEMCPY = Contestant("threaded memcpy", "memcpy")
TF_DATA = Contestant("tf.data", "tf.data")
PYTORCH = Contestant("PyTorch x[indexes]", "pytorch", "resident")
PYTORCH_BY_HAND = Contestant("PyTorch by hand", "pytorch")
DATA_LOADER = Contestant("DataLoader", "data-loader")


def image_peers(name: str, kind: str, path: str = "host") -> tuple[Contestant, ...]:
    """With antialiasing, which mirrorfeed has on, and then without."""
    return (
        Contestant(f"{name}, antialiased", kind, path, {"antialias": 1}),
        Contestant(f"{name}, aliased", kind, path, {"antialias": 0}),
    )


def images_row() -> Row:
    ours = feed("global_shuffle")
    peers = (
        *image_peers("tf.data", "tf.data"),
        *image_peers("DataLoader", "image-loader"),
        *image_peers("DALI", "dali"),
        *image_peers("SPDL", "spdl"),
    )
    return Row(
        "images",
        "images",
        256,
        (
            FastestTarget(ours, peers, 1.3, 2),
            RatioTarget(ours, (LIBJPEG,), None, 0.85),
            *(RatioTarget(ours, (each,)) for each in peers),
            LimitTarget(ours, "memory"),
        ),
    )


def gpu_images_row() -> Row:
    ours = [
        feed("global_shuffle", "staged", f"{each.upper()} decoding", decoder=each)
        for each in ("gpu", "cpu")
    ]
    peers = (
        *image_peers("DataLoader", "image-loader", "staged"),
        *image_peers("torchvision on the GPU", "torchvision-gpu", "staged"),
    )
    targets = tuple(FastestTarget(each, peers, 1.3, 2) for each in ours)
    return Row("gpu-images", "images", 256, targets)


def recipe_peer(name: str, kind: str, path: str = "host") -> Contestant:
    """Each image takes several large allocations; see peers/allocator.py."""
    return Contestant(name, kind, path, {"keep_memory": 1})


def recipe_row() -> Row:
    ours = feed("global_shuffle")
    peers = (
        recipe_peer("DataLoader", "recipe-loader"),
        recipe_peer("DALI", "dali-recipe"),
        recipe_peer("SPDL", "spdl-recipe"),
    )
    targets: tuple[Target, ...] = (
        FastestTarget(ours, peers, 2, 3),
        *(RatioTarget(ours, (each,)) for each in peers),
        LimitTarget(ours, "memory"),
    )
    return Row("images-recipe", "images-recipe", 256, targets)


def gpu_recipe_row() -> Row:
    loader = recipe_peer("DataLoader", "recipe-loader", "staged")
    target = RatioTarget(feed("global_shuffle", "staged"), (loader,))
    return Row("gpu-images-recipe", "images-recipe", 256, (target,))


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
                RatioTarget(global_shuffle, (HAND_LOOP,), 0.7, 0.95),
                RatioTarget(global_shuffle, (PERMUTING_LOOP,)),
                RatioTarget(shuffle, (TF_DATA,), 50, 125),
                RatioTarget(shuffle, (HAND_LOOP,), None, 0.85),
                RatioTarget(shuffle, (PERMUTING_LOOP,)),
                RatioTarget(global_shuffle, (PYTORCH_BY_HAND,)),
                RatioTarget(global_shuffle, (DATA_LOADER,)),
                MemoryTarget(global_shuffle, 128),
                MemoryTarget(shuffle, 128),
            ),
        ),
        Row(
            "slices-16",
            "slices",
            16,
            (
                RatioTarget(global_shuffle, (HAND_LOOP,), None, 0.7),
                RatioTarget(global_shuffle, (PERMUTING_LOOP,)),
                MemoryTarget(global_shuffle),
            ),
        ),
        Row(
            "slices-batched",
            "slices-batched",
            4096,
            (
                RatioTarget(shuffle, (MEMCPY,), 0.7, 0.95),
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
                RatioTarget(built_in, (counting_loop,), None, 0.6),
                MemoryTarget(built_in),
            ),
        ),
        Row(
            "small-images",
            "small-images",
            256,
            (
                RatioTarget(shuffle, (vectorised_tf,), 10, 25),
                RatioTarget(shuffle, (HAND_LOOP,), None, 0.95),
                RatioTarget(shuffle, (PERMUTING_LOOP,)),
                RatioTarget(shuffle, (PYTORCH_BY_HAND,)),
                MemoryTarget(shuffle),
            ),
        ),
        Row(
            "records",
            "records",
            1024,
            (
                RatioTarget(shuffle, (vectorised_tf,), 10, 30),
                RatioTarget(global_shuffle, (vectorised_tf,)),
                MemoryTarget(shuffle),
            ),
        ),
        Row(
            "tokens",
            "tokens",
            512,
            (
                RatioTarget(global_shuffle, (HAND_LOOP,), 0.7, 0.95),
                RatioTarget(global_shuffle, (PERMUTING_LOOP,)),
                MemoryTarget(global_shuffle),
            ),
        ),
        images_row(),
        recipe_row(),
    ]


def python_rows() -> list[Row]:
    def with_user_code(name: str, kind: str, **arguments: str) -> Contestant:
        """All get one allocator, or its luck would decide; see peers/allocator.py."""
        return Contestant(name, kind, arguments={"keep_memory": 1, **arguments})

    def package(stage: str, how: str) -> Contestant:
        return with_user_code(f"mirrorfeed.torch, {how}", PACKAGE, stage=stage)

    built_in = Contestant("mirrorfeed.torch", PACKAGE, arguments={"stage": "built-in"})
    row_loader = with_user_code("DataLoader, a row at a time", "row-loader")
    batch_loader = with_user_code("DataLoader, a batch at a time", DATA_LOADER.kind)
    loop = (with_user_code("plain loop", "numpy-loop"),)
    serial = package("serial", "one call at a time")
    # NumPy releases the GIL in both functions, so both have the goal.
    of_batches = (
        RatioTarget(package("parallel", "pure"), loop, 0.8, 1.5),
        RatioTarget(serial, loop),
    )
    of_rows = (
        RatioTarget(serial, (row_loader,)),
        RatioTarget(package("parallel", "parallel calls"), (row_loader,)),
    )
    small_images = (
        RatioTarget(built_in, (row_loader,), 15, 30),
        RatioTarget(built_in, (feed("shuffle", name="in C++"),), 0.5, 0.8),
        RatioTarget(built_in, (batch_loader,)),
    )
    images = RatioTarget(built_in, (feed("global_shuffle", name="in C++"),), 0.9, 0.97)
    return [
        Row("python-small-images", "small-images", 256, small_images),
        Row("python-images", "images", 256, (images,)),
        Row("python-normalise", "small-images", 256, of_batches),
        Row("python-spectrogram", "clips", 64, of_batches),
        Row("python-tokenise", "sentences", 256, of_rows),
        Row("python-pillow", "pillow-images", 64, of_rows),
    ]


def worker_rows() -> list[Row]:
    """One worker's pace through the global batches, as its share gets smaller."""

    def row(name: str, workload: str, batch: int, stage: str) -> Row:
        alone, *shared = (
            feed(stage, name=f"1 of {count}", workers=count) for count in (1, 2, 4, 8)
        )
        targets = tuple(RatioTarget(each, (alone,)) for each in shared)
        if name == "indexed-records":
            targets = (*targets[:-1], RatioTarget(shared[-1], (alone,), 4, 7))
        return Row(f"workers-{name}", workload, batch, targets)

    return [
        row("slices", "slices", 4096, "global_shuffle"),
        row("records", "records", 1024, "shuffle"),
        row("indexed-records", "records", 1024, "indexed-shuffle"),
        row("shuffled-records", "records", 1024, "global_shuffle"),
    ]


def gpu_rows() -> list[Row]:
    """Those that have peers. `mirrorfeed bench` has the rest."""
    resident = (RatioTarget(feed("global_shuffle", "resident"), (PYTORCH,), 1, 3),)
    return [
        Row("resident-slices", "slices", 256, resident),
        Row("resident-small-images", "small-images", 256, resident),
        gpu_images_row(),
        gpu_recipe_row(),
    ]


ROWS = {
    row.name: row for row in host_rows() + python_rows() + worker_rows() + gpu_rows()
}


def group_of(row: Row) -> str:
    return "gpu" if row.needs_gpu else "python" if row.needs_package else "host"


def choose_rows(names: list[str], machine: Json) -> list[Row]:
    has_gpu = "gpu" in machine
    chosen = [
        row
        for row in ROWS.values()
        if row.name in names
        or group_of(row) in names
        or ("all" in names and (has_gpu or not row.needs_gpu))
    ]
    if not has_gpu and any(row.needs_gpu for row in chosen):
        raise BenchError(f"those rows need a GPU: {machine['no_gpu']}")
    return chosen


def against_build(row: Row, binary: Path) -> Row:
    """The row's feeds, each against the same feed of another build."""
    targets = tuple(
        RatioTarget(each, (replace(each, name=f"{each.name} before", binary=binary),))
        for each in row.contestants
        if each.kind == "mirrorfeed"
    )
    return replace(row, targets=targets)
