"""Masks and boxes follow their images, and views of an image draw apart."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import ops

import mirrorfeed as mf
from helpers import DATA
from pictures import bounds_of, copies, picture

fn = mf.fn
BOXES = np.array([[2, 3, 14, 12], [20, 20, 41, 40], [55, 1, 70, 9]], np.float32)
LABELS = np.array([1, 2, 3])
FOLLOW = {"masks": ["mask"], "boxes": ["boxes"], "box_labels": ["labels", "names"]}
MOVERS = {
    "resize": lambda **more: fn.resize([90, 35], interpolation="bicubic", **more),
    "shorter_side": lambda **more: fn.resize(shorter_side=60, **more),
    "center_crop": lambda **more: fn.center_crop([30, 36], **more),
    "pad": lambda **more: fn.pad([1, 2, 3, 4], **more),
    "random_crop": lambda **more: fn.random_crop(
        [50, 30], padding=2, pad_if_needed=True, seed=1, **more
    ),
    "random_resized_crop": lambda **more: fn.random_resized_crop(80, seed=1, **more),
    "random_flip": lambda **more: fn.random_flip(seed=1, **more),
}


def painted():
    mask = np.zeros((45, 70), np.int32)
    for (left, top, right, bottom), label in zip(
        BOXES.astype(int), LABELS, strict=True
    ):
        mask[top:bottom, left:right] = label
    return mask


def scenes(count, boxes=BOXES):
    """The image's red is 80 times the class."""
    mask = painted()
    image = np.stack([80 * mask, 0 * mask, 0 * mask], -1).astype(np.uint8)
    names = np.array(["one", "two", "three"])
    return copies(
        count, labels=LABELS, image=image, id=7, boxes=boxes, names=names, mask=mask
    )


@pytest.mark.parametrize("name", MOVERS)
def test_mask_boxes_and_labels_lie_where_the_image_has_them(name):
    counts = set()
    for row in scenes(60).map(MOVERS[name](**FOLLOW)):
        assert list(row) == ["labels", "image", "id", "boxes", "names", "mask"]
        assert (np.abs(row["image"][..., 0] - 80 * row["mask"]) > 40).mean() < 0.08
        assert set(np.unique(row["mask"])) <= {0, *row["labels"]}
        assert list(row["names"]) == [
            ["one", "two", "three"][n - 1] for n in row["labels"]
        ]
        for box, label in zip(row["boxes"], row["labels"], strict=True):
            assert np.abs(box - bounds_of(row["mask"] == label)).max() <= 0.5 + 1e-4
        counts.add(len(row["labels"]))
    assert (min(counts) < 3) == ("crop" in name)


@pytest.mark.parametrize("policy", [fn.rand_augment, fn.trivial_augment])
def test_boxes_stay_around_what_is_turned_and_sheared(policy):
    options = {"num_ops": 1, "magnitude": 25} if policy is fn.rand_augment else {}
    moved = 0
    for row in scenes(300).map(
        policy(seed=1, mask_fill=-1, fill=9, **options, **FOLLOW)
    ):
        mask = row["mask"]
        if (mask == -1).any():
            moved += 1
            assert np.array_equal(
                row["image"][..., 0], np.where(mask < 0, 9, 80 * mask)
            )
        assert set(np.unique(mask)) <= {-1, 0, *row["labels"]}
        for box, label in zip(row["boxes"], row["labels"], strict=True):
            seen = np.array(bounds_of(mask == label))
            if seen.any():
                assert ((seen - box) * [1, 1, -1, -1] >= -0.51).all()
            if (box > 0).all() and (box[2:] < [70, 45]).all():
                assert np.abs(seen - box).max() < 2
    assert moved > 80


@pytest.mark.parametrize("name", MOVERS)
@pytest.mark.parametrize("form", ["xywh", "cxcywh"])
def test_each_format_of_boxes(name, form):
    def convert(boxes):
        return ops.box_convert(torch.tensor(boxes), "xyxy", form).numpy()

    other = scenes(20, convert(BOXES)).map(MOVERS[name](box_format=form, **FOLLOW))
    for got, want in zip(other, scenes(20).map(MOVERS[name](**FOLLOW)), strict=True):
        np.testing.assert_allclose(got["boxes"], convert(want["boxes"]), atol=1e-4)


