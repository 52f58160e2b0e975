"""Packing, blends and batches by a budget, through the command."""

import collections
import json
import random
import struct
import unittest

from programs import CommandTest, mirrorfeed, pipeline


def write_corpus(prefix, documents):
    lengths = [len(tokens) for tokens in documents]
    offsets = [4 * sum(lengths[:i]) for i in range(len(lengths))]
    count = len(documents)
    prefix.with_suffix(".idx").write_bytes(
        b"MMIDIDX\0\0"
        + struct.pack("<QBQQ", 1, 4, count, count + 1)
        + struct.pack(
            f"<{count}i{2 * count + 1}q", *lengths, *offsets, *range(count + 1)
        )
    )
    tokens = [token for document in documents for token in document]
    prefix.with_suffix(".bin").write_bytes(struct.pack(f"<{len(tokens)}i", *tokens))


def numbered_documents(lengths, first=1):
    """No token comes twice."""
    tokens = iter(range(first, first + sum(lengths)))
    return [[next(tokens) for _ in range(length)] for length in lengths]


class TokensTest(CommandTest):
    def corpus(self, name, lengths, first=1):
        write_corpus(self.folder / name, numbered_documents(lengths, first))
        return {"token_documents": name}

    def summary(self, text, *flags):
        return json.loads(self.output("run", text, "--json", *flags))


