"""Restoring a state with another batch size, or other weights."""

import collections
import json
import random
import unittest

from programs import FIXTURES, pipeline
from tokens_test import TokensTest

SOURCE_SIZE = 100_000


def blend(sources, weights, **options):
    return {"blend": {"pipelines": sources, "weights": weights} | options}


def ranges(count):
    starts = range(0, count * SOURCE_SIZE, SOURCE_SIZE)
    return [[{"range": {"start": s, "stop": s + SOURCE_SIZE}}] for s in starts]


class ChangedRuns(TokensTest):
    def setUp(self):
        super().setUp()
        self.state = self.folder / "state"

    def go_on(self, text, field, steps, *flags, workers=1):
        """Each worker restores the state that one saved before. Gives the values."""
        saved = self.state.read_bytes() if self.state.exists() else None
        runs = []
        for index in range(workers):
            own = [f"--workers={workers}", f"--worker-index={index}", *flags]
            if saved:
                (self.folder / "copy").write_bytes(saved)
                own += ["--restore-state", self.folder / "copy"]
            own += [f"--steps={steps}", "--epochs=999", "--save-state", self.state]
            runs.append(self.dump(text, *own))
        steps = zip(*runs, strict=True)
        shares = (r for step in steps for line in step for r in line["replicas"])
        return [value for share in shares for value in share[field]["data"]]

    def test_any_pipeline_goes_on_from_its_next_row(self):
        dice = random.Random(1)
        for stages in [
            ["range: 70", "shuffle: {buffer_size: 9, seed: 1}"],
            ["range: 70", "global_shuffle: {seed: 1}", "repeat"],
            ["range: 99", "filter: {fn: mod_equal, divisor: 3, remainder: 1}"],
        ]:
            for batch in ["batch", "padded_batch", "ragged_batch"]:
                self.state.unlink(missing_ok=True)
                values = []
                for _ in range(5):
                    later = ["map: {fn: add, value: 0}", "prefetch: 4"]
                    text = pipeline(*stages, {batch: dice.randint(1, 9)}, *later)
                    workers = dice.randint(1, 3)
                    values += self.go_on(
                        text, "value", dice.randint(0, 11), workers=workers
                    )
                flags = ["--epochs=999", f"--steps={len(values)}"]
                unbroken = self.values(pipeline(*stages, "batch: 1"), "value", *flags)
                self.assertEqual(values, unbroken)

    def test_a_block_shuffle_keeps_its_first_order(self):
        def text(size):
            return pipeline("range: 5000", "block_shuffle: {seed: 1}", {"batch": size})

        unbroken = self.values(text(100), "value")
        values = []
        for size, steps in [(100, 7), (30, 10), (30, 10), (740, 5)]:
            values += self.go_on(text(size), "value", steps)
        self.assertEqual(values, unbroken)

    def test_short_batches_are_dropped_by_the_size_of_their_time(self):
        def text(size):
            return (
                pipeline("range: 50", {"batch": size}) + "strategy: {remainder: drop}"
            )

        values = self.go_on(text(2), "value", 9) + self.go_on(text(10), "value", 4)
        self.assertEqual(values, [*range(48), *range(10)])

    def test_no_token_is_lost_or_repeated_as_the_weights_change(self):
        dice = random.Random(2)
        lengths = [dice.randint(1, 12) for _ in range(900)]
        documents = [
            [self.corpus(f"c{i}", lengths, i * SOURCE_SIZE + 1)] for i in range(3)
        ]
        packed = [[*source, {"pack": 8}] for source in documents]
        fit = "pack: {length: 16, method: best_fit, bins: 3}"
        shuffle = "shuffle: {buffer_size: 20, seed: 1}"
        for sources, stages in [
            (packed, []),
            (packed, [shuffle]),
            (documents, ["pack: 8"]),
            (documents, [fit, shuffle]),
        ]:
            self.state.unlink(missing_ok=True)
            tokens = []
            for _ in range(8):
                weights = [dice.randint(1, 9) for _ in sources]
                batch = {"batch": dice.randint(1, 6)}
                text = pipeline(blend(sources, weights), *stages, batch)
                workers = dice.randint(1, 3)
                tokens += self.go_on(
                    text, "tokens", dice.randint(1, 9), workers=workers
                )
            rest = blend(sources, weights, on_exhausted="continue")
            flags = ["--restore-state", self.state]
            tokens += self.values(
                pipeline(rest, *stages, "batch: 64"), "tokens", *flags
            )
            all_tokens = [
                i * SOURCE_SIZE + 1 + n for i in range(3) for n in range(sum(lengths))
            ]
            self.assertEqual(sorted(filter(None, tokens)), all_tokens)

    def test_a_change_is_the_same_however_far_the_feed_had_read_ahead(self):
        sources = [[self.corpus(f"c{i}", [3, 8, 5] * 99, 9999 * i)] for i in range(2)]
        for stages in [
            ["pack: 7"],
            ["pack: {length: 9, method: first_fit, bins: 2}"],
            [
                "map: {fn: add, value: 1}",
                "pack: 7",
                "shuffle: {buffer_size: 5, seed: 1}",
            ],
        ]:
            for steps in (4, 13):
                tails = []
                for slot in (1, 3, 64):
                    self.state.unlink(missing_ok=True)
                    first = pipeline(blend(sources, [5, 1]), *stages, "batch: 2")
                    setting = ["--set", f"options.steps_per_slot={slot}"]
                    self.go_on(first, "tokens", steps, *setting)
                    second = pipeline(blend(sources, [1, 5]), *stages, "batch: 3")
                    tails.append(self.go_on(second, "tokens", 9))
                self.assertEqual(tails, [tails[0]] * 3)

    def test_a_change_equals_a_schedule_that_was_given_ahead(self):
        sources = ranges(3)
        values = self.go_on(pipeline(blend(sources, [5, 2, 1]), "batch: 3"), "value", 7)
        changed = pipeline(blend(sources, [1, 0, 2]), "batch: 5")
        values += self.go_on(changed, "value", 4) + self.go_on(changed, "value", 2)
        ahead = pipeline(
            blend(sources, [5, 2, 1], schedule=[{"after": 21, "weights": [1, 0, 2]}]),
            {"batch": {"batch_size": 3, "schedule": [{"after": 7, "batch_size": 5}]}},
        )
        self.assertEqual(values, self.values(ahead, "value", "--steps=13"))
        counts = collections.Counter(value // SOURCE_SIZE for value in values)
        taken = self.summary(changed, "--steps=0", "--restore-state", self.state)[
            "taken"
        ]
        self.assertEqual(taken, [counts[i] for i in range(3)])

    def test_a_schedule_of_sizes_counts_over_epochs_and_restores(self):
        schedule = [{"after": 3, "batch_size": 3}, {"after": 6, "batch_size": 9}]
        text = pipeline("range: 9", {"batch": {"batch_size": 2, "schedule": schedule}})
        steps = self.dump(text, "--epochs=3")
        sizes = [step["replicas"][0]["value"]["shape"][0] for step in steps]
        self.assertEqual(sizes, [2, 2, 2, 3, 3, 3, 3, 9])
        self.assertEqual(self.dump(text, "--step=0", "--in-epoch=2"), steps[-1:])
        self.dump(
            pipeline("range: 9", "batch: 2"), "--steps=2", "--save-state", self.state
        )
        restored = self.dump(text, "--epochs=3", "--restore-state", self.state)
        self.assertEqual(restored, steps[2:])

    def test_a_budget_of_tokens_may_change(self):
        source = self.corpus("c", [3, 8, 5, 1] * 30)
        tokens = []
        for budget, workers in [(9, 1), (40, 3), (17, 2)]:
            text = pipeline(source, {"dynamic_batch": budget})
            tokens += self.go_on(text, "tokens", 5, workers=workers)
        self.assertEqual(sorted(tokens), list(range(1, len(tokens) + 1)))
        self.assertGreater(len(tokens), 250)

    def test_a_state_of_the_last_release_may_change_its_batch_size(self):
        states = FIXTURES / "states"
        case = json.loads((states / "cases.json").read_text("utf-8"))["order"]
        flags = ["--epochs=3", "--restore-state", states / "format-1/order.state"]
        changed = case["file"].replace("batch: 4]", "batch: 7]")
        self.assertNotEqual(changed, case["file"])
        self.assertEqual(
            self.values(changed, "value", *flags),
            self.values(case["file"], "value", *flags),
        )

    def test_what_may_not_change(self):
        def refused(before, after, *words, flags=()):
            self.dump(before, "--steps=2", "--save-state", self.state, *flags)
            flags = [*flags, "--restore-state", self.state]
            self.assert_refused(after, *words, flags=flags)

        for later in [
            "shuffle: {buffer_size: 3, seed: 1}",
            "cache",
            "batch: 2",
            "unbatch",
        ]:
            texts = [
                pipeline("range: 96", {"batch": n}, later, "batch: 1") for n in (2, 4)
            ]
            refused(*texts, "Batch(4) here, but Batch(2)", "only the last batch stage")
        texts = [
            pipeline("tfrecord: data/train-*.tfrecord", {"batch": n}) for n in (2, 4)
        ]
        by_file = [
            "--workers=2",
            "--worker-index=0",
            "--set",
            "strategy.auto_shard=FILE",
        ]
        refused(*texts, "only under DATA", flags=by_file)
        two, three = (pipeline(blend(ranges(n), [1] * n), "batch: 2") for n in (2, 3))
        refused(two, three, "another feed")
        source = self.corpus("c", [5] * 9)
        refused(*(pipeline(source, {"pack": n}, "batch: 2") for n in (4, 8)), "Pack(8")


if __name__ == "__main__":
    unittest.main()
