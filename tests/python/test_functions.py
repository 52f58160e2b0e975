"""The functions for columns, noise and audio, and statistics, from Python."""

import io
import wave

import numpy as np
import pytest

import mirrorfeed as mf


def whole(data):
    (batch,) = data.batch(1000)
    return batch


def test_columns_are_stacked_clipped_and_hashed():
    columns = {"a": [-1, 5], "s": ["", "17"], "b": [0.5, 9.0], "id": [-1, 17]}
    got = whole(
        mf.from_tensor_slices(columns)
        .map(mf.fn.stack(["a", "b"], "dense", dtype=np.float32))
        .map(mf.fn.clip(0, 6), "dense")
        .map(mf.fn.copy("again"), "dense")
        .map(mf.fn.hash_bucket(10**9, mask_value=""), "s")
        .map(mf.fn.hash_bucket(10**9, mask_value=-1), "id")
    )
    assert got["dense"].tolist() == got["again"].tolist() == [[0, 0.5], [5, 6]]
    assert got["s"].tolist() == got["id"].tolist()
    assert got["s"][0] == 0 != got["s"][1]


def test_a_filter_by_length():
    data = mf.from_tensor_slices({"s": ["", "ab", "abcd"]})
    assert whole(data.filter(mf.fn.length_between(1, 3)))["s"].tolist() == ["ab"]


def test_noise_has_the_deviations_that_stats_finds():
    data = mf.from_tensor_slices({"x": np.zeros((20000, 2), "f4")})
    stats = data.map(mf.fn.add_noise(np.array([1, 3]), seed=1)).stats(axis=-1)
    np.testing.assert_allclose(stats["x"].std, [1, 3], 0.03)


@pytest.mark.parametrize("dtype", ["uint8", "float64", "complex64"])
@pytest.mark.parametrize("axis", [None, 0])
def test_stats_give_the_function_that_normalizes(dtype, axis):
    x = np.random.default_rng(1).uniform(0, 2, (100, 2, 3))
    x = (x + 1j * x[::-1] if dtype == "complex64" else x).astype(dtype)
    data = mf.from_tensor_slices({"x": x})
    stats = data.batch(7).stats("x", axis=axis, threads=2)
    others = None if axis is None else (0, 2)
    assert (stats.rows, list(stats), stats.skipped.total) == (100, ["x"], 0)
    np.testing.assert_allclose(stats["x"].mean, x.mean(others), 1e-5)
    assert stats["x"].mean.shape == stats["x"].count.shape == x.mean(others).shape
    assert "fn: normalize" in repr(stats)
    result = whole(data.map(stats["x"].normalize()))["x"]
    np.testing.assert_allclose(result.mean(others), 0, atol=1e-5)
    np.testing.assert_allclose(result.std(others), 1, 1e-5)


def test_stats_normalize_in_float64_where_the_mean_dwarfs_the_deviation():
    data = mf.from_tensor_slices({"x": np.array([10**9, 10**9 + 2])})
    assert whole(data.map(data.stats()["x"].normalize()))["x"].tolist() == [-1, 1]


def test_stats_run_your_own_code_and_raise_its_errors():
    data = mf.range(100).map(lambda x: 60 // (99 - int(x)), "value")
    assert data.stats(max_rows=99)["value"].max == 60
    with pytest.raises(ZeroDivisionError):
        data.stats()
    with pytest.raises(ValueError, match="max_rows"):
        mf.range(3).repeat().stats()


def test_audio_is_decoded():
    samples, file = np.arange(-300, 300, dtype="<i2"), io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(samples.tobytes())
    files = mf.from_tensor_slices({"audio": [file.getvalue()], "label": [3]})
    np.testing.assert_array_equal(
        whole(files.map(mf.fn.decode_audio(8000)))["audio"], [samples / 32768]
    )
    assert whole(files.map(mf.fn.decode_audio(16000)))["audio"].shape == (1, 1200)
