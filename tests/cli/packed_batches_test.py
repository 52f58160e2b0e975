"""Targets, cu_seqlens, loss tokens and parallel ranks, from pipeline files."""

import itertools
import json
import random
import unittest

from programs import BIN, CommandTest, MpiJob, has_mpi

IGNORED = -100


def source(**fields):
    """Each field is its values and its dtype."""
    arrays = {n: {"values": v, "dtype": dtype} for n, (v, dtype) in fields.items()}
    return {"from_tensor_slices": arrays}


def text_of(*stages, **strategy):
    return json.dumps({"pipeline": stages, "strategy": {"replicas": 1} | strategy})


def random_rows(rows, length, seed=0):
    """Tokens, segments and a mask. Some rows end in padding."""
    rng = random.Random(seed)
    tokens = [[rng.randrange(9) for _ in range(length)] for _ in range(rows)]
    mask = [[int(rng.random() < 0.8) for _ in range(length)] for _ in range(rows)]
    segments = []
    for _ in range(rows):
        used = rng.choice([length, rng.randrange(length + 1)])
        starts = (i == 0 or rng.random() < 0.2 for i in range(used))
        segments.append(
            [*map(int, itertools.accumulate(starts)), *[0] * (length - used)]
        )
    return tokens, segments, mask


def targets_of(tokens, segments, mask, across=False, end=None):
    def has_loss(i):
        ends = segments[i] != segments[i + 1] or tokens[i] == end
        return segments[i + 1] and mask[i + 1] and (across or not ends)

    pairs = range(len(tokens) - 1)
    return [tokens[i + 1] if has_loss(i) else IGNORED for i in pairs] + [IGNORED]


def first_of(workers):
    return "--workers", str(workers), "--worker-index", "0"


def flat(rows):
    return [value for row in rows for value in row]


class Targets(CommandTest):
    def fields(self, *stages):
        (step,) = self.dump(text_of(*stages))
        return step["replicas"][0]

    def test_targets_and_labels_before_and_after_the_batch(self):
        cases = itertools.product((1, 7, 1100), (False, True), (None, 3))
        for length, across, end in cases:
            tokens, segments, mask = rows = random_rows(5, length, seed=length)
            first = source(
                segments=(segments, "int32"),
                tokens=(tokens, "uint16"),
                loss_mask=(mask, "float32" if across else "uint8"),
                positions=(segments, "int32"),
            )
            expected = [
                targets_of(*row, across, end) for row in zip(*rows, strict=True)
            ]
            options = {"across_documents": across, "end_of_text": end}
            with self.subTest(length=length, **options):
                shift = {"map": {"fn": "next_token_targets", **options}}
                got = self.fields(first, shift, {"batch": 5})
                self.assertEqual(got, self.fields(first, {"batch": 5}, shift))
                self.assertEqual(
                    {n: (f["dtype"], f["data"]) for n, f in got.items()},
                    {
                        "inputs": ("int64", flat(tokens)),
                        "targets": ("int64", flat(expected)),
                        "segments": ("int32", flat(segments)),
                        "positions": ("int32", flat(segments)),
                    },
                )
                label = {"map": {"fn": "next_token_labels", **options}}
                got = self.fields(first, label, {"batch": 5})
                labels = [[IGNORED, *row[:-1]] for row in expected]
                self.assertEqual(
                    {n: (f["dtype"], f["data"]) for n, f in got.items()},
                    {
                        "input_ids": ("int64", flat(tokens)),
                        "labels": ("int64", flat(labels)),
                        "segments": ("int32", flat(segments)),
                        "position_ids": ("int64", flat(segments)),
                    },
                )

    def test_rows_that_have_targets_are_masked_and_not_shifted(self):
        first = source(
            inputs=([[5, 0, 6, 7], [8, 9, 4, 0]], "int32"),
            targets=([[0, 6, 7, 8], [9, 4, 0, 3]], "int32"),
            segments=([[1, 1, 2, 2], [1, 1, 1, 1]], "int32"),
        )
        for options, expected in (
            ({}, [0, -1, 7, -1, 9, 4, 0, -1]),
            ({"end_of_text": 0}, [0, -1, 7, 8, 9, 4, 0, -1]),
            ({"across_documents": True}, [0, 6, 7, 8, 9, 4, 0, 3]),
        ):
            call = {"fn": "next_token_targets", "ignore_index": -1, "dtype": "int32"}
            got = self.fields(first, {"map": call | options}, {"batch": 2})["targets"]
            self.assertEqual((got["dtype"], got["data"]), ("int32", expected))

    def test_each_ragged_row_is_a_document(self):
        lists = {"range": 4}, {"map": "arange"}
        shift = {"map": {"fn": "next_token_targets", "tokens": "value"}}
        for stages in ((shift, {"ragged_batch": 4}), ({"ragged_batch": 4}, shift)):
            got = self.fields(*lists, *stages)["targets"]["data"]
            self.assertEqual(got, [IGNORED, 1, IGNORED, 1, 2, IGNORED])

    def test_mistakes(self):
        row = [[1, 2]], "int32"
        for fields, options, words in (
            ({"ids": row}, {}, ["`tokens`", "ids"]),
            ({"tokens": ([[1, 2]], "float32")}, {}, ["not a list of integers"]),
            ({"tokens": row, "segments": ([[1]], "int32")}, {}, ["segments", "shape"]),
            ({"tokens": row, "segments": ([[1, 1]], "int64")}, {}, ["must be int32"]),
            ({"tokens": row}, {"mask": "answer"}, ["`mask`", "answer"]),
            ({"tokens": row}, {"dtype": "uint8"}, ["int64 or int32"]),
            ({"tokens": row, "segments": row}, {"field": "tokens"}, ["no `field`"]),
        ):
            call = {"map": {"fn": "next_token_targets", **options}}
            self.assert_refused(text_of(source(**fields), call, {"batch": 1}), *words)


