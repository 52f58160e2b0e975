"""The pixels and the draws of each function, against torchvision or Pillow."""

import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms import InterpolationMode, v2
from torchvision.transforms.v2 import functional

import mirrorfeed as mf
from pictures import (
    SIGNIFICANCE,
    applied,
    assert_near,
    assert_same_distribution,
    bounds_of,
    by_torchvision,
    copies,
    picture,
)

fn = mf.fn
SIZES = [(1, 1), (3, 200), (15, 21), (30, 35), (45, 33), (64, 64), (97, 131), (150, 70)]
EITHER_COLOURS = pytest.mark.parametrize("channels", [1, 3])


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(1)


def noise(shape, dtype=np.uint8):
    return np.random.default_rng(2).uniform(0, 256, shape).astype(dtype)


@pytest.mark.parametrize("method", ["bicubic", "nearest"])
@EITHER_COLOURS
def test_resizing_gives_pillows_very_pixels(method, channels):
    for before, after in itertools.product(SIZES, SIZES):
        image = noise((*before, channels))
        (got,) = applied(fn.resize(after, interpolation=method), image)
        pillows = Image.fromarray(image[..., 0] if channels == 1 else image)
        # Left to itself, Pillow 13 takes the height first where that shrinks more.
        for size in ((after[1], before[0]), after[::-1]):
            pillows = pillows.resize(size, Image.Resampling[method.upper()])
        assert_near(got, np.atleast_3d(pillows), 0)


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize(("dtype", "levels"), [(np.uint8, 2), (np.float32, 0.01)])
def test_bicubic_resizing_is_torchvisions(antialias, dtype, levels):
    image = noise((45, 70, 3), dtype)
    for size in SIZES[1:]:
        resize = fn.resize(size, interpolation="bicubic", antialias=antialias)
        want = by_torchvision(
            functional.resize,
            image,
            size,
            InterpolationMode.BICUBIC,
            antialias=antialias,
        )
        assert_near(applied(resize, image)[0], want, levels)


def test_16_bit_images_are_resized_with_clamping():
    image = noise((45, 70, 1)).astype(np.uint16) * 257
    (got,) = applied(fn.resize([60, 90], interpolation="bicubic"), image)
    want = Image.fromarray(image[..., 0].astype(np.float32))
    for size in ((90, 45), (90, 60)):
        want = Image.fromarray(np.clip(want.resize(size, Image.BICUBIC), 0, 65535))
    assert_near(got[..., 0], np.asarray(want), 2)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("padding", [3, [2, 5], [1, 0, 7, 4]])
def test_padding(mode, padding):
    image, fill = picture(), [9, 8, 7] if mode == "constant" else 0
    want = by_torchvision(functional.pad, image, padding, fill, mode)
    assert_near(
        applied(fn.pad(padding, fill=fill, padding_mode=mode), image)[0], want, 0
    )
    planar = fn.pad(padding, fill=fill, padding_mode=mode, layout="chw")
    assert_near(
        applied(planar, image.transpose(2, 0, 1))[0], want.transpose(2, 0, 1), 0
    )


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
def test_padding_that_is_wider_than_the_image_repeats_it(mode):
    image = picture(1, 3)
    want = np.pad(image, [(9, 9), (9, 9), (0, 0)], mode)
    assert_near(applied(fn.pad(9, padding_mode=mode), image)[0], want, 0)


def test_a_padded_crop_has_torchvisions_places():
    image = np.arange(1, 13, dtype=np.uint8).reshape(3, 4, 1)
    options = {"padding": [1, 0], "pad_if_needed": True, "fill": 99}
    ours = applied(fn.random_crop([5, 4], seed=1, **options), image, 3000)
    crop = v2.RandomCrop([5, 4], **options)
    counts = Counter(each.tobytes() for each in ours)
    assert set(counts) == {by_torchvision(crop, image).tobytes() for _ in range(300)}
    assert len(counts) == 9
    assert stats.chisquare(list(counts.values())).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("brightness", [0, 0.3, 1.7]),
        ("contrast", [0, 0.3, 1.7]),
        ("saturation", [0, 0.3, 1.7]),
        ("hue", [-0.5, -0.13, 0.02, 0.5]),
    ],
)
@EITHER_COLOURS
def test_each_part_of_the_jitter(name, factors, channels):
    image = noise((45, 70, channels))
    image[0, :4] = np.array([[0], [255], [128], [1]])
    for factor in factors:
        (got,) = applied(fn.color_jitter(**{name: [factor, factor]}), image)
        adjust = getattr(functional, f"adjust_{name}")
        assert_near(got, by_torchvision(adjust, image, factor), 1)