class Pack(TokensTest):
    def test_what_is_dropped_is_counted(self):
        source = self.corpus("c", [3, 9, 2, 11, 0, 4])
        for options, kept, dropped in [
            ({}, 29, None),
            ({"drop_remainder": True}, 25, (4, 1)),
            ({"method": "best_fit", "overlong": "split"}, 29, None),
            ({"method": "best_fit", "overlong": "truncate"}, 19, (10, 2)),
            ({"method": "first_fit", "overlong": "drop"}, 9, (20, 2)),
        ]:
            text = pipeline(source, {"pack": {"length": 5} | options}, "batch: 2")
            with self.subTest(options):
                tokens = [t for t in self.values(text, "tokens") if t]
                self.assertEqual((len(tokens), len(set(tokens))), (kept, kept))
                skipped = self.summary(text)["skipped"]
                counted = skipped.get("tokens"), skipped.get("documents")
                self.assertEqual(counted, dropped or (None, None))
        self.assertIn("Dropped 20 tokens of 2 documents", self.output("run", text))

    def test_no_dropped_token_is_counted_twice_over_a_restore(self):
        source, state = self.corpus("c", [10] * 2000), self.folder / "state"
        for pack, total in [
            ({"length": 8, "method": "best_fit", "overlong": "truncate"}, 4000),
            ({"length": 3, "drop_remainder": True}, 2),
        ]:
            text = pipeline(source, {"pack": pack}, "batch: 4")
            for steps in (100, 333, len(self.dump(text)) - 1):
                runs = [
                    self.summary(text, f"--steps={steps}", "--save-state", state),
                    self.summary(text, "--restore-state", state),
                ]
                self.assertEqual(
                    sum(r["skipped"].get("tokens", 0) for r in runs), total
                )

    def test_scalars_are_repeated_and_each_field_has_its_padding(self):
        pack = {"pack": {"length": 4, "padding_value": {"tokens": 9, "index": -1}}}
        text = pipeline(self.corpus("c", [2, 0, 3]), "enumerate", pack, "batch: 2")
        self.assertEqual(self.values(text, "tokens"), [1, 2, 3, 4, 5, 9, 9, 9])
        self.assertEqual(self.values(text, "index"), [0, 0, 2, 2, 2, -1, -1, -1])

    def test_padding_has_no_loss(self):
        source = self.corpus("c", [4, 2, 3])
        for options in ({}, {"ignore_index": -1, "dtype": "int32"}):
            targets = {"map": {"fn": "next_token_targets"} | options}
            for stages in [
                ["pack: 20", targets, "batch: 2"],
                [targets, "pack: {length: 20, padding_value: 7}", "batch: 2"],
                [
                    targets,
                    "map: {fn: cast, dtype: int16, field: targets}",
                    "padded_batch: 4",
                ],
                [
                    targets,
                    "bucket_by_length: "
                    "{field: inputs, boundaries: 9, batch_sizes: [3, 3]}",
                ],
            ]:
                text = pipeline(source, *stages) + "strategy: {loss_tokens: targets}"
                with self.subTest(text):
                    self.assertEqual(self.dump(text)[0]["global_loss_tokens"], 6)
                    real = [t for t in self.values(text, "targets") if t >= 0]
                    self.assertEqual(real, [2, 3, 4, 6, 8, 9])
        self.assert_refused(
            text, "ignore_index -1", flags=["--set=strategy.ignore_index=0"]
        )
        text = pipeline(source, "padded_batch: 3", targets)
        self.assert_refused(text, "cannot tell the padding of stage 2")

    def test_packed_rows_can_be_shuffled(self):
        source = self.corpus("c", [random.Random(i).randint(0, 30) for i in range(99)])
        shuffle = "global_shuffle: {seed: 1}"
        for first, method, second in [
            ([shuffle], "concatenate", shuffle),
            ([], "concatenate", "block_shuffle: {seed: 1}"),
            ([], "best_fit", shuffle),
        ]:
            stages = [source, *first, {"pack": {"length": 32, "method": method}}]
            rows = [
                self.values(
                    pipeline(*stages, *more, "batch: 8"), "tokens", "--epochs=2"
                )
                for more in ([], [second])
            ]
            self.assertNotEqual(*rows)
            self.assertCountEqual(*(zip(*[iter(r)] * 32, strict=True) for r in rows))
        # Its number of rows would differ from epoch to epoch.
        fit = "pack: {length: 32, method: best_fit}"
        self.assert_refused(pipeline(source, shuffle, fit, shuffle), "random access")

    def test_indexed_lengths_spare_a_worker_the_rows_of_others(self):
        stages = ["global_shuffle: {seed: 1}", "repeat", "pack: 8", "batch: 4"]
        worker = ["--workers=4", "--worker-index=1", "--json"]

        def shared_work(*more):
            text = pipeline(self.corpus("c", [5] * 9), *more, *stages)
            plan = json.loads(self.output("explain", text, *worker))
            return plan["sharding"]["shared_work"]

        self.assertEqual(shared_work("enumerate", "rename: {tokens: ids}"), [])
        self.assertIn("their lengths", shared_work("map: {fn: add, value: 1}")[0])

    def test_lists_of_unequal_length(self):
        first, second = self.corpus("a", [2, 3, 1]), self.corpus("b", [2, 4, 1])
        renamed = [second, {"rename": {"tokens": "mask"}}]
        both = {"zip": {"pipelines": [[first], renamed]}}
        text = pipeline(both, "pack: 3", "batch: 1")
        self.assert_refused(
            text, "a.bin, document 1", "'tokens' has 3 and 'mask' has 4"
        )
        text = pipeline(both, "pack: 3", "ignore_errors", "batch: 1")
        self.assertEqual(self.values(text, "tokens"), [1, 2, 6])

    def test_mistakes(self):
        source = self.corpus("c", [3, 9])
        for stages, words in [
            (["pack: 0"], "length must be"),
            (
                ["pack: {length: 4, method: first_fit}"],
                "c.bin, document 1 has 9 tokens",
            ),
            (["pack: {length: 4, overlong: drop}"], "overlong is for"),
            (["pack: {length: 4, method: best_fit, drop_remainder: true}"], "is for"),
            (["pack: {length: 4, method: bestfit}"], "best_fit"),
            (["pack: 4", "pack: 4"], "rename"),
            (["enumerate", "select: index", "pack: 4"], "a field that is a list"),
            (
                ["repeat", "pack: {length: 2, method: first_fit, overlong: drop}"],
                "empty or dropped",
            ),
        ]:
            with self.subTest(stages):
                self.assert_refused(pipeline(source, *stages, "batch: 1"), words)