class Ranks(CommandTest):
    def job(self, length=12, **strategy):
        tokens, segments, _ = random_rows(20, length)
        return text_of(
            source(tokens=(tokens, "int32"), segments=(segments, "int32")),
            {"global_shuffle": {"seed": 1}},
            {"map": "next_token_targets"},
            {"batch": 6},
            **{"cu_seqlens": "segments", "loss_tokens": "targets"} | strategy,
        )

    def as_worker(self, text, index, workers, *flags):
        place = "--workers", str(workers), "--worker-index", str(index)
        return self.dump(text, *place, *flags)

    def test_mpirun_gives_what_workers_with_no_cluster_get(self):
        if not has_mpi():
            self.skipTest("there is no MPI")
        text = self.job(context_parallel=2)
        command = [BIN / "mirrorfeed", "dump", self.write(text), "--devices", "host"]
        job = MpiJob(self.folder, 4, command).wait()
        self.assertEqual((job.status, "".join(job.errors)), (0, ""))
        workers = [list(map(json.loads, out.splitlines())) for out in job.outputs]
        for index, steps in enumerate(workers):
            alone = self.as_worker(text, index, 4)
            own = [{key: step[key] for key in alone[0]} for step in steps]
            self.assertEqual(own, alone)
        for whole, *parts in zip(self.dump(self.job()), *workers, strict=True):
            count = sum(t != IGNORED for t in whole["replicas"][0]["targets"]["data"])
            self.assertEqual({part["global_loss_tokens"] for part in parts}, {count})
            self.assertEqual(sum(part["loss_tokens"][0] for part in parts), count)

    def test_a_state_of_one_data_rank_serves_other_sizes(self):
        state = self.folder / "run.state"
        for index in range(2):
            saving = "--steps", "2", "--save-state", state
            self.as_worker(self.job(tensor_parallel=2), index, 2, *saving)
        text = self.job(pipeline_parallel=3)
        for index in range(6):
            restored = self.as_worker(text, index, 6, "--restore-state", state)
            self.assertEqual(restored, self.as_worker(text, index, 6)[2:])

    def test_explain_tells_the_ranks_and_what_is_computed_for_all(self):
        text, place = (
            self.job(tensor_parallel=2),
            ("--workers", "6", "--worker-index", "3"),
        )
        printed = self.output("explain", text, *place)
        self.assertIn("data rank 1 of 3, tensor rank 1 of 2\n", printed)
        self.assertIn("loss_tokens computes 'targets'", printed)
        plan = json.loads(self.output("explain", text, *place, "--json"))
        self.assertEqual(plan["sharding"]["ranks"]["data"], {"rank": 1, "size": 3})

    def test_cut_labels_get_a_warning(self):
        text = self.job(context_parallel=2, loss_tokens="labels")
        text = text.replace("next_token_targets", "next_token_labels")
        self.assertIn("shift_labels", self.output("explain", text, *first_of(2)))

    def test_mistakes(self):
        for strategy, words in (
            ({"tensor_parallel": 3}, ["multiple of 3 workers, got 4"]),
            ({"pipeline_parallel": 0}, ["pipeline_parallel must be at least 1"]),
            ({"rank_order": "tp-tp-dp"}, ["at most once"]),
            ({"rank_order": "dp", "tensor_parallel": 2}, ["leaves out tp"]),
            ({"context_parallel": 4}, ["'inputs'", "multiple of 8, such as 16"]),
            ({"context_parallel": 2, "context_fields": "x"}, ["context_parallel", "x"]),
            ({"cu_seqlens": "inputs"}, ["cu_seqlens", "inputs", "int32"]),
            ({"loss_tokens": "label"}, ["loss_tokens", "label"]),
            ({"loss_tokens": "segments", "ignore_index": 2**40}, ["cannot hold"]),
            ({"micro_batch_size": 0}, ["micro_batch_size"]),
        ):
            self.assert_refused(self.job(**strategy), *words, flags=first_of(4))

    def test_what_context_ranks_cannot_cut(self):
        lists = {"range": 9}, {"map": "arange"}
        two = source(a=([[1] * 4], "int32"), b=([[1] * 8], "int32"))
        for stages, words in (
            ((*lists, {"padded_batch": 4}), ["'value' has rows of 3", "multiple of 4"]),
            ((*lists, {"ragged_batch": 4}), ["value", "ragged"]),
            ((two, {"batch": 1}), ["differ in length", "context_fields"]),
            (({"range": 9}, {"batch": 3}), ["context_split to none"]),
        ):
            text = text_of(*stages, context_parallel=2)
            self.assert_refused(text, *words, flags=first_of(2))


if __name__ == "__main__":
    unittest.main()