def test_whole_numbers_become_float32_and_no_box_may_be_left():
    crop = fn.center_crop([2, 2], boxes=["boxes"])
    for boxes in (BOXES[:1].astype(np.int64), np.zeros((0, 4), np.int64)):
        (row,) = copies(1, image=picture(), boxes=boxes).map(crop)
        assert (row["boxes"].shape, row["boxes"].dtype) == ((0, 4), np.float32)


def test_a_mask_is_resized_as_by_pillows_nearest():
    mask = np.random.default_rng(1).integers(0, 99, (45, 70), np.uint8)
    resize = fn.resize([30, 21], masks=["mask"], layout="chw")
    planes = np.stack([mask, mask + 1])
    (row,) = copies(1, image=picture().transpose(2, 0, 1), mask=planes).map(resize)
    want = np.asarray(Image.fromarray(mask).resize((21, 30), Image.NEAREST))
    assert np.array_equal(row["mask"], [want, want + 1])


def from_files(folder, mask_size=(45, 70), box=(1, 2, 3, 4), image=None):
    Image.fromarray(picture()).save(folder / "a.jpg")
    if image is not None:
        (folder / "a.jpg").write_bytes(image)
    Image.fromarray(np.zeros(mask_size, np.uint8)).save(folder / "a.png")
    row = {"image": "a.jpg", "mask": "a.png", "boxes": [[0, 0, 1, 1], list(box)]}
    (folder / "rows.jsonl").write_text(json.dumps(row))
    columns = {"image": {}, "mask": {}, "boxes": {"dtype": "float32", "shape": [-1, 4]}}
    return (
        mf.jsonl(folder / "rows.jsonl", columns=columns)
        .map(fn.read_file(folder), field="image")
        .map(fn.read_file(folder), field="mask")
        .map(fn.decode_mask())
        .map(fn.decode_image())
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"mask_size": (70, 45)}, "mask 'mask' is 70x45, and its image is 45x70"),
        ({"box": (5, 2, 3, 4)}, r"box 1, \[5, 2, 3, 4\], is inside out.*xywh"),
        ({"box": (1, 2, 3, float("nan"))}, "box 1.*is not finite"),
        ({"image": b"GIF89a"}, "GIF"),
    ],
)
def test_bad_input_names_its_files(tmp_path, fault, words):
    flip = fn.random_flip(masks=["mask"], boxes=["boxes"])
    with pytest.raises(Exception, match=f"rows.jsonl.*a.jpg.*{words}"):
        list(from_files(tmp_path, **fault).map(flip).padded_batch(1))


def test_what_would_go_wrong_in_silence_is_refused(tmp_path):
    cropped = scenes(2).map(fn.center_crop(40, **FOLLOW)).map(fn.grayscale())
    resized = cropped.map(fn.resize(9, boxes=["boxes"]))
    renamed = cropped.rename({"mask": "y", "image": "x"})
    views = cropped.map(fn.copy("other"), field="image")
    decoded = from_files(tmp_path).rename({"mask": "classes"})
    flip = fn.random_flip(boxes=["boxes"])
    for data, function, field, words in [
        (cropped, flip, None, "'mask' has followed 'image' so far.*`masks`"),
        (resized, flip, None, "'mask' has followed 'image' so far"),
        (renamed, flip, "x", "'y' has followed 'x' so far"),
        (cropped, fn.resize(9, masks=["mask"]), None, "name it in `boxes`"),
        (
            cropped,
            fn.center_crop(9, **FOLLOW | {"box_labels": ["labels"]}),
            None,
            "'names'.*`box_labels`",
        ),
        (cropped, fn.pad(1, box_format="xywh", **FOLLOW), None, "box_format"),
        (views, fn.random_flip(masks=["mask"]), "other", "`copy` it"),
        (decoded, flip, None, r"`masks: \[classes\]`"),
        (decoded, fn.resize(9), "classes", "invent classes"),
        (
            scenes(1),
            fn.center_crop(9, boxes=["boxes"]),
            None,
            r"`box_labels: \[labels, names\]`",
        ),
        (scenes(1), fn.pad(1, boxes=["labels"]), None, r"in \[boxes, 4\]"),
        (scenes(1), fn.pad(1, masks=["image"]), None, "named twice"),
        (scenes(1), fn.pad(1, masks=["maks"]), None, "maks"),
        (
            scenes(1),
            fn.center_crop(9, boxes=["boxes"], box_labels=["mask"]),
            None,
            "a row for each box",
        ),
    ]:
        with pytest.raises(ValueError, match=words):
            data.map(function, field=field)
    with pytest.raises(ValueError, match="cannot be mixed"):
        cropped.padded_batch(2).mixup(3, label="id")
    assert next(iter(resized))["mask"].shape == (40, 40)


