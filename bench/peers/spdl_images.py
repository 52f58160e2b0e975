"""`images` with SPDL, whose threads take the place of a DataLoader's workers."""

import contextlib
import ctypes
import functools
import importlib.metadata
import itertools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import spdl.io
import torch
from spdl.pipeline import PipelineBuilder

from delivery import CROP_SIDE, Array, Step
from draws import draw_crop, draw_flip
from torch_images import CROP_SIZE, ImageLoader, Load

# Enough to hide the cost of a task, and few enough to give every thread some.
TASK_ROWS = 32
# Those that SPDL's queues hold, besides the sink's and those that are running.
QUEUED_TASKS = 8
FFMPEG = "FFmpeg"

# SPDL's libraries do not look beside Python, where bench/setup-peers puts FFmpeg. This
# one brings in the others.
with contextlib.suppress(OSError):
    ctypes.CDLL(f"{sys.prefix}/lib/libavdevice.so")


def crop_with_ffmpeg(path: str, scaler: str) -> Array:
    """Crops and resizes before the conversion to RGB, and flips. Gives HWC."""
    # Naming the format spares it the probing.
    packets = spdl.io.demux_image(path, demux_config=spdl.io.demux_config("image2"))
    left, top, across, down = draw_crop(packets.width, packets.height)
    filters = (
        f"crop={across}:{down}:{left}:{top},{'hflip,' * draw_flip()}"
        f"scale={CROP_SIDE}:{CROP_SIDE}:flags={scaler},format=pix_fmts=rgb24"
    )
    frames = spdl.io.decode_packets(packets, filter_desc=filters)
    return spdl.io.to_numpy(spdl.io.convert_frames(frames))


def describe_ffmpeg(scaler: str) -> str:
    version = ".".join(map(str, spdl.io.utils.get_ffmpeg_versions()["libavcodec"]))
    return f"spdl.io with libavcodec {version} decodes, crops and resizes ({scaler})"


def load_with_ffmpeg(path: str, out: Array, scaler: str) -> None:
    out.numpy()[...] = crop_with_ffmpeg(path, scaler)


class SpdlImages(ImageLoader):
    def choices(self) -> Sequence[tuple[Any, ...]]:
        # Each of its threads would start as many of PyTorch's.
        return [("torchvision", 1), (FFMPEG, 1)]

    def loading(self, library: str) -> tuple[Load, str]:
        if library != FFMPEG:
            return super().loading(library)
        scaler = "bilinear" if self.antialias else "fast_bilinear"
        load = functools.partial(load_with_ffmpeg, scaler=scaler)
        return load, f"{describe_ffmpeg(scaler)}, {self.describe_antialiasing()}"

    def open_crops(self, load: Load) -> Iterator[Step]:
        paths, labels = self.list_photographs()
        starts = range(0, self.batch, TASK_ROWS)
        tasks_ahead = len(starts) + 2 * self.threads + QUEUED_TASKS
        self.steps_ahead = math.ceil(tasks_ahead / len(starts))
        self.settings = (
            f"SPDL {importlib.metadata.version('spdl')}, {self.version}; "
            f"{self.threads} threads, each with {TASK_ROWS} images at a time"
        )
        buffers = itertools.cycle(
            torch.empty((self.batch, *CROP_SIZE, 3), dtype=torch.uint8)
            for _ in range(self.steps_ahead + 2)
        )

        def tasks() -> Iterator[tuple[Step, list[int], int]]:
            for indexes in self.shuffled_batches():
                files = indexes.tolist()
                step = next(buffers), torch.tensor([labels[file] for file in files])
                yield from ((step, files, start) for start in starts)

        def run(task: tuple[Step, list[int], int]) -> Step:
            step, files, start = task
            rows = slice(start, start + TASK_ROWS)
            for file, out in zip(files[rows], step[0][rows], strict=True):
                load(paths[file], out)
            return step

        pipeline = (
            PipelineBuilder()
            .add_source(tasks())
            # In order, so that a step is whole when its last task arrives.
            .pipe(run, concurrency=self.threads, output_order="input", max_failures=0)
            .add_sink(len(starts))
            .build(num_threads=self.threads, use_thread_output_queue=True)
        )

        def steps() -> Iterator[Step]:
            with pipeline.auto_stop():
                yield from itertools.islice(
                    pipeline, len(starts) - 1, None, len(starts)
                )

        return steps()
