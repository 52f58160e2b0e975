"""`images` with torchvision: in a DataLoader's workers, or decoded on the GPU."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import PIL.Image
import torch
import torchvision
from torchvision.transforms.v2 import functional

from delivery import (
    CHANNEL_DEVIATIONS,
    CHANNEL_MEANS,
    CROP_SIDE,
    Array,
    Step,
)
from draws import draw_crop, draw_flip
from torch_loader import PREFETCH_FACTOR, Loader
from torch_peer import TorchPeer

CROP_SIZE = (CROP_SIDE, CROP_SIDE)

# Writes the augmented file into a uint8 HWC tensor.
Load = Callable[[str, Array], None]


def read_image(path: str) -> Array:
    return torchvision.io.decode_jpeg(torchvision.io.read_file(path))


def random_crop(image: Array, **resizing: Any) -> Array:
    left, top, across, down = draw_crop(image.shape[2], image.shape[1])
    return functional.resized_crop(
        image, top, left, down, across, CROP_SIZE, **resizing
    )


def augment(image: Array, antialias: bool, flips: bool) -> Array:
    crop = random_crop(image, antialias=antialias)
    return crop.flip(2) if flips else crop


def crop_with_pillow(path: str, resampling: Any) -> Any:
    with PIL.Image.open(path) as image:
        left, top, across, down = draw_crop(*image.size)
        box = (left, top, left + across, top + down)
        return image.resize(CROP_SIZE, resampling, box)


def flip_with_pillow(crop: Any) -> Any:
    return crop.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT) if draw_flip() else crop


def load_with_pillow(path: str, out: Array) -> None:
    crop = crop_with_pillow(path, PIL.Image.Resampling.BILINEAR)
    out.numpy()[...] = np.asarray(flip_with_pillow(crop))


def load_with_torchvision(path: str, out: Array, antialias: bool) -> None:
    out.copy_(augment(read_image(path), antialias, draw_flip()).permute(1, 2, 0))


class Normaliser:
    """Turns uint8 NHWC into float32, in a buffer that it keeps."""

    def __init__(self, batch: int, device: str) -> None:
        # Broadcasting over whole lines is much faster than over three channels.
        self._scales = 1 / torch.tensor(CHANNEL_DEVIATIONS * CROP_SIDE, device=device)
        self._means = torch.tensor(CHANNEL_MEANS * CROP_SIDE, device=device)
        self._offsets = -self._means * self._scales
        self.out = torch.empty((batch, *CROP_SIZE, 3), device=device)
        # On the host, few enough to stay in the cache between the two passes.
        self._piece = 4 if device == "cpu" else batch

    def normalise(self, crops: Array, rows: int | slice) -> Array:
        """Only those rows."""
        out = self.out[rows].copy_(crops[rows])
        lines = out.flatten(-2)
        torch.addcmul(self._offsets, lines, self._scales, out=lines)
        return out

    def __call__(self, crops: Array, labels: Array) -> Step:
        for at in range(0, len(crops), self._piece):
            self.normalise(crops, slice(at, at + self._piece))
        return self.out, labels


class ImageLoader(Loader):
    """Its workers make uint8 batches, which are a quarter as much to send."""

    def choices(self) -> Sequence[tuple[Any, ...]]:
        libraries = ["torchvision", "Pillow"] if self.antialias else ["torchvision"]
        return self.with_thread_counts(libraries)

    def with_thread_counts(self, libraries: list[str]) -> list[tuple[Any, ...]]:
        """Threads of the main process help only if the workers leave them cores."""
        counts = [1] if self.on_gpu else sorted({1, self.threads})
        return [(libraries[0], each) for each in counts] + [
            (each, 1) for each in libraries[1:]
        ]

    def loading(self, library: str) -> tuple[Load, str]:
        """With its description."""
        version = (PIL if library == "Pillow" else torchvision).__version__
        how = f"{library} {version} on uint8, {self.describe_antialiasing()}"
        if library == "Pillow":
            return load_with_pillow, how
        return functools.partial(load_with_torchvision, antialias=self.antialias), how

    def finishing(self) -> tuple[Callable[[Array, Array], Step], str]:
        """What turns a uint8 batch and its labels into a step, with its description."""
        return Normaliser(self.batch, self.torch_device), "normalises"

    def open_crops(self, load: Load) -> Iterator[Step]:
        paths, labels = self.list_photographs()
        # Each worker keeps its own, since faulting in new shared memory costs a tenth
        # of its time. One more than it prefetches is being read, and one is spare.
        buffers = itertools.cycle(
            torch.empty((self.batch, *CROP_SIZE, 3), dtype=torch.uint8).share_memory_()
            for _ in range(PREFETCH_FACTOR + 2)
        )

        def make(indexes: Array) -> Step:
            files, crops = indexes.tolist(), next(buffers)
            for file, out in zip(files, crops, strict=True):
                load(paths[file], out)
            return crops, torch.tensor([labels[file] for file in files])

        return self.open_loader(make, self.threads)

    def open(self, *choice: Any) -> Iterator[Step]:
        library, threads = choice
        torch.set_num_threads(threads)
        (load, loads), (finish, finishes) = self.loading(library), self.finishing()
        steps = self.open_crops(load)
        device = self.torch_device
        self.settings += (
            f": {loads}; the trainer's thread {finishes} on {device}, with "
            f"set_num_threads({threads})"
        )
        return (
            finish(*(field.to(device, non_blocking=True) for field in step))
            for step in steps
        )


def augment_together(images: list[Array]) -> Array:
    """With one kernel for all, which needs images of one size. Gives NCHW."""
    _, height, width = images[0].shape
    matrices = []
    for _ in images:
        left, top, across, down = draw_crop(width, height)
        sign = -1 if draw_flip() else 1
        matrices.append(
            [
                [sign * across / width, 0, (2 * left + across) / width - 1],
                [0, down / height, (2 * top + down) / height - 1],
            ]
        )
    grid = torch.nn.functional.affine_grid(
        torch.tensor(matrices, device=images[0].device),
        [len(images), 3, *CROP_SIZE],
        align_corners=False,
    )
    return torch.nn.functional.grid_sample(
        torch.stack(images).float(), grid, padding_mode="border", align_corners=False
    )


class GpuDecoding(TorchPeer):
    steps_ahead = 1

    def choices(self) -> Sequence[tuple[Any, ...]]:
        # One kernel for all cannot antialias.
        return [(False,)] if self.antialias else [(True,), (False,)]

    def open(self, *choice: Any) -> Iterator[Step]:
        (together,) = choice
        resize = "one grid_sample" if together else "resized_crop of each"
        self.settings = (
            f"{self.version}, torchvision {torchvision.__version__}; a thread reads "
            f"ahead, decode_jpeg of a batch on {self.torch_device}, then {resize}, "
            f"{self.describe_antialiasing()}"
        )
        return self._decode(together)

    def _decode(self, together: bool) -> Iterator[Step]:
        device = self.torch_device
        paths, labels = self.list_photographs()
        batches = self.shuffled_batches()
        means, deviations = (
            torch.tensor(each, device=device).view(3, 1, 1)
            for each in (CHANNEL_MEANS, CHANNEL_DEVIATIONS)
        )

        def read() -> tuple[list[Array], Array]:
            files = next(batches).tolist()
            contents = [torchvision.io.read_file(paths[file]) for file in files]
            return contents, torch.tensor([labels[file] for file in files])

        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(read)
            while True:
                contents, classes = coming.result()
                coming = reader.submit(read)
                # The decoder's own stream would not wait for the kernels that still
                # read the memory that it is given.
                self.synchronize()
                images = torchvision.io.decode_jpeg(
                    contents, torchvision.io.ImageReadMode.RGB, device
                )
                if together:
                    crops = augment_together(images)
                else:
                    each = [
                        augment(image, self.antialias, draw_flip()) for image in images
                    ]
                    crops = torch.stack(each).float()
                yield crops.sub_(means).div_(deviations), classes.to(device)