def test_the_jitter_has_torchvisions_distribution():
    image = picture(6, 7)
    options = {"brightness": 1.2, "contrast": 0.8, "saturation": [0.5, 3], "hue": 0.2}
    ours = applied(fn.color_jitter(probability=0.8, seed=1, **options), image, 2000)
    jitter = v2.RandomApply([v2.ColorJitter(**options)], 0.8)
    theirs = np.array([by_torchvision(jitter, image) for _ in range(2000)])
    assert_same_distribution(
        *(np.hstack([x.mean((1, 2)), x.std((1, 2))]) for x in (ours, theirs))
    )


def test_the_jitter_takes_its_parts_in_each_order():
    jitter = fn.color_jitter(brightness=[2, 2], contrast=[0.2, 0.2], seed=1)
    counts = Counter(each.tobytes() for each in applied(jitter, picture(6, 7), 1000))
    assert len(counts) == 2
    assert stats.chisquare(list(counts.values())).pvalue > SIGNIFICANCE


@EITHER_COLOURS
def test_grey(channels):
    image = noise((45, 70, channels))
    for count in (1, 3):
        want = by_torchvision(functional.rgb_to_grayscale, image, count)
        assert_near(applied(fn.grayscale(count), image)[0], want, 1)


@pytest.mark.parametrize(
    ("function", "chance"),
    [
        (fn.random_grayscale(seed=1), 0.1),
        (fn.gaussian_blur(3, sigma=1, probability=0.3, seed=1), 0.3),
    ],
)
def test_the_share_of_images_that_change(function, chance):
    image = picture(6, 7)
    changed = (applied(function, image, 4000) != image).any((1, 2, 3)).sum()
    assert stats.binomtest(changed, 4000, chance).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(("height", "width"), [(1, 1), (3, 7), (23, 23)])
@pytest.mark.parametrize("sigma", [0.1, 0.8, 5.0])
@EITHER_COLOURS
def test_blur(height, width, sigma, channels):
    image = noise((45, 70, channels))
    want = by_torchvision(functional.gaussian_blur, image, [width, height], [sigma])
    assert_near(
        applied(fn.gaussian_blur([height, width], sigma=sigma), image)[0], want, 1
    )


def test_blur_has_torchvisions_distribution():
    image = noise((9, 9, 1))
    ours = applied(fn.gaussian_blur(9, seed=1), image, 1000)
    theirs = np.array([by_torchvision(v2.GaussianBlur(9), image) for _ in range(1000)])
    assert_same_distribution(*(x.std((1, 2)) for x in (ours, theirs)))


def outcomes(policy, image, bins):
    """What torchvision may make of the image in one operation, all equally likely."""
    for name, (magnitudes_of, is_signed) in policy._AUGMENTATION_SPACE.items():
        magnitudes = magnitudes_of(policy.num_magnitude_bins, *image.shape[:2])
        for index, sign in itertools.product(bins, [1, -1 if is_signed else 1]):
            magnitude = 0.0 if magnitudes is None else sign * float(magnitudes[index])
            apply = policy._apply_image_or_video_transform
            yield by_torchvision(
                apply, image, name, magnitude, policy.interpolation, policy._fill
            )


