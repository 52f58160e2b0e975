"""The tests that HDF5 and Zarr share. NumPy says what each view must give."""

import json
import math
import os
import random
import shutil
import subprocess

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from programs import BIN, CommandTest, mirrorfeed

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
DTYPES += ["c8", "c16"]
BLOCKS = {"block_shuffle": {"seed": 1}}
SEEDS = int(os.environ.get("MIRRORFEED_SEEDS", "60"))


def numbered(*shape, dtype="i4", first=0):
    return (first + np.arange(math.prod(shape))).reshape(shape).astype(dtype)


def noise(shape, dtype, seed=0):
    """Of few enough values that it can be compressed."""
    dice = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    values = dice.integers(-8, 8, shape)
    if dtype.kind in "fc":
        values = values / 4
    if dtype.kind == "c":
        values = values + 1j * dice.integers(-8, 8, shape)
    return values > 0 if dtype.kind == "b" else values.astype(dtype)


def windows(array, axis, length, stride=1):
    shape = (-1, length, *array.shape[1:])
    if axis > 0:
        shape = (-1, *array.shape[1:axis], length, *array.shape[axis + 1 :])
    if array.shape[axis] < length:
        return np.empty((0, *shape[1:]), array.dtype)
    view = np.moveaxis(sliding_window_view(array, length, axis), -1, axis + 1)
    view = view.take(range(0, view.shape[axis], stride), axis)
    return (np.moveaxis(view, axis, 1) if axis > 0 else view).reshape(shape)


def text(fields, *stages, **sections):
    stages = [{"from_tensor_slices": fields}, *stages]
    return json.dumps({"pipeline": stages} | sections, default=str)


def rows_of(steps, field="x"):
    tensors = [replica[field] for step in steps for replica in step["replicas"]]
    dtype = np.dtype(tensors[0]["dtype"])
    part = np.empty(0, dtype).real.dtype
    values = np.array([x for tensor in tensors for x in tensor["data"]], part)
    return values.view(dtype).reshape(-1, *tensors[0]["shape"][1:])