def test_the_grey_of_a_palette_is_no_mask():
    files = mf.list_files(DATA / "mask-palette.png").map(fn.read_file())
    both = files.rename({"path": "image"}).map(fn.copy("mask"))
    grey = both.map(fn.decode_image(channels=1))
    with pytest.raises(ValueError, match="use decode_mask"):
        grey.map(fn.decode_image(channels=1), field="mask").map(
            fn.pad(1, masks=["mask"])
        )
    with pytest.raises(ValueError, match="would be left behind"):
        grey.map(fn.decode_mask()).map(fn.pad(1))
    (row,) = grey.map(fn.decode_mask()).map(fn.pad(1, masks=["mask"]))
    assert set(row["mask"].ravel()) == {0, 1, 15, 255}


def test_each_view_may_have_its_own_mask(tmp_path):
    data = from_files(tmp_path).select(["image", "mask"])
    data = data.map(fn.copy("other"), field="image").map(fn.copy("own"), field="mask")
    data = data.map(fn.random_crop(9, masks=["mask"]))
    (row,) = data.map(fn.random_crop(5, masks=["own"]), field="other")
    assert [len(row[name]) for name in ("image", "mask", "other", "own")] == [
        9,
        9,
        5,
        5,
    ]


PLACES = np.arange(1000 * 1000, dtype=np.int32).reshape(1000, 1000, 1)


def columns_of(data):
    return [column.ravel().tolist() for column in next(iter(data.batch(16))).values()]


def test_views_come_from_one_source_and_draw_apart():
    calls = []

    def load(row):
        calls.append(row["value"])
        return {"image": PLACES}

    crop = fn.random_crop(1, seed=1)
    data = mf.range(1000).map(load, pure=True).map(fn.copy("other"))
    calls.clear()
    first, second = columns_of(data.map(crop, field="image").map(crop, field="other"))
    assert len(set(first + second)) == 32
    # Later rows may have been prefetched.
    assert sorted(row for row in calls if row < 16) == list(range(16))


def zipped(*branches):
    return mf.zip(
        [each.rename({"image": f"view{n}"}) for n, each in enumerate(branches)]
    )


def test_an_unseeded_function_gives_each_branch_of_a_zip_its_own_draws():
    crop, source = fn.random_crop(1), copies(16, image=PLACES)
    views = source.map(crop)
    for data in (zipped(views, views, views), zipped(views, source.map(crop), views)):
        assert len({tuple(column) for column in columns_of(data)}) == 3
    seeded = source.map(fn.random_crop(1, seed=1))
    assert len({tuple(column) for column in columns_of(zipped(seeded, seeded))}) == 1


def test_the_parts_of_one_result_stay_together_in_a_zip():
    both = copies(16, image=PLACES, mask=PLACES).map(fn.random_crop(1, masks=["mask"]))
    images, masks = columns_of(mf.zip([both.select(["image"]), both.select(["mask"])]))
    assert images == masks
    again = both.select(["mask"]).map(lambda row: {"target": row["mask"]})
    images, masks, targets = columns_of(
        mf.zip([both.select(["image"]), both.select(["mask"]), again])
    )
    assert images == masks == targets
    with pytest.raises(ValueError, match="two views or the parts of one"):
        mf.zip([both.select(["image"]), both.map(lambda row: {"target": row["mask"]})])


def test_views_draw_apart_behind_callables():
    views = copies(16, label=0, image=PLACES).map(fn.random_crop(1))
    branches = [views.map(lambda row, n=name: {n: row["image"]}) for name in "ab"]
    first, second = columns_of(mf.zip(branches))
    assert first != second