def assert_are_drawn_from(results, possible):
    """Each is one of those, and they come as often as they are listed."""
    kinds, shares = np.unique(np.array(list(possible)), axis=0, return_counts=True)
    counts = np.zeros(len(kinds))
    for result, count in zip(
        *np.unique(results, axis=0, return_counts=True), strict=True
    ):
        errors = np.abs(kinds.astype(int) - result)
        nearest = errors.mean((1, 2, 3)).argmin()
        # A centre on the very edge of two pixels may go to either.
        assert (errors[nearest] > 1).mean() < 0.01
        counts[nearest] += count
    expected = shares / shares.sum() * len(results)
    assert stats.chisquare(counts, expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("magnitude", [0, 9, 17, 29])
@pytest.mark.parametrize(
    ("interpolation", "fill"), [("nearest", 77), ("bilinear", None)]
)
@EITHER_COLOURS
def test_rand_augment(magnitude, interpolation, fill, channels):
    image = picture(channels=channels)
    options = {"num_ops": 1, "magnitude": magnitude, "fill": fill}
    ours = fn.rand_augment(interpolation=interpolation, seed=1, **options)
    theirs = v2.RandAugment(interpolation=InterpolationMode(interpolation), **options)
    assert_are_drawn_from(
        applied(ours, image, 1000), outcomes(theirs, image, [magnitude])
    )


def test_rand_augment_draws_each_operation_apart():
    image = picture(16, 20)
    ours = applied(fn.rand_augment(seed=1), image, 3000)
    theirs = np.array([by_torchvision(v2.RandAugment(), image) for _ in range(3000)])
    assert_same_distribution(
        *(np.hstack([x.mean((1, 2)), x.std((1, 2))]).round() for x in (ours, theirs))
    )


def test_trivial_augment():
    image = picture()
    ours = applied(fn.trivial_augment(num_magnitude_bins=6, seed=1), image, 4000)
    assert_are_drawn_from(ours, outcomes(v2.TrivialAugmentWide(6), image, range(6)))


@pytest.mark.parametrize("options", [{}, {"scale": (0.5, 1), "ratio": (2, 4)}])
def test_erasing_has_torchvisions_distribution(options):
    image = np.ones((30, 50, 1), np.float32)
    ours = applied(fn.random_erasing(0.7, seed=1, **options), image, 3000)
    erase = v2.RandomErasing(0.7, **options)
    theirs = [by_torchvision(erase, image) for _ in range(3000)]
    assert_same_distribution(
        *(
            [(*bounds_of(x[..., 0] == 0), x.sum()) for x in sample]
            for sample in (ours, theirs)
        )
    )


def test_erasing_writes_a_value_for_each_channel():
    (got,) = applied(fn.random_erasing(1, value=[1, 2, 3], seed=1), picture())
    left, top, right, bottom = bounds_of((got != picture()).any(2))
    assert right > left
    assert (got[top:bottom, left:right] == [1, 2, 3]).all()


def test_erasing_writes_independent_normal_noise():
    image = np.full((6, 60, 60), 99, np.float32)
    erase = fn.random_erasing(1, value="random", layout="chw", seed=1)
    values = np.hstack([x[:, x[0] != 99] for x in applied(erase, image, 20)])
    assert stats.kstest(values.ravel(), "norm").pvalue > SIGNIFICANCE
    neighbours = np.vstack([values[:, 1:], values[:, :-1]])
    assert np.abs(np.corrcoef(neighbours) - np.eye(12)).max() < 0.05


@pytest.mark.parametrize(
    ("function", "dtype", "words"),
    [
        (fn.color_jitter(0.4), np.float32, "put it before normalize"),
        (fn.color_jitter(hue=0.6), np.uint8, "hue must be"),
        (fn.color_jitter(-1), np.uint8, "brightness must be"),
        (fn.grayscale(2), np.uint8, "must be 1 or 3"),
        (fn.gaussian_blur(4), np.uint8, "must be odd"),
        (fn.gaussian_blur(3, sigma=0), np.uint8, "sigma must be"),
        (fn.rand_augment(magnitude=31), np.uint8, "magnitude must be from 0 to 30"),
        (fn.trivial_augment(fill=[1, 2]), np.uint8, "fill has 2 values"),
        (fn.pad(1, fill=0.5), np.uint8, "uint8 cannot hold"),
        (fn.pad(-1), np.uint8, "padding must be"),
        (fn.pad(10**5), np.uint8, "over the limit"),
        (fn.random_erasing(value="random"), np.uint8, "put it after normalize"),
        (fn.resize(4, interpolation="bicubic"), np.int32, "interpolation: nearest"),
    ],
)
def test_mistakes(function, dtype, words):
    with pytest.raises(ValueError, match=words):
        copies(1, image=picture().astype(dtype)).map(function)


@pytest.mark.parametrize("policy", [fn.rand_augment, fn.trivial_augment])
def test_policies_refuse_bicubic(policy):
    with pytest.raises(ValueError, match="nearest, bilinear"):
        policy(interpolation="bicubic")
