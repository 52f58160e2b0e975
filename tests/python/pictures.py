"""What the tests of augmentations share."""

import numpy as np
import torch
from PIL import Image
from scipy import stats

import mirrorfeed as mf

# Seeds are fixed, so a test that passes once always does.
SIGNIFICANCE = 1e-3


def picture(height=45, width=70, channels=3, seed=0):
    """Smooth colours with grain, and neither black nor white."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(20, 180, (3, 4, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.BILINEAR))
    return (smooth + random.integers(0, 50, smooth.shape, np.uint8))[..., :channels]


def copies(count, **fields):
    arrays = {name: np.asarray(value)[None].copy() for name, value in fields.items()}
    return mf.from_tensor_slices(arrays).repeat(count)


def applied(function, image, count=1):
    """The results of so many draws."""
    return next(iter(copies(count, image=image).map(function).batch(count)))["image"]


def by_torchvision(function, image, *arguments, **options):
    planes = torch.from_numpy(image.copy()).permute(2, 0, 1)
    return function(planes, *arguments, **options).permute(1, 2, 0).numpy()


def assert_near(got, want, levels):
    assert got.shape == want.shape
    assert np.abs(got.astype(np.float64) - want).max() <= levels


def assert_same_distribution(ours, theirs):
    """For each column of two samples."""
    for column, (a, b) in enumerate(
        zip(np.array(ours).T, np.array(theirs).T, strict=True)
    ):
        assert stats.ks_2samp(a, b, method="asymp").pvalue > SIGNIFICANCE, column


def bounds_of(region):
    """Left, top, right and bottom of what is true; zeros if nothing is."""
    rows, columns = np.flatnonzero(region.any(1)), np.flatnonzero(region.any(0))
    if len(rows) == 0:
        return 0, 0, 0, 0
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
