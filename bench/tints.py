"""How a delivered image says which file of `images` it came from.

A class has 16 files, each with a tint of its own: the mean, over any large part of
it, of green less a mix of red and blue. Crops, resizing and flips all keep that, so
a label and the pixels name one file. src/photographs.h has the same figures.
"""

FILES_PER_CLASS = 16
# Unequal, so that swapping red and blue changes the tint.
TINT_WEIGHTS = (-2 / 3, 1.0, -1 / 3)
# In levels of 0 to 255. JPEG and resizing move a tint by less than half of it.
TINT_STEP = 3.0


def tint_of(file: int) -> float:
    return (file % FILES_PER_CLASS - (FILES_PER_CLASS - 1) / 2) * TINT_STEP


def name_of(file: int) -> str:
    return f"{file // FILES_PER_CLASS:05}/{file % FILES_PER_CLASS:02}.jpg"
