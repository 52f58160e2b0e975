"""The source megatron, against its rules with NumPy's own generator and sums."""

import random
import unittest

import numpy as np

from corpora import PARTS, megatron_fields, random_documents, write_corpus
from numpy_pipelines import ArrayTest, text_of

BATCH = {"batch": 100}


class Megatron(ArrayTest):
    def source(self, corpora, weights, **arguments):
        for i, documents in enumerate(corpora):
            write_corpus(self.folder / f"c{i}", documents, ["uint16", "int32"][i % 2])
        path = [f"c{i}" for i in range(len(corpora))]
        if weights:
            path = [each for pair in zip(weights, path, strict=True) for each in pair]
        return {"megatron": {"data_path": path, **arguments}}

    def assert_follows_the_rules(self, corpora, weights, **arguments):
        got = self.joined(self.source(corpora, weights, **arguments), BATCH)
        expected = megatron_fields(corpora, weights, **arguments)
        self.assertEqual(list(got), list(expected))
        for name, values in expected.items():
            self.assert_same(got[name], values.astype("int32"))

    def test_random_settings(self):
        for seed in range(60):
            draw = random.Random(seed)
            count = draw.choice([1, 1, 2, 3, 9, 20])
            corpora = [
                random_documents([seed, i], draw.randint(40, 300)) for i in range(count)
            ]
            weights = [draw.choice([1, 1, 3, 0.1, draw.random()]) for _ in corpora]
            with self.subTest(seed):
                self.assert_follows_the_rules(
                    corpora,
                    weights if count > 1 or seed % 2 else None,
                    length=draw.choice([1, 3, 8, 33]),
                    samples=draw.randint(1, 1500),
                    seed=draw.choice([0, 2**32 - 1, draw.getrandbits(32)]),
                    split=draw.choice([[60, 25, 15], [1, 1, 2]]),
                    part=draw.choice(PARTS),
                )

    def test_next_token_targets_masks_what_follows_a_documents_end(self):
        # Within a document each token is one more than the last, and 100 ends it.
        corpus = [list(range(100 - i % 9, 101)) for i in range(50)]
        source = self.source([corpus], None, length=8, samples=60, seed=1)
        plain = self.joined(source, BATCH)
        expected = np.where(plain["inputs"] == 100, -100, plain["targets"].astype(int))
        shift = {"fn": "next_token_targets", "end_of_text": 100}
        self.assert_same(
            self.joined(source, {"map": shift}, BATCH)["targets"], expected
        )
        expected[:, -1] = -100
        got = self.joined(source, {"map": "next_token_targets"}, BATCH)
        self.assert_same(got["targets"], expected)

    def test_each_count_of_samples_around_an_epochs_end(self):
        corpus = [[i, i + 1, i + 2] for i in range(14)]
        for samples in range(1, 24):
            self.assert_follows_the_rules(
                [corpus], None, length=4, samples=samples, seed=1
            )

    def test_ties_among_many_corpora(self):
        for count in (7, 8, 129, 300):
            corpora = [random_documents(i, 20) for i in range(count)]
            weights = [0.1 * (1 + i % 3) for i in range(count)]
            self.assert_follows_the_rules(
                corpora, weights, length=2, samples=6000, seed=1
            )

    def test_long_shuffles_and_samples(self):
        corpus = random_documents(1, 70_000, longest=3)
        self.assert_follows_the_rules([corpus], None, length=1, samples=999, seed=1)
        self.assert_follows_the_rules([corpus], None, length=40_000, samples=6, seed=1)

    def test_corpora_without_weights_go_by_their_sizes(self):
        corpora = [random_documents(i, 50 + 40 * i) for i in range(3)]
        self.assert_follows_the_rules(corpora, None, length=5, samples=200, seed=1)
        source = self.source(corpora, None, length=5, samples=9999, seed=1)
        self.assert_mistake([source], "one epoch", "weight")

    def test_random_access_workers_and_restores(self):
        corpora = [random_documents(i, 90) for i in range(3)]
        arguments = {"length": 4, "samples": 900, "seed": 1}
        source = self.source(corpora, [5, 2, 1], **arguments)
        inputs = megatron_fields(corpora, [5, 2, 1], **arguments)["inputs"]
        inputs = inputs.astype("int32")

        def read(*stages, flags=()):
            return self.joined(source, *stages, BATCH, flags=flags)["inputs"]

        shuffle = {"global_shuffle": {"seed": 1}}
        order = self.values(text_of({"range": 900}, shuffle), "value")
        self.assert_same(read(shuffle), inputs[order])
        self.assert_same(read({"select": ["inputs"]}), inputs)
        worker = ["--workers", "4", "--worker-index", "3"]
        self.assert_same(read(flags=worker), inputs[np.arange(900) % 100 >= 75])
        state = self.folder / "state"
        read(flags=["--steps", "6", "--save-state", state])
        flags = ["--restore-state", state]
        self.assert_same(read(flags=flags), inputs[600:])
        for change in [
            {"seed": 2},
            {"split": [9, 1]},
            {"length": 3},
            {"data_path": [1, "c0", 2, "c1", 5, "c2"]},
        ]:
            other = {"megatron": source["megatron"] | change}
            self.assert_refused(text_of(other, BATCH), "stage 1", flags=flags)

    def test_mistakes(self):
        write_corpus(self.folder / "c", [[1, 2], [3], []])
        good = {"data_path": "c", "length": 2, "samples": 3, "seed": 1}
        for change, *words in [
            ({"length": 0}, "length"),
            ({"samples": 0}, "samples"),
            ({"samples": 2**40}, "c.bin", "2^32"),
            ({"samples": 2**53, "length": 2**31 - 1}, "c.bin", "2^32"),
            ({"seed": -1}, "seed"),
            ({"seed": 2**32}, "seed"),
            ({"split": [1, -1, 1]}, "split"),
            ({"split": [1, 1, 1, 1]}, "split"),
            ({"split": [0, 0, 0]}, "no share"),
            ({"part": "test"}, "no share"),
            ({"part": "valid"}, "validation"),
            ({"split": [2, 1], "part": "validation"}, "c.bin", "no token"),
            ({"data_path": []}, "prefix"),
            ({"data_path": [1, "c", 2]}, "weight, prefix"),
            ({"data_path": [1, "c", "c", 2]}, "number"),
            ({"data_path": [1, "c", 0, "c"]}, "above 0"),
            ({"data_path": [-1, "c", -1, "c"]}, "above 0"),
            ({"data_path": [1, "c", "inf", "c"]}, "finite"),
        ]:
            with self.subTest(change):
                self.assert_mistake([{"megatron": good | change}], *words)
        missing = {"megatron": good | {"data_path": [1, "c", 1, "d"]}}
        self.assert_refused(text_of(missing), "d.idx")


if __name__ == "__main__":
    unittest.main()
