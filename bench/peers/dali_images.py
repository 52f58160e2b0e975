"""`images` with DALI, all on the CPU."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from nvidia import dali
from nvidia.dali import fn

from delivery import (
    CHANNEL_DEVIATIONS,
    CHANNEL_MEANS,
    CROP_AREAS,
    CROP_RATIOS,
    CROP_SIDE,
    SEED,
    Array,
    Step,
)
from python_loop import PythonLoop


def read_crops(folder: str, **resizing: Any) -> tuple[Any, Any]:
    """With their labels."""
    files, labels = fn.readers.file(file_root=folder, shuffle_after_epoch=True)
    crops = fn.decoders.image_random_crop(
        files,
        device="cpu",
        random_area=CROP_AREAS,
        random_aspect_ratio=CROP_RATIOS,
        use_fast_idct=True,
    )
    return fn.resize(crops, size=(CROP_SIDE, CROP_SIDE), **resizing), labels


def flip_and_normalise(crops: Any, layout: str) -> Any:
    return fn.crop_mirror_normalize(
        crops,
        mirror=fn.random.coin_flip(),
        mean=CHANNEL_MEANS,
        std=CHANNEL_DEVIATIONS,
        output_layout=layout,
    )


class Dali(PythonLoop):
    steps_ahead = 2

    def load(self, source: tuple[Array, ...]) -> None:
        """It reads the files itself."""

    def to_numpy(self, field: Array) -> Array:
        return field.as_array()

    def choices(self) -> Sequence[tuple[Any, ...]]:
        return [("HWC",), ("CHW",)]

    def open(self, *choice: Any) -> Iterator[Step]:
        (layout,) = choice
        self.settings = (
            f"DALI {dali.__version__} on the CPU, {self.threads} threads; readers.file "
            "> decoders.image_random_crop with the fast DCT > resize, "
            f"{self.describe_antialiasing()} > crop_mirror_normalize to {layout}"
        )

        def graph() -> tuple[Any, Any]:
            crops, labels = read_crops(self.folder, antialias=self.antialias)
            return flip_and_normalise(crops, layout), labels

        return self.run(graph)

    def run(self, graph: Callable[[], Step], **options: Any) -> Iterator[Step]:
        pipeline = dali.pipeline_def(
            graph,
            batch_size=self.batch,
            num_threads=self.threads,
            device_id=None,
            seed=SEED,
            prefetch_queue_depth=self.steps_ahead,
            **options,
        )()
        pipeline.build()
        return (pipeline.run() for _ in itertools.count())