class Blend(TokensTest):
    @staticmethod
    def blend(*sizes, **options):
        ranges = [
            {"start": 1000 * i, "stop": 1000 * i + n} for i, n in enumerate(sizes)
        ]
        return {"blend": {"pipelines": [[{"range": r}] for r in ranges]} | options}

    def test_a_schedule(self):
        schedule = [{"after": 40, "weights": [0, 1]}, {"after": 60, "weights": [1, 1]}]
        blend = self.blend(999, 999, weights=[3, 1], schedule=schedule)
        steps = self.dump(pipeline(blend, "batch: 20"), "--steps=4")
        seconds = [
            sum(value >= 1000 for value in step["replicas"][0]["value"]["data"])
            for step in steps
        ]
        self.assertEqual(seconds, [5, 5, 20, 10])

    def test_a_source_that_runs_out(self):
        def values(**options):
            blend = self.blend(2, 4, **options)
            return self.values(pipeline(blend, "take: 8", "batch: 1"), "value")

        for stages in (["batch: 1"], ["ignore_errors", "batch: 1"], ["skip: 999999"]):
            text = pipeline(self.blend(2, 4), *stages, "batch: 1")
            self.assert_refused(text, "pipeline 1", "Range", "run out after 2")
        self.assertEqual(
            values(on_exhausted="continue"), [0, 1000, 1, 1001, 1002, 1003]
        )
        self.assertEqual(values(on_exhausted="repeat")[4:], [0, 1002, 1, 1003])
        later = {"weights": [1, 0], "schedule": [{"after": 5, "weights": [1, 1]}]}
        self.assert_refused(pipeline(self.blend(2, 4, **later)), "run out after 2")
        self.assertEqual(len(values(on_exhausted="continue", **later)), 6)
        self.assert_refused(
            pipeline(self.blend(2, 0, on_exhausted="repeat")), "is empty"
        )
        # Sources that end together end the epoch.
        self.assertEqual(len(values(weights=[1, 2])), 6)

    def test_a_far_step_is_found_at_once(self):
        inputs = [[{"range": 10**15}], [{"range": {"start": -(10**15), "stop": 0}}]]
        text = pipeline({"blend": {"pipelines": inputs, "weights": [3, 1]}}, "batch: 4")
        values = self.values(text, "value", "--step", str(10**13))
        wanted = [3 * 10**13 + i for i in range(3)] + [10**13 - 10**15]
        self.assertCountEqual(values, wanted)

    def test_what_is_taken_is_what_was_delivered(self):
        sources = [
            [self.corpus(f"c{i}", [7, 3, 5] * 30, 1000 * i + 1)] for i in range(3)
        ]
        blend = {"blend": {"pipelines": sources, "weights": [5, 2, 1]}}
        for last in ["padded_batch: 3", "dynamic_batch: 20"]:
            for steps in ("--steps=1", "--steps=23"):
                text = pipeline(blend, "enumerate", last, "prefetch: 8")
                tokens = self.values(text, "tokens", steps)
                firsts = [t for t in tokens if t % 1000 % 15 in (1, 8, 11)]
                counts = collections.Counter(token // 1000 for token in firsts)
                taken = self.summary(text, steps)["taken"]
                self.assertEqual(taken, [counts[i] for i in range(3)])

    def test_what_is_read_ahead_is_not_taken(self):
        self.put("a.jsonl", (json.dumps({"tokens": [1] * 10}) + "\n") * 999)
        blend = {"blend": {"pipelines": [[{"jsonl": "a.jsonl"}]] * 2}}
        for stages in [
            ["dynamic_batch: 40"],
            ["pack: 10", "batch: 4", "ignore_errors"],
            ["pack: 10", "ignore_errors", "batch: 4"],
        ]:
            summary = self.summary(pipeline(blend, *stages), "--steps=3", "--threads=8")
            self.assertEqual(summary["taken"], [6, 6])

    def test_mistakes(self):
        for options, words in [
            ({"weights": [1]}, "2 pipelines, but 1 weights"),
            ({"weights": [0, 0]}, "not all 0"),
            ({"schedule": [{"after": 5, "weights": [1, -1]}]}, "after 5, the weights"),
            ({"schedule": [{"after": 0, "weights": [1, 1]}]}, "must be positive"),
            ({"schedule": {"after": 5}}, "a list of {after"),
        ]:
            with self.subTest(options):
                self.assert_refused(pipeline(self.blend(9, 9, **options)), words)


class DynamicBatch(TokensTest):
    def test_seconds(self):
        durations = {"values": [1.5, 0.25, 0.25, 2, 1, 0.5], "dtype": "float32"}
        by_field = pipeline(
            {"from_tensor_slices": {"duration": durations}},
            "dynamic_batch: {max_seconds: 2, field: duration}",
        )
        by_samples = pipeline(
            self.corpus("c", [6, 1, 1, 8, 4, 2]),
            "enumerate",
            "dynamic_batch: {max_seconds: 2, sample_rate: 4}",
        )
        for text, field in [(by_field, "duration"), (by_samples, "index")]:
            sizes = [step["replicas"][0][field]["shape"] for step in self.dump(text)]
            self.assertEqual(sizes, [[3], [1], [2]])

    def test_mistakes(self):
        source = self.corpus("c", [3, 9])
        for options, words in [
            ({"max_tokens": 8}, "c.bin, document 1 alone is over the budget"),
            ({"max_tokens": 0}, "must be positive"),
            ({"max_seconds": 8}, "needs a sample_rate"),
            ({"field": "tokens"}, "either max_tokens or max_seconds"),
        ]:
            with self.subTest(options):
                self.assert_refused(pipeline(source, {"dynamic_batch": options}), words)
        negative = pipeline(
            "range: {start: -1, stop: 1}",
            "dynamic_batch: {max_tokens: 9, field: value}",
        )
        self.assert_refused(negative, "'value' is negative")


class DumpOfOneStep(TokensTest):
    def test_it_is_that_step_of_the_whole_run(self):
        source = self.corpus("c", [4, 9, 1, 6] * 9)
        text = pipeline(source, "global_shuffle: {seed: 1}", "pack: 5", "batch: 4")
        steps = self.dump(text, "--epochs=3")
        self.assertEqual(self.dump(text, "--step=7"), steps[7:8])
        self.assertEqual(self.dump(text, "--step=2", "--in-epoch=2"), steps[20:21])
        state = self.folder / "state"
        self.assertEqual(
            self.dump(text, "--step=1", "--steps=3", "--save-state", state), steps[1:4]
        )
        self.assertEqual(
            self.dump(text, "--step=6", "--restore-state", state), [steps[6]]
        )
        later = ["--step=2", "--in-epoch=2", "--restore-state", state]
        self.assertEqual(self.dump(text, *later), steps[20:21])
        restoring = ["--step=2", "--restore-state", state]
        self.assert_refused(text, "the state is at step 4", flags=restoring)
        self.assert_refused(text, "there is no step 9", flags=["--step=9"])

    def test_earlier_steps_are_not_read(self):
        stages = ["range: 99", "map: {fn: assert_greater, value: 89}", "batch: 10"]
        self.assertEqual(self.values(pipeline(*stages), "value", "--step=9")[0], 90)

    def test_the_sources_of_its_rows(self):
        source = self.corpus("c", [4, 3, 1])
        flags = ["--step=0", "--sources", "--replicas=2"]
        place = f"{self.folder}/c.bin, document "
        rows = [
            [f"{place}0, tokens 0 to 4; {place}1, tokens 0 to 1"],
            [f"{place}1, tokens 1 to 3; {place}2, tokens 0 to 1"],
        ]
        for more in ([], ["map: {fn: add, value: 1}"]):
            text = pipeline(source, *more, "pack: 5", "batch: 2")
            self.assertEqual(self.dump(text, *flags)[0]["sources"], rows)
        sources = self.dump(pipeline(source, "padded_batch: 3"), *flags)[0]["sources"]
        self.assertEqual(sources, [[place + "0", place + "1"], [place + "2"]])

    def test_inspect_explains_a_state(self):
        state = self.folder / "state"
        text = pipeline(Blend.blend(99, 99, weights=[3, 1]), "batch: 8")
        self.dump(text, "--steps=5", "--save-state", state)
        said = mirrorfeed("inspect", state).stdout
        for words in ["step 5 of epoch 0", "30, 10", "stage 2: Batch(8)", "[3, 1]"]:
            self.assertIn(words, said)
        info = json.loads(mirrorfeed("inspect", state, "--json").stdout)
        self.assertEqual((info["step"], info["taken"]), (5, [30, 10]))
        state.write_bytes(state.read_bytes()[:-1])
        self.assert_fails(mirrorfeed("inspect", state), 1, "state", "cut short")


if __name__ == "__main__":
    unittest.main()
