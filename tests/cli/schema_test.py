"""A validator with `mirrorfeed schema` agrees with the loader."""

import json
import os
import sys
import unittest

from manual import PAGES, blocks
from programs import ROOT, CommandTest, mirrorfeed

SYSTEM_PYTHON = "/usr/bin/python3"

try:
    import jsonschema
    import yaml
except ImportError as missing:
    # Debian's packages are for its own interpreter, which need not be this one.
    if sys.executable != SYSTEM_PYTHON and os.path.exists(SYSTEM_PYTHON):
        os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, "-B", *sys.argv])
    print(f"skipped: {missing}; install python3-jsonschema and python3-yaml")
    sys.exit(77)

GOOD_STAGES = [
    "repeat",
    "repeat: null",
    "take: 0x10",
    "take: 4.0",
    "prefetch: auto",
    "shard: hint",
    "map: identity",
    "shuffle: {buffer_size: 4, seed: null}",
    "flat_map: [range: $value]",
    "padded_batch: {batch_size: 2, padding_value: {value: 1}}",
]
BAD_STAGES = [
    "map: {fn: rand_augment, interpolation: bicubic}",
    "batch",
    "bach: 2",
    "range: 2",
    "batch: many",
    "batch: 1.5",
    "batch: {drop_remainder: true}",
    "batch: {batch_size: 2, drop: true}",
    "{batch: 2, take: 1}",
    "unbatch: 2",
    "shard: 2",
    "prefetch: -5",
    "rename: [a]",
    "map: add",
    "map: {value: 2}",
    "map: {fn: add}",
    "map: {fn: ad, value: 2}",
    "map: {fn: add, value: 2, depth: 3}",
    "map: {fn: cast, dtype: int33}",
    "map: {fn: center_crop, size: [1, 2, 3]}",
    "map: {fn: parse_example, features: {id: {shape: [1]}}}",
    "filter: {fn: less, value: 2, deterministic: true}",
    "flat_map: [batch: 2]",
    "concatenate: [from_tensor_slices: {value: {npz: a.npz}}]",
    "concatenate: [from_tensor_slices: {value: {npy: a.npy, key: k}}]",
]
BAD_SETTINGS = [
    "stratgy: {}",
    "strategy: {replicas: 0}",
    "strategy: {remainder: pda}",
    "strategy: {per_replica: [transpose]}",
    "options: 4",
    "options: {optimize: {noop: true}}",
]


def with_stage(text):
    return f"pipeline:\n  - range: 9\n  - {text}\n"


class Schema(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.schema = json.loads(mirrorfeed("schema").stdout)
        cls.validator = jsonschema.Draft7Validator(cls.schema)

    def test_it_is_a_schema(self):
        self.assertIs(
            jsonschema.validators.validator_for(self.schema), type(self.validator)
        )
        self.validator.check_schema(self.schema)

    def test_the_examples_and_the_manual_fit(self):
        texts = [file.read_text("utf-8") for file in ROOT.glob("examples/**/*.yaml")]
        texts += [block for page in PAGES for block in blocks(page, "yaml")]
        self.assertGreater(len(texts), 10)
        for text in texts:
            with self.subTest(text):
                self.validator.validate(yaml.safe_load(text))

    def test_the_conformance_cases_that_work_fit(self):
        cases = [
            json.loads(line)
            for file in ROOT.glob("tests/conformance/cases/*.jsonl")
            for line in file.read_bytes().splitlines()
        ]
        working = [case for case in cases if case["compare"] != "error"]
        self.assertGreater(len(working), 100)
        for case in working:
            with self.subTest(case["name"]):
                self.validator.validate(case["config"])

    def test_both_take_the_short_forms(self):
        for text in map(with_stage, GOOD_STAGES):
            with self.subTest(text):
                self.validator.validate(yaml.safe_load(text))
                self.assertTrue(self.output("explain", text))

    def test_both_pass_over_the_name_of_the_schema(self):
        file = {"$schema": "mirrorfeed.schema.json", "pipeline": [{"range": 2}]}
        self.validator.validate(file)
        self.assertEqual(len(self.dump(json.dumps(file))), 2)

    def test_both_refuse_mistakes(self):
        texts = ["{}", "pipeline: []", *map(with_stage, BAD_STAGES)]
        texts += [with_stage("batch: 2") + setting for setting in BAD_SETTINGS]
        for text in texts:
            with self.subTest(text):
                self.assertFalse(self.validator.is_valid(yaml.safe_load(text)))
                self.assert_fails(mirrorfeed("explain", self.write(text)), 2, "p.yaml:")

    def test_a_programs_own_function_fits(self):
        for stage in ("map: halve", "map: {fn: halve, field: value}"):
            self.validator.validate(yaml.safe_load(with_stage(stage)))


if __name__ == "__main__":
    unittest.main()
