"""MixUp and CutMix: what they give, how they draw, and what they compute."""

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

import mirrorfeed as mf
from helpers import epoch_of, host_feed
from pictures import SIGNIFICANCE, assert_same_distribution, bounds_of

IMAGES = np.random.default_rng(1).uniform(1, 250, (7, 3, 20, 30)).astype(np.float32)


def batches(images=IMAGES, labels=None, passes=1):
    labels = np.arange(len(images)) if labels is None else labels
    fields = {"name": [f"n{i}" for i in range(len(images))], "label": labels}
    return (
        mf.from_tensor_slices({**fields, "image": images})
        .batch(len(images))
        .repeat(passes)
    )


def as_torchvision(kind, parameters):
    labels = torch.arange(7)
    parameters = {"labels": labels, "batch_size": 7, **parameters}
    mix = kind(num_classes=9)
    return [
        mix.transform(x, parameters).numpy() for x in (torch.tensor(IMAGES), labels)
    ]


def test_mixup_is_torchvisions():
    for batch in batches(passes=20).mixup(9, seed=1):
        images, labels = as_torchvision(v2.MixUp, {"lam": float(batch["label"][0, 0])})
        np.testing.assert_allclose(batch["image"], images, rtol=1e-6)
        np.testing.assert_allclose(batch["label"], labels, atol=1e-7)
        assert list(batch["name"]) == [f"n{i}" for i in range(7)]


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_cutmix_is_torchvisions(axes):
    for batch in batches(IMAGES.transpose(axes), passes=20).cutmix(9, seed=1):
        got = batch["image"].transpose(np.argsort(axes))
        patch = got[0, 0] != IMAGES[0, 0]
        parameters = {"box": bounds_of(patch), "lam_adjusted": 1 - patch.mean()}
        images, labels = as_torchvision(v2.CutMix, parameters)
        assert np.array_equal(got, images)
        np.testing.assert_allclose(batch["label"], labels, atol=1e-6)


@pytest.mark.parametrize("alpha", [0.2, 1, 8])
def test_the_weight_of_mixup_is_a_beta_draw(alpha):
    data = batches(IMAGES[:2, :, :1, :1], passes=3000).mixup(2, alpha=alpha, seed=1)
    weights = [batch["label"][0, 0] for batch in data]
    assert stats.kstest(weights, "beta", (alpha, alpha)).pvalue > SIGNIFICANCE


def test_a_tiny_alpha_gives_either_image_whole():
    data = batches(IMAGES[:2], passes=50).mixup(2, alpha=1e-6, seed=1)
    assert {float(batch["label"][0, 0]) for batch in data} == {0, 1}


def test_the_patch_of_cutmix_has_torchvisions_distribution():
    torch.manual_seed(1)
    data = batches(IMAGES[:2], passes=2000).cutmix(2, alpha=0.7, seed=1)
    cutmix, pair = v2.CutMix(alpha=0.7, num_classes=2), torch.tensor(IMAGES[:2])
    theirs = [cutmix(pair, torch.arange(2))[0].numpy() for _ in range(2000)]
    assert_same_distribution(
        *(
            [bounds_of(x[0, 0] != IMAGES[0, 0]) for x in sample]
            for sample in ([batch["image"] for batch in data], theirs)
        )
    )


def test_each_batch_gets_either_one_or_neither():
    options = {"mixup_alpha": 9, "cutmix_alpha": 9, "probability": 0.8, "seed": 1}
    data = batches(IMAGES[:2], passes=2000).mixup_or_cutmix(2, **options)
    changed = np.array([(batch["image"] != IMAGES[:2]).mean() for batch in data])
    counts = np.bincount((changed > 0).astype(int) + (changed > 0.99))
    assert stats.chisquare(counts, [400, 800, 800]).pvalue > SIGNIFICANCE


def test_labels_are_smoothed_and_may_be_soft_already():
    options = {"label_smoothing": 0.1, "seed": 1}
    (plain,) = batches().mixup(7, seed=1)
    for labels in (np.arange(7, dtype=np.uint8), np.eye(7)):
        (smooth,) = batches(labels=labels).mixup(7, **options)
        np.testing.assert_allclose(
            smooth["label"], 0.9 * plain["label"] + 0.1 / 7, rtol=1e-6
        )


