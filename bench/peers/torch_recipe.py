"""`images-recipe` with torchvision, in a DataLoader's workers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import PIL.Image
import torch
import torchvision
from torchvision.transforms import v2

from delivery import Array, Step
from mixing import Mix, erase
from recipe_check import CLASSES
from torch_images import (
    ImageLoader,
    Load,
    Normaliser,
    crop_with_pillow,
    flip_with_pillow,
    random_crop,
    read_image,
)

RAND_AUGMENT = v2.RandAugment()
# On tensors it takes three or four times as long.
AUGMENTING = (
    f"torchvision {torchvision.__version__}'s RandAugment on images of Pillow "
    f"{PIL.__version__}"
)


def rand_augment(crop: Any, out: Array) -> None:
    out.numpy()[...] = np.asarray(RAND_AUGMENT(crop))


def load_with_torchvision(path: str, out: Array) -> None:
    crop = random_crop(read_image(path), interpolation=v2.InterpolationMode.BICUBIC)
    image = PIL.Image.fromarray(crop.permute(1, 2, 0).numpy())
    rand_augment(flip_with_pillow(image), out)


def load_with_pillow(path: str, out: Array) -> None:
    crop = crop_with_pillow(path, PIL.Image.Resampling.BICUBIC)
    rand_augment(flip_with_pillow(crop), out)


class Mixer(Normaliser):
    """Also erases and mixes."""

    def __call__(self, crops: Array, labels: Array) -> Step:
        device, mix = crops.device, Mix.draw()
        noise = functools.partial(torch.randn, device=device)
        if crops.is_cuda:
            self._mix_together(crops, mix, noise)
        else:
            images = (self.normalise(crops, row) for row in range(len(crops)))
            mix.apply((erase(each, noise) for each in images), torch.Tensor.lerp_)
        rows = torch.arange(len(crops), device=device)
        zeros = torch.zeros((len(crops), CLASSES), device=device)
        return self.out, mix.soften(labels, rows, zeros)

    def _mix_together(
        self, crops: Array, mix: Mix, noise: Callable[..., Array]
    ) -> None:
        """With few kernels."""
        images = self.normalise(crops, slice(None))
        for image in images:
            erase(image, noise)
        if mix.box:
            lines, columns = mix.box
            images[:, lines, columns] = images[:, lines, columns].roll(-1, 0)
        else:
            images.lerp_(images.roll(-1, 0), mix.weight)


class RecipeLoader(ImageLoader):
    def choices(self) -> Sequence[tuple[Any, ...]]:
        return self.with_thread_counts(["torchvision", "Pillow"])

    def loading(self, library: str) -> tuple[Load, str]:
        load = load_with_pillow if library == "Pillow" else load_with_torchvision
        return load, f"{library} decodes and resizes uint8, then {AUGMENTING}"

    def finishing(self) -> tuple[Callable[[Array, Array], Step], str]:
        mixer = Mixer(self.batch, self.torch_device)
        return mixer, "normalises, erases and mixes in place"