class ArrayTest(CommandTest):
    def rows(self, array, *stages, flags=(), **sections):
        stages = stages or [{"batch": 7}]
        return rows_of(self.dump(text({"x": array}, *stages, **sections), *flags))

    def assert_same(self, got, wanted):
        self.assertEqual(got.dtype, wanted.dtype.newbyteorder("="))
        self.assertEqual(got.shape, wanted.shape)
        # Apart, so that a NaN in one part does not hide the other.
        np.testing.assert_array_equal(got.real, wanted.real)
        np.testing.assert_array_equal(got.imag, wanted.imag)

    def assert_reads(self, array, wanted):
        self.assert_same(self.rows(array), wanted)

    def assert_array_refused(self, array, *words):
        result = self.assert_refused(text({"x": array}, {"batch": 1}), *words)
        self.assertEqual(len(result.stderr.splitlines()), 1, result.stderr)
        return result

    def inspect(self, path):
        """What it prints, and the steps of that pipeline."""
        result = mirrorfeed("inspect", self.folder / path)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout, self.dump(result.stdout, "--replicas", "1")

    def fail_after(self, array, change):
        """The message of an endless run, during which `change` is called."""
        stages = [{"ignore_errors": {}}, {"batch": 4}, {"repeat": -1}]
        # Too little to keep all chunks, and its output is read only afterwards.
        options = {"memory_budget": "2MiB", "threads": 1}
        ends = {"map": {"fn": "slice", "step": 8}}
        file = self.write(text({"x": array}, ends, *stages, options=options))
        command = [BIN / "mirrorfeed", "dump", file, "--steps", "3000"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as job:
            self.assertTrue(job.stdout.readline())
            change()
            errors = job.communicate(timeout=300)[1]
        self.assertEqual(job.returncode, 1, errors)
        return errors

    def without_modules(self, array):
        """The result of a command that has no module near it."""
        program = self.folder / "bin/mirrorfeed"
        program.parent.mkdir(exist_ok=True)
        shutil.copy(BIN / "mirrorfeed", program)
        command = [program, "dump", self.write(text({"x": array}, {"batch": 7}))]
        return subprocess.run(command, capture_output=True, text=True, timeout=300)


class SharedTests:
    """For an ArrayTest with these:

    `store(name, values, chunks, dice=None)` writes a compressed array, with options
    that any `dice` choose. `array(name)` names it, or a glob or list of them.
    `damage(name, place)` spoils the chunk at that place in the grid.
    `store_keys(name, arrays)` writes one file of several, in chunks of 4 rows.
    """

    def path_of(self, name):
        return next(iter(self.array(name).values()))

    def random_view(self, dice, array, parts):
        """A view of `array`, and what it makes of each joined part."""
        if dice.random() < 0.3:
            size = sum(map(len, parts))
            start = dice.randrange(size)
            stop = dice.randint(start + 1, size)
            if "rows" in array or "windows" in array:
                return array, parts
            starts = np.cumsum([0, *map(len, parts)])
            return array | {"rows": [start, stop]}, [
                part[max(start - first, 0) : max(stop - first, 0)]
                for part, first in zip(parts, starts, strict=False)
            ]
        # On axis 0, NumPy's windows of windows would span trajectories.
        is_plain = "windows" not in array or array["axis"] == 0
        axis = dice.randrange(0 if is_plain else 1, max(parts[0].ndim, 2))
        if axis >= parts[0].ndim:
            return array, parts
        length = dice.randint(1, max(part.shape[axis] for part in parts))
        cut = {"axis": axis, "length": length, "stride": dice.choice([1, 1, 2, 5])}
        return {"windows": array} | cut, [windows(part, **cut) for part in parts]

    def test_random_views_match_numpy(self):
        for seed in range(SEEDS):
            dice = random.Random(seed)
            row = [dice.randint(1, 9) for _ in range(dice.randint(0, 3))]
            dtype, parts = dice.choice(DTYPES), []
            for n in range(dice.choice([1, 1, 3])):
                shape = (dice.randint(1, 30), *row)
                chunks = [dice.choice([1, n, dice.randint(1, n + 2)]) for n in shape]
                parts.append(noise(shape, dtype, seed + n))
                self.store(f"{seed}-{n}", parts[-1], tuple(chunks), dice)
            array = self.array(f"{seed}-*")
            for _ in range(dice.choice([0, 1, 1, 2])):
                array, parts = self.random_view(dice, array, parts)
            wanted = np.concatenate(parts)
            if dice.random() < 0.3 and "rows" not in array:
                start = dice.randrange(len(wanted))
                stop = dice.randint(start + 1, len(wanted))
                array, wanted = array | {"rows": [start, stop]}, wanted[start:stop]
            shuffle = dice.choice(
                [
                    {"skip": 0},
                    {"shuffle": {"buffer_size": 9, "seed": seed}},
                    {"global_shuffle": {"seed": seed}},
                    {"block_shuffle": {"seed": seed, "lanes": 3, "block_bytes": 64}},
                ]
            )
            ids = {"iota": [len(wanted)], "dtype": "int64"}
            file = text({"x": array, "id": ids}, shuffle, {"batch": 12})
            flags = ["--threads", dice.choice("13"), "--replicas", dice.choice("123")]
            with self.subTest(seed=seed, file=file):
                steps = self.dump(file, *flags)
                order = rows_of(steps, "id")
                self.assertEqual(sorted(order), list(range(len(wanted))))
                self.assert_same(rows_of(steps), wanted[order])

    def test_block_shuffle_gives_each_window_once(self):
        values = numbered(6, 3000, 4)
        for n, chunks in enumerate([(1, 100, 4), (4, 250, 1), (1, 7, 4), (6, 3000, 4)]):
            self.store(n, values, chunks)
            cut = {"axis": 1, "length": 30, "stride": 7}
            array = {"windows": self.array(n)} | cut | {"rows": [5, -5]}
            ends = {"map": {"fn": "slice", "step": 29}}
            got = self.rows(array, BLOCKS, ends, {"batch": 128})
            wanted = windows(values, **cut)[5:-5, ::29]
            self.assertFalse(np.array_equal(got, wanted))
            self.assert_same(got[got[:, 0, 0].argsort()], wanted)

    def test_a_row_may_lie_in_very_many_chunks(self):
        values = numbered(2, 150, 8)
        self.store("a", values, (1, 1, 2))
        cut = {"axis": 1, "length": 100, "stride": 1}
        got = self.rows({"windows": self.array("a")} | cut, {"batch": 102})
        self.assert_same(got, windows(values, **cut))

    def test_a_split_keeps_trajectories_whole_as_for_npy(self):
        values = numbered(20, 12, 2)
        self.store("a", values, (3, 5, 2))
        np.save(self.folder / "a.npy", values)
        for part in ("train", "test"):
            split = {"parts": {"train": 3, "test": 1}, "take": part, "by": "x"}
            stages = [{"split": split}, BLOCKS, {"batch": 16}]
            got, wanted = (
                self.rows({"windows": array, "axis": 1, "length": 4}, *stages)
                for array in (self.array("a"), {"npy": "a.npy"})
            )
            self.assertEqual(len(got), 9 * (15 if part == "train" else 5))
            self.assertEqual(sorted(got.tolist()), sorted(wanted.tolist()))

    def test_a_state_resumes_on_other_replicas_and_knows_its_data(self):
        self.store("a", numbered(8, 500, 4), (2, 50, 4))
        state = self.folder / "state"

        def file(rows=(0, 7)):
            array = self.array("a") | {"rows": rows}
            cut = {"windows": array, "axis": 1, "length": 3}
            return text({"x": cut}, BLOCKS, {"batch": 192})

        unbroken = rows_of(self.dump(file()))
        first = self.dump(file(), "--steps", "5", "--save-state", state)
        restore = ["--restore-state", state, "--replicas", "3"]
        self.assert_same(rows_of(first + self.dump(file(), *restore)), unbroken)
        self.assert_refused(file((1, 8)), "state", flags=restore)
        self.store("a", numbered(8, 500, 4, first=1), (2, 50, 4))
        self.assert_refused(file(), "state", flags=restore)

    def test_workers_share_the_rows(self):
        values = numbered(4000, 8)
        self.store("a", values, (100, 8))
        shares = [
            self.rows(
                self.array("a"),
                BLOCKS,
                {"batch": 200},
                flags=["--workers", "2", "--worker-index", index],
            )
            for index in "01"
        ]
        got = np.concatenate(shares)
        self.assert_same(got[got[:, 0].argsort()], values)

    def test_data_larger_than_the_budget_is_read(self):
        values = numbered(512, 8192)
        self.store("a", values, (4, 8192))
        ends = {"map": {"fn": "slice", "step": 8191}}
        for shuffle in (BLOCKS, {"global_shuffle": {"seed": 1}}, {"skip": 0}):
            for threads in (1, 4):
                options = {"memory_budget": "4MiB", "threads": threads}
                stages = [shuffle, ends, {"batch": 8}]
                got = self.rows(self.array("a"), *stages, options=options)
                self.assert_same(got[got[:, 0].argsort()], values[:, ::8191])

    def test_a_chunk_larger_than_the_budget_is_refused(self):
        self.store("big", np.ones((4096, 1024), "i4"), (4096, 1024))
        options = {"memory_budget": "8MiB"}
        file = text({"x": self.array("big")}, {"batch": 1}, options=options)
        self.assert_refused(file, "big", "chunk", "memory_budget")

    def test_files_must_agree(self):
        self.store("a0", numbered(4, 3), (2, 3))
        for other in (numbered(4, 3, dtype="f4"), numbered(4, 2)):
            self.store("a1", other, (2, 2))
            self.assert_array_refused(self.array("a*"), "a1", "cannot follow rows")

    def test_small_labels_in_one_chunk_do_not_set_the_blocks(self):
        self.store("x", numbered(2048, 256), (16, 256))
        self.store("y", numbered(2048), (2048,))
        shuffle = {"block_shuffle": {"seed": 1, "block_bytes": 16384, "lanes": 4}}
        ends = {"map": {"fn": "slice", "field": "x", "step": 256}}
        x, y = {"x": self.array("x")}, {"y": self.array("y")}
        alone, *others = (
            self.dump(text(fields, shuffle, ends, {"batch": 64}))
            for fields in (x, x | y, y | x)
        )
        for steps in others:
            self.assert_same(rows_of(steps), rows_of(alone))
            self.assert_same(rows_of(steps, "y"), rows_of(steps)[:, 0] // 256)

    def store_demos(self, count=12):
        """The `obs` of each, in the order of a glob."""
        parts = {f"demo_{n}": numbered(5 + n, 2, first=100 * n) for n in range(count)}
        arrays = {f"data/{name}/obs": obs for name, obs in parts.items()}
        arrays |= {f"data/{name}/act": -obs[:, 0] for name, obs in parts.items()}
        self.store_keys("a", arrays | {"data/grid/x": numbered(3)})
        return [parts[name] for name in sorted(parts)]

    def test_a_key_may_be_a_glob_or_a_list(self):
        parts = self.store_demos()
        for key, wanted in [
            ("data/*/obs", parts),
            ("/data/demo_1?/obs", parts[2:4]),
            (["data/demo_9/obs", "*/demo_[01]/obs"], [parts[-1], *parts[:2]]),
        ]:
            array = self.array("a") | {"key": key}
            self.assert_reads(array, np.concatenate(wanted))
            cut = np.concatenate([windows(part, 0, 3) for part in wanted])
            self.assert_reads({"windows": array, "length": 3}, cut)
        for key, words in [
            ("*/obs", ["'*/obs'", "it holds"]),
            ("data/demo_0/*", ["demo_0/obs", "cannot follow rows"]),
            ([], ["list of keys is empty"]),
        ]:
            self.assert_array_refused(self.array("a") | {"key": key}, *words)

    def test_a_key_that_exists_is_no_glob(self):
        self.store_keys("a", {"u[0]": numbered(3), "u0": numbered(5)})
        self.assert_reads(self.array("a") | {"key": "u[0]"}, numbered(3))

    def test_a_split_takes_each_key_as_a_trajectory(self):
        self.store_demos()
        array = {"windows": self.array("a") | {"key": "data/*/obs"}, "length": 2}
        split = {"parts": {"train": 3, "test": 1}, "by": "x"}
        train, test = (
            set(
                self.rows(array, {"split": split | {"take": part}}, {"batch": 9})[
                    :, 0, 0
                ]
                // 100
            )
            for part in ("train", "test")
        )
        self.assertEqual((len(train), len(test), len(train | test)), (9, 3, 12))

    def test_inspect_joins_groups_that_are_alike(self):
        parts = self.store_demos()
        output, steps = self.inspect(self.path_of("a"))
        self.assertIn('key: "data/demo_[0-9]*/obs"', output)
        self.assertNotIn("demo_3", output)
        obs = rows_of(steps, "obs")
        self.assertEqual(sorted(obs.tolist()), sorted(np.concatenate(parts).tolist()))
        self.assert_same(rows_of(steps, "act"), -obs[:, 0])

    def test_inspect_keeps_other_groups_apart_and_says_what_it_leaves_out(self):
        arrays = {"train/x": numbered(9), "test/x": numbered(4), "one": np.array(1)}
        self.store_keys("a", arrays | {"r2/u": numbered(3, 2), "r1/u": numbered(3, 1)})
        output, _ = self.inspect(self.path_of("a"))
        for words in ("train/x: int32[]", "test/x: int32[4]", "r2/u: int32[3, 2]"):
            self.assertIn(words, output)
        self.assertRegex(output, "# left out: 'one': .*scalar")

    def test_files_may_differ_on_the_axis_of_their_windows(self):
        parts = [numbered(3, steps, 2, first=steps) for steps in (9, 2, 6)]
        for n, part in enumerate(parts):
            self.store(f"a{n}", part, (2, 2, 2))
            np.save(self.folder / f"a{n}.npy", part)
        cut = {"axis": 1, "length": 3, "stride": 2}
        wanted = np.concatenate([windows(part, **cut) for part in parts])
        for array in (self.array("a*"), {"npy": "a*.npy"}):
            self.assert_reads({"windows": array} | cut, wanted)
            for wrong in (
                array,
                {"windows": array, "axis": 2, "length": 1},
                {"windows": array | {"rows": [0, 4]}} | cut,
            ):
                self.assert_array_refused(wrong, "a1", "an axis that `windows` cuts")

    def test_a_parameter_is_repeated_beside_its_windows(self):
        self.store("u", numbered(20, 10), (3, 4))
        self.store("nu", numbered(20), (7,))
        np.save(self.folder / "nu.npy", numbered(20))
        u = {"windows": self.array("u"), "axis": 1, "length": 3}
        split = {"split": {"parts": {"a": 3, "b": 1}, "take": "a", "by": "x"}}
        for nu in (self.array("nu"), {"npy": "nu.npy"}):
            fields = {"x": u, "nu": {"repeat_rows": nu, "count": 8}}
            steps = self.dump(text(fields, split, BLOCKS, {"batch": 16}))
            self.assertEqual(len(rows_of(steps)), 15 * 8)
            self.assert_same(rows_of(steps, "nu"), rows_of(steps)[:, 0] // 10)

    def test_the_rows_of_any_view_can_be_repeated(self):
        values = numbered(6, 5000)
        self.store("a", values, (1, 2500))
        cut = {"axis": 1, "length": 2, "stride": 1500}
        once = {"repeat_rows": {"windows": self.array("a")} | cut, "count": 3}
        wanted = windows(values, **cut).repeat(6, 0)[5:-7]
        twice = {"repeat_rows": once, "count": 2, "rows": [5, -7]}
        self.assert_reads(twice, wanted)
        got = self.rows(twice, BLOCKS, {"batch": 8})
        self.assertEqual(sorted(got.tolist()), wanted.tolist())
        self.assert_array_refused(once | {"count": 0}, "at least 1")
        self.assert_array_refused({"windows": once, "length": 2}, "repeated rows")

    def test_an_empty_array_joins_others(self):
        self.store("a0", numbered(0, 3), (2, 3))
        self.store("a1", numbered(5, 3), (2, 3))
        self.assert_reads(self.array("a*"), numbered(5, 3))

    def test_a_damaged_chunk_spoils_only_its_rows(self):
        values = numbered(40, 30)
        self.store("bad", values, (10, 30))
        self.damage("bad", (2, 0))
        result = self.assert_array_refused(self.array("bad"), "bad", "chunk", "damaged")
        steps = map(json.loads, result.stdout.splitlines())
        self.assert_same(rows_of(steps), values[:20])
        file = text({"x": self.array("bad")}, {"ignore_errors": {}}, {"batch": 7})
        steps = map(
            json.loads, mirrorfeed("dump", self.write(file)).stdout.splitlines()
        )
        self.assert_same(rows_of(steps), np.delete(values, range(20, 30), 0))

    def test_a_file_that_is_written_again_is_an_error(self):
        self.store("a", numbered(256, 4096), (4, 4096))
        errors = self.fail_after(
            self.array("a"),
            lambda: self.store("a", numbered(256, 4096, first=1), (4, 4096)),
        )
        self.assertIn("while it was in use", errors)

    def test_it_may_be_an_inner_pipeline(self):
        for n in range(3):
            self.store(f"a{n}", numbered(5, 2, first=10 * n), (2, 2))
        inner = [{"from_tensor_slices": {"x": self.array("a*") | {"rows": [1, 15]}}}]
        stages = [{"range": 2}, {"flat_map": {"pipeline": inner}}, {"batch": 4}]
        got = rows_of(self.dump(json.dumps({"pipeline": stages})))
        self.assert_same(got, np.tile(numbered(15, 2)[1:], (2, 1)))

    def test_without_its_module_the_error_says_how_to_get_it(self):
        self.store("a", numbered(4, 3), (2, 3))
        result = self.without_modules(self.array("a"))
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("run scripts/install-format-dependencies", result.stderr)


def require_modules(*names):
    """Ends the script with the status that CTest shows as skipped."""
    for name in names:
        if not (BIN.parent / f"mirrorfeed-modules/{name}.so").is_file():
            print(f"Skipped: the module {name} is not built")
            raise SystemExit(77)