def test_uint8_is_rounded_and_a_lone_row_stays():
    images = IMAGES.astype(np.uint8)
    ((got,), (want,)) = (
        batches(images.astype(t)).mixup(7, seed=1) for t in ("u1", "f4")
    )
    assert np.abs(got["image"] - want["image"]).max() <= 0.5
    (alone,) = batches(images[:1]).mixup_or_cutmix(1, seed=1)
    assert np.array_equal(alone["image"], images[:1])
    assert alone["label"].tolist() == [[1]]


def test_a_function_of_whole_batches_may_come_first():
    (want,) = batches().cutmix(7, seed=1).select(["image"])
    data = mf.from_tensor_slices({"image": IMAGES[::-1], "label": np.arange(7)}).batch(
        7
    )
    (got,) = data.map(lambda batch: {**batch, "image": batch["image"][::-1]}).cutmix(
        7, seed=1
    )
    assert np.array_equal(got["image"], want["image"])


def rows_computed(*later_functions, replicas=1, **strategy):
    """For four steps of 128 rows, without those that were prefetched."""
    calls = []

    def load(row):
        calls.append(int(row["value"]))
        return {"image": np.full((128, 128, 3), row["value"], np.float32), "label": 0}

    data = mf.range(10**6).map(load, pure=True).batch(128).mixup(1, seed=1)
    for function in later_functions:
        data = data.map(function, field="image")
    calls.clear()
    mirrored = mf.MirroredStrategy(replicas=replicas, devices="host", **strategy)
    with mirrored.distribute(data, auto_shard="DATA") as feed:
        for _ in range(4):
            feed.next()
    return sorted(row for row in calls if row < 512)


@pytest.mark.parametrize("later", [[], [mf.fn.multiply(2)]])
def test_a_row_is_computed_once_by_one_thread(later):
    assert rows_computed(*later, replicas=4, threads=1) == list(range(512))


def test_threads_compute_few_rows_twice():
    # At worst, the two rows on the edges of each task of 8.
    assert len(rows_computed(replicas=4, threads=4)) <= 512 + 128


def test_a_worker_computes_one_row_beside_its_own():
    calls = rows_computed(threads=1, workers=8, worker_index=3)
    assert calls == [n for n in range(512) if 47 <= n % 128 < 64]


def test_a_restore_may_change_the_batch_size():
    def feed(size):
        rows = mf.from_tensor_slices(
            {"image": IMAGES, "label": np.arange(7), "value": np.arange(7)}
        )
        return host_feed(rows.batch(size).mixup(7, seed=1))

    stopped, resumed = feed(2), feed(3)
    stopped.next()
    resumed.load_state_dict(stopped.state_dict())
    assert epoch_of(resumed) == [[2, 3, 4], [5, 6]]


def test_an_unseeded_mix_draws_apart_in_a_zip_but_keeps_its_labels():
    mixed = batches().mixup(7)
    images, labels = mixed.select(["image"]), mixed.select(["label"])
    (batch,) = mf.zip([images, labels, images.rename({"image": "other"})])
    want, _ = as_torchvision(v2.MixUp, {"lam": float(batch["label"][0, 0])})
    np.testing.assert_allclose(batch["image"], want, rtol=1e-5)
    assert not np.array_equal(batch["image"], batch["other"])


def test_mistakes():
    rows = batches().unbatch().select(["image", "label"])
    for make, words in [
        (lambda: mf.from_tensor_slices({"image": IMAGES}).mixup(7), "after one"),
        (lambda: batches().mixup(0), "num_classes must be"),
        (lambda: batches().cutmix(7, alpha=0), "alpha must be"),
        (lambda: batches().mixup(7, label_smoothing=2), "label_smoothing must be"),
        (lambda: batches(labels=np.zeros(7)).mixup(7), "must be an integer, or 7"),
        (lambda: batches(IMAGES[..., :3]).cutmix(7), "give `layout"),
        (lambda: batches(IMAGES.astype(np.int32)).mixup(7), "images of floats"),
        (lambda: list(rows.batch(7).mixup(6)), "label 6 is not among the 6 classes"),
    ]:
        with pytest.raises(ValueError, match=words):
            make()
