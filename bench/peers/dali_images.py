"""`images` with DALI, all on the CPU."""

import itertools
from collections.abc import Iterator, Sequence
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
        pipeline = dali.Pipeline(
            self.batch,
            self.threads,
            device_id=None,
            seed=SEED,
            prefetch_queue_depth=self.steps_ahead,
        )
        with pipeline:
            files, labels = fn.readers.file(
                file_root=self.folder, shuffle_after_epoch=True
            )
            crops = fn.decoders.image_random_crop(
                files,
                device="cpu",
                random_area=CROP_AREAS,
                random_aspect_ratio=CROP_RATIOS,
                use_fast_idct=True,
            )
            crops = fn.resize(
                crops, size=(CROP_SIDE, CROP_SIDE), antialias=self.antialias
            )
            crops = fn.crop_mirror_normalize(
                crops,
                mirror=fn.random.coin_flip(),
                mean=CHANNEL_MEANS,
                std=CHANNEL_DEVIATIONS,
                output_layout=layout,
            )
            pipeline.set_outputs(crops, labels)
        pipeline.build()
        return (pipeline.run() for _ in itertools.count())
