"""`images-recipe` with SPDL, which has no augmentations, and so uses torchvision's."""

import PIL.Image

from delivery import Array
from spdl_images import FFMPEG, SpdlImages, crop_with_ffmpeg, describe_ffmpeg
from torch_images import Load
from torch_recipe import AUGMENTING, RecipeLoader, rand_augment


def load_with_ffmpeg(path: str, out: Array) -> None:
    rand_augment(PIL.Image.fromarray(crop_with_ffmpeg(path, "bicubic")), out)


class SpdlRecipe(SpdlImages, RecipeLoader):
    def loading(self, library: str) -> tuple[Load, str]:
        if library == FFMPEG:
            return load_with_ffmpeg, f"{describe_ffmpeg('bicubic')}, then {AUGMENTING}"
        return RecipeLoader.loading(self, library)
