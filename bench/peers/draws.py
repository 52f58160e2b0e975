"""The random choices of torchvision's transforms, drawn more cheaply."""

import random

from delivery import CROP_AREAS, CROP_RATIOS

# Left, top, width and height.
Box = tuple[int, int, int, int]


def draw_box(
    width: int, height: int, areas: tuple[float, float], ratios: tuple[float, float]
) -> Box | None:
    narrowest, widest = ratios
    for _ in range(10):
        area = width * height * random.uniform(*areas)
        ratio = narrowest * (widest / narrowest) ** random.random()
        across, down = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
        if across <= width and down <= height:
            left = random.randint(0, width - across)
            return left, random.randint(0, height - down), across, down
    return None


def draw_crop(width: int, height: int) -> Box:
    return draw_box(width, height, CROP_AREAS, CROP_RATIOS) or (0, 0, width, height)


def draw_flip() -> bool:
    return random.random() < 0.5
