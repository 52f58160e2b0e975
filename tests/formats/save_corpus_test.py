"""mirrorfeed save: a corpus that is whole or not there, by any number of workers."""

import itertools
import json
import os
import resource
import shutil
import signal
import subprocess
import time
import unittest
from unittest import mock

import numpy as np

from corpora import corpus_files, random_documents, write_corpus
from numpy_pipelines import ArrayTest, mapped, text_of
from programs import BIN, MpiJob, has_mpi, mirrorfeed

TOKENS = {"dtype": "int64", "shape": [-1]}
OLD = [[9, 8], [7]]


def as_worker(index, workers):
    return ["--workers", str(workers), "--worker-index", str(index)]


def with_mask(documents):
    return [{"tokens": each, "mask": [x % 2 for x in each]} for each in documents]


class Saving(ArrayTest):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out"
        self.prefix = self.out / "c"

    def rows(self, rows, files=1, **columns):
        """A source of them, as JSON Lines."""
        for n in range(files):
            lines = (json.dumps(row) + "\n" for row in rows[n::files])
            self.put(f"in/{n}.jsonl", "".join(lines))
        if "mask" in rows[0]:
            columns.setdefault("mask", {"dtype": "uint8", "shape": [-1]})
        return {"jsonl": {"files": "in/*", "columns": {"tokens": TOKENS, **columns}}}

    def tokens(self, documents, files=1):
        return self.rows([{"tokens": each} for each in documents], files)

    def command(self, *stages):
        file = self.write(text_of(*stages))
        return [BIN / "mirrorfeed", "save", file, "--out", self.prefix, "--json"]

    def attempt(self, *stages, flags=(), **options):
        return mirrorfeed(*self.command(*stages)[1:], *flags, **options)

    def save(self, *stages, flags=()):
        result = self.attempt(*stages, flags=flags)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return json.loads(result.stdout)

    def saved(self, files="out/c"):
        elements = self.elements({"token_documents": files})
        return [{name: x.tolist() for name, x in each.items()} for each in elements]

    def names(self):
        return sorted(path.name for path in self.out.iterdir())

    def assert_holds(self, documents, dtype="uint16"):
        self.assertEqual(self.names(), ["c.bin", "c.idx"])
        files = tuple((self.out / name).read_bytes() for name in ("c.idx", "c.bin"))
        self.assertEqual(files, corpus_files(documents, dtype))

    def test_the_narrowest_dtype_that_holds_the_tokens(self):
        documents = [*random_documents(1, 3000, 400), [65535]]
        report = self.save(self.tokens(documents))
        self.assert_holds(documents)
        self.assertEqual(
            [report[key] for key in ("complete", "documents", "tokens", "dtype")],
            [True, 3001, sum(map(len, documents)), "uint16"],
        )
        self.save(self.tokens(documents), flags=["--overwrite", "--dtype", "int32"])
        self.assert_holds(documents, "int32")
        for token in (65536, -100):
            wide = [*documents, [1, token], [2]]
            self.save(self.tokens(wide), flags=["--overwrite"])
            self.assert_holds(wide, "int32")

    def test_lists_of_one_length(self):
        tokens = np.arange(12).reshape(4, 3)
        self.save(self.source(tokens=tokens))
        self.assert_holds(tokens.tolist())

    def test_other_lists_come_back(self):
        rows = with_mask(random_documents(1, 50))
        for dtype in ("float32", "uint8"):
            source = self.rows(rows, files=2, mask={"dtype": dtype, "shape": [-1]})
            for index in range(2):
                self.save(source, flags=["--overwrite", *as_worker(index, 2)])
            expected = rows[0::2] + rows[1::2]
            self.assertEqual(self.saved("out/*"), expected)
            mask = np.array([x for row in expected for x in row["mask"]], dtype)
            self.assert_same(np.load(self.out / "c.mask.npy"), mask)
        megatron = {"data_path": "out/c", "length": 7, "samples": 90, "seed": 1}
        samples = self.joined({"megatron": megatron}, {"batch": 9})
        self.assert_same(samples["mask"], (samples["targets"] % 2).astype("uint8"))

        write_corpus(self.folder / "plain", OLD)
        both = text_of({"token_documents": ["out/c", "plain"]})
        self.assert_refused(both, "plain.idx", "mask")
        np.save(self.out / "c.mask.npy", mask[1:])
        self.assert_refused(text_of({"token_documents": "out/c"}), "c.mask.npy")

    def test_lists_that_a_new_corpus_lacks_are_removed(self):
        self.save(self.rows(with_mask([[1, 2]])))
        self.save(self.tokens(OLD), flags=["--overwrite"])
        self.assert_holds(OLD)

    def test_workers_in_any_order_keep_that_of_an_indexed_source(self):
        documents = random_documents(1, 11)
        documents[5] = [70_000]
        write_corpus(self.folder / "source", documents, "int32")
        for workers, order in [(3, [2, 0, 1]), (13, range(13))]:
            shutil.rmtree(self.out, ignore_errors=True)
            left = set(order)
            for index in order:
                self.assertFalse(list(self.out.glob("c.*")))
                flags = as_worker(index, workers)
                report = self.save({"token_documents": "source"}, flags=flags)
                left.remove(index)
                self.assertEqual(report["missing_workers"], sorted(left))
                self.assertEqual(report["complete"], not left)
            self.assert_holds(documents, "int32")

    def test_workers_that_run_together(self):
        rows = with_mask(random_documents(1, 200))
        for files in (1, 6):
            command = [*self.command(self.rows(rows, files)), "--overwrite"]
            jobs = [
                subprocess.Popen([*command, *as_worker(i, 6)], stdout=subprocess.PIPE)
                for i in range(6)
            ]
            reports = [json.loads(job.communicate(timeout=300)[0]) for job in jobs]
            self.assertEqual(sum(each["complete"] for each in reports), 1)
            self.assertEqual(self.saved(), [r for i in range(6) for r in rows[i::6]])

    def test_workers_under_mpi(self):
        if not has_mpi():
            self.skipTest("there is no MPI")
        documents = random_documents(1, 20)
        job = MpiJob(self.folder, 2, self.command(self.tokens(documents))).wait()
        self.assertEqual(job.status, 0, job.errors)
        self.assert_holds(documents[0::2] + documents[1::2])

    def test_a_worker_computes_only_its_own_batches(self):
        stages = [
            self.source(tokens=np.array([[1], [2], [3], [0]])),
            {"batch": 2},
            mapped("assert_greater", value=0),
            "unbatch",
        ]
        self.assertEqual(self.save(*stages, flags=as_worker(0, 2))["documents"], 2)
        self.assertEqual(self.attempt(*stages, flags=as_worker(1, 2)).returncode, 2)

    def test_parts_of_another_run_are_not_joined(self):
        source = self.tokens([[1], [2]])
        add = mapped("add", value=1)
        for stages, flags in [
            ([source, add], []),
            ([source], ["--run", "earlier"]),
            ([source], ["--dtype", "int32"]),
        ]:
            shutil.rmtree(self.out, ignore_errors=True)
            self.save(*stages, flags=[*flags, *as_worker(0, 2)])
            report = self.save(source, flags=as_worker(1, 2))
            self.assertEqual(report["missing_workers"], [0])
        report = self.save(self.tokens([[3], [4]]), flags=as_worker(0, 2))
        self.assertEqual(report["missing_workers"], [1])
        self.save(source, flags=as_worker(1, 2))
        self.assert_holds([[3], [4]])

    def test_a_part_is_stale_after_any_edit_of_its_input(self):
        documents = [[1]] * 9999
        source = self.tokens(documents)
        self.save(source, flags=as_worker(0, 2))
        documents[2000] = [2]
        self.tokens(documents)
        os.utime(self.folder / "in/0.jsonl", (1, 1))
        self.assertEqual(
            self.save(source, flags=as_worker(1, 2))["missing_workers"], [0]
        )

    def test_workers_divide_a_shuffled_order(self):
        write_corpus(self.folder / "plain", [[i] for i in range(20)])
        stages = {"token_documents": "plain"}, {"global_shuffle": {"seed": 1}}
        for index in range(3):
            self.save(*stages, flags=as_worker(index, 3))
        self.assert_holds([each["tokens"].tolist() for each in self.elements(*stages)])

    def test_workers_save_the_draws_that_one_worker_would(self):
        self.tokens([[i] for i in range(80)], files=4)
        lines = {"jsonl": {"files": "$path", "columns": {"tokens": TOKENS}}}
        noise = [
            mapped("cast", dtype="float32"),
            mapped("add_noise", std=100, seed=1),
            mapped("cast", dtype="uint8"),
        ]
        for inner in [
            {"seed": 1, "pipeline": [lines, {"shuffle": 20}, {"take": 2}]},
            {"pipeline": [lines, *noise]},
        ]:
            stages = {"list_files": "in/*"}, {"flat_map": inner}
            flags = ["--set", "strategy.auto_shard=DATA"]
            shutil.rmtree(self.out, ignore_errors=True)
            for index in range(2):
                self.save(*stages, flags=[*flags, *as_worker(index, 2)])
            with self.subTest(inner):
                self.assertEqual(
                    sorted(row["tokens"] for row in self.saved()),
                    sorted(row["tokens"].tolist() for row in self.elements(*stages)),
                )

    def test_shuffles_of_a_stream_need_no_seed_if_each_worker_has_files(self):
        documents = [[i] for i in range(20)]
        stages = self.tokens(documents, 2), {"shuffle": 5}
        for index in range(2):
            report = self.save(*stages, flags=as_worker(index, 2))
        self.assertTrue(report["complete"])
        self.assertEqual(sorted(row["tokens"] for row in self.saved()), documents)

    def test_an_error_leaves_the_older_corpus(self):
        write_corpus(self.prefix, OLD)
        good = {"tokens": [1, 2], "mask": [0, 1]}
        for row, stages, flags, *words in [
            (good | {"mask": [1]}, [], [], "line 2", "'mask' has 1 items"),
            (good | {"tokens": [1, 2**31]}, [], [], "line 2", "int32"),
            (good | {"tokens": [1, 65536]}, [], ["--dtype", "uint16"], "65536"),
            (good | {"tokens": "x"}, [], [], "0.jsonl"),
            (good, [{"take": 0}], [], "no token"),
            (good, ["repeat"], [], "never end"),
            (good, [{"padded_batch": 2}], [], "batch"),
            (good, ["enumerate"], [], "index", "select"),
            (good, [{"select": ["mask"]}], [], "tokens"),
            (good, [{"rename": {"mask": "a/b"}}], [], "rename"),
        ]:
            with self.subTest(words):
                flags = ["--overwrite", *flags]
                result = self.attempt(self.rows([good, row]), *stages, flags=flags)
                self.assertIn(result.returncode, (1, 2))
                self.assert_fails(result, result.returncode, *words)
                self.assert_holds(OLD)
        self.assert_fails(self.attempt(self.tokens([[1]])), 1, "c.bin", "--overwrite")
        self.assert_holds(OLD)

    def test_storage_that_fills_up(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

        write_corpus(self.prefix, OLD)
        # The tokens are too many, and then the index is too long.
        for documents in ([[1] * 5000], [[1]] * 500):
            result = self.attempt(
                self.tokens(documents), flags=["--overwrite"], preexec_fn=limit_files
            )
            self.assert_fails(result, 1, "cannot write")
            self.assert_holds(OLD)

    def test_a_second_process_and_signals(self):
        write_corpus(self.prefix, OLD)
        never = {"filter": {"fn": "greater", "value": 0, "field": "value"}}
        nothing = [{"range": {"start": -(2**60), "stop": 0}}, never]
        stages = [{"zip": [[self.tokens([[1]])], nothing]}, {"select": ["tokens"]}]
        for number in (signal.SIGTERM, signal.SIGKILL):
            with subprocess.Popen([*self.command(*stages), "--overwrite"]) as job:
                self.addCleanup(job.kill)
                while not list(self.out.glob(".c.parts/*/lengths")):
                    self.assertIsNone(job.poll())
                    time.sleep(0.01)
                second = self.attempt(self.tokens([[1]]), flags=["--overwrite"])
                job.send_signal(number)
            self.assert_fails(second, 1, "another process")
            self.assertEqual([row["tokens"] for row in self.saved("out/*")], OLD)
            if number == signal.SIGTERM:
                self.assertEqual(job.returncode, 128 + number)
                self.assert_holds(OLD)
        self.save(self.tokens([[5]]), flags=["--overwrite"])
        self.assert_holds([[5]])

    # LeakSanitizer cannot run under a tracer.
    @mock.patch.dict(os.environ, LSAN_OPTIONS="detect_leaks=0")
    def test_a_kill_before_each_rename(self):
        if not shutil.which("strace") or subprocess.call(
            ["strace", "-o", "/dev/null", "true"]
        ):
            self.skipTest("strace cannot run")
        # Files of the same sizes, so that a mixture would pass for a corpus.
        old, new = with_mask([[1, 2], [4]]), with_mask([[6], [7, 9]])
        for has_older in (True, False):
            outcomes = []
            for count in itertools.count(1):
                shutil.rmtree(self.out, ignore_errors=True)
                if has_older:
                    self.save(self.rows(old))
                kill = f"inject=/^rename:signal=KILL:when={count}"
                strace = ["strace", "-o", "/dev/null", "-e", kill]
                command = [*strace, *self.command(self.rows(new)), "--overwrite"]
                if subprocess.run(command, capture_output=True).returncode == 0:
                    break
                is_there = (self.out / "c.idx").exists()
                outcomes.append(self.saved() if is_there else None)
                self.save(self.rows(new), flags=["--overwrite"])
                self.assertEqual(self.saved(), new)
                self.assertEqual(self.names(), ["c.bin", "c.idx", "c.mask.npy"])
            self.assertEqual(self.saved(), new)
            changes = [outcome for outcome, _ in itertools.groupby(outcomes)]
            self.assertEqual(changes, [old, new] if has_older else [None])


if __name__ == "__main__":
    unittest.main()
