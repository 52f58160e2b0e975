"""`images` with torchvision: in a DataLoader's workers, or decoded on the GPU."""

import random
from collections.abc import Iterator, Sequence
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
    CROP_AREAS,
    CROP_RATIOS,
    CROP_SIDE,
    Array,
    Step,
)
from torch_loader import Loader
from torch_peer import TorchPeer

CROP_SIZE = (CROP_SIDE, CROP_SIDE)


def draw_crop(width: int, height: int) -> tuple[int, int, int, int]:
    """Left, top, width and height: as RandomResizedCrop draws, but more cheaply."""
    narrowest, widest = CROP_RATIOS
    for _ in range(10):
        area = width * height * random.uniform(*CROP_AREAS)
        ratio = narrowest * (widest / narrowest) ** random.random()
        across, down = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
        if across <= width and down <= height:
            left = random.randint(0, width - across)
            return left, random.randint(0, height - down), across, down
    return 0, 0, width, height


def draw_flip() -> bool:
    return random.random() < 0.5


def augment(image: Array, antialias: bool, flips: bool) -> Array:
    left, top, across, down = draw_crop(image.shape[2], image.shape[1])
    crop = functional.resized_crop(
        image, top, left, down, across, CROP_SIZE, antialias=antialias
    )
    return crop.flip(2) if flips else crop


def load_with_pillow(path: str, out: Array) -> None:
    with PIL.Image.open(path) as image:
        left, top, across, down = draw_crop(*image.size)
        box = (left, top, left + across, top + down)
        crop = image.resize(CROP_SIZE, PIL.Image.Resampling.BILINEAR, box)
    if draw_flip():
        crop = crop.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT)
    out.numpy()[...] = np.asarray(crop)


def load_with_torchvision(path: str, out: Array, antialias: bool) -> None:
    image = torchvision.io.decode_jpeg(torchvision.io.read_file(path))
    out.copy_(augment(image, antialias, draw_flip()).permute(1, 2, 0))


class Normaliser:
    """Turns uint8 NHWC into float32, in a buffer that it keeps."""

    def __init__(self, batch: int, device: str) -> None:
        # Broadcasting over whole lines is much faster than over three channels.
        self._scales = 1 / torch.tensor(CHANNEL_DEVIATIONS * CROP_SIDE, device=device)
        self._means = torch.tensor(CHANNEL_MEANS * CROP_SIDE, device=device)
        self._offsets = -self._means * self._scales
        self._out = torch.empty((batch, *CROP_SIZE, 3), device=device)
        # On the host, few enough to stay in the cache between the two passes.
        self._piece = 4 if device == "cpu" else batch

    def __call__(self, crops: Array) -> Array:
        for at in range(0, len(crops), self._piece):
            piece = slice(at, at + self._piece)
            lines = self._out[piece].copy_(crops[piece]).flatten(2)
            torch.addcmul(self._offsets, lines, self._scales, out=lines)
        return self._out


class ImageLoader(Loader):
    def choices(self) -> Sequence[tuple[Any, ...]]:
        return [("torchvision",), ("Pillow",)] if self.antialias else [("torchvision",)]

    def open(self, *choice: Any) -> Iterator[Step]:
        (library,) = choice
        paths, labels = self.list_photographs()

        def make(indexes: Array) -> Step:
            files = indexes.tolist()
            # As default_collate does, so that it is not copied again to be sent.
            shape = (len(files), *CROP_SIZE, 3)
            crops = torch.empty(shape, dtype=torch.uint8).share_memory_()
            for file, out in zip(files, crops, strict=True):
                if library == "Pillow":
                    load_with_pillow(paths[file], out)
                else:
                    load_with_torchvision(paths[file], out, self.antialias)
            return crops, torch.tensor([labels[file] for file in files])

        steps = self.open_loader(make, self.threads)
        version = (PIL if library == "Pillow" else torchvision).__version__
        self.settings += (
            f": {library} {version} on uint8, {self.describe_antialiasing()}; "
            f"the main process normalises on {self.torch_device}"
        )
        device = self.torch_device
        normalise = Normaliser(self.batch, device)
        return (
            (
                normalise(crops.to(device, non_blocking=True)),
                classes.to(device, non_blocking=True),
            )
            for crops, classes in steps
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
