"""What the command says of a wrong pipeline file."""

import json
import unittest

from programs import CommandTest, mirrorfeed


def stage(text):
    return f"pipeline:\n  - range: 9\n  - {text}\n"


def array(text):
    return f"pipeline:\n  - from_tensor_slices:\n      x: {text}\n"


def setting(text):
    return f"pipeline: [range: 9, batch: 2]\n{text}\n"


def alias_bomb():
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 12)]
    return "\n".join(["a0: &a0 [1]", *levels])


# The file, the line of its mistake, and words of the message.
MISTAKES = [
    ("", 1, "the key 'pipeline'"),
    ("- range: 3", 1, "the key 'pipeline'"),
    ("strategy: {}", 1, "needs 'pipeline'"),
    ("\npipelines: []", 2, "did you mean 'pipeline'"),
    ("pipeline: []", 1, "a list of a source"),
    ("pipeline: [batch: 2]", 1, "starts with a source"),
    ("pipeline: [rnage: 2]", 1, "did you mean 'range'"),
    ("pipeline: [range: 2]\npipeline: [range: 3]", 2, "given twice"),
    ("pipeline: [range: 2]\n---\npipeline: [range: 3]", 2, "more follows"),
    ('{"pipeline": [{"range": 2}]},', 1, "more follows"),
    ("pipeline:\n\t- range: 2\n\t- batch: 2", 2, "has tabs"),
    ("pipeline: [range: 2", 1, "end of sequence"),
    ("pipeline: &p [*p]", 1, "its own anchor"),
    ("pipeline: " + "[" * 100 + "]" * 100, 1, "at most 64 deep"),
    (alias_bomb(), 7, "aliases expanded"),
    (stage("range: 2"), 3, "can only come first"),
    (stage("batch"), 3, "batch needs 'batch_size'"),
    (stage("batch: 1e-3"), 3, "whole number", "'1e-3'"),
    (stage("batch: 2.50"), 3, "whole number", "'2.50'"),
    (stage("batch: 0x"), 3, "whole number"),
    (stage("take: 0x-1"), 3, "whole number"),
    (stage("batch: 0o8"), 3, "whole number"),
    (stage("batch: 0x8000000000000000"), 3, "fits int64"),
    (stage("batch: {<<: 2}"), 3, "<<"),
    (stage('rename: {value: "x}\n---'), 4, "never closed"),
    (json.dumps({"pipeline": [{"text_lines": "\U0001f600"}]}), 1, "ensure_ascii"),
    (stage("batch: [2]"), 3, "whole number", "a list"),
    (stage("batch: 9223372036854775808"), 3, "fits int64"),
    (stage("batch: -1"), 3, "stage 2, Batch(-1)", "at least 1"),
    (stage("batch:\n    batch_size: 2"), 4, "indent it further"),
    (stage("batch: {batch_size: 2, drop_remainder: maybe}"), 3, "true or false"),
    (stage("unbatch: 2"), 3, "takes no arguments"),
    (stage("prefetch: lots"), 3, "auto or a whole number"),
    (stage("map: {value: 2}"), 3, "needs 'fn'"),
    (stage("map: {fn: normalize, mean: .nan, std: 1}"), 3, "must be finite"),
    ('{\n  // A note.\n  "pipeline": [{"range": 2}]}', 2, "use #"),
    (stage("batch:\u00a04"), 3, "no-break space"),
    (stage("map: add"), 3, "add needs 'value'"),
    (stage("map: {fn: add, vaule: 2}"), 3, "did you mean 'value'"),
    (stage("map: {fn: add, value: 2, feild: x}"), 3, "did you mean 'field'"),
    (stage("map: {fn: add, value: two}"), 3, "must be a number"),
    (stage("map:\n      fn: cast\n      dtype: int33"), 5, "did you mean 'int32'"),
    (array("a.npy"), 3, "such as {npy: PATH}"),
    (array("{nyp: a.npy}"), 3, "unknown kind of array 'nyp'"),
    (array("{dtype: int8}"), 3, "one of npy"),
    (array("{npy: a.npy, key: k}"), 3, "unknown key 'key'"),
    (array("{npz: a.npz}"), 3, "needs 'key'"),
    (array("{iota: [2, -3], dtype: int8}"), 3, "negative"),
    (array("{values: [[1, 2],\n         [3]], dtype: int8}"), 4, "a list of 2"),
    (array("{values: [1, [2]], dtype: int8}"), 3, "got a list"),
    (array("{values: [1, 128], dtype: int8}"), 3, "fits int8", "'128'"),
    (array("{values: [-1], dtype: uint32}"), 3, "fits uint32"),
    (array("{values: [1.5], dtype: int32}"), 3, "'1.5'"),
    (setting("strategy: {replicas: 0}"), 2, "at least 1"),
    (setting("strategy: {replica: 2}"), 2, "did you mean 'replicas'"),
    (setting("strategy: {remainder: pda}"), 2, "did you mean 'pad'"),
    (setting("options: {optimize: {noop: true}}"), 2, "noop_elimination"),
    (setting("options: {resident_budget: 4 gigs}"), 2, "such as 4GiB"),
]


class Mistakes(CommandTest):
    def test_each_names_its_line_and_cause(self):
        for text, line, *words in MISTAKES:
            with self.subTest(text[:200]):
                result = mirrorfeed("dump", self.write(text))
                self.assert_fails(result, 2, f"p.yaml:{line}:", *words)
                self.assertEqual(result.stdout, "")

    def test_a_quote_that_is_never_closed(self):
        for text, place in [
            (stage('rename:\n      value: "x\n  - take: 1'), "4:14"),
            (stage("rename:\n      value: 'x''y''\n  - take: \"1\""), "4:14"),
            (stage("rename: {value: \"x\\\"\\\\}\n  - take: '1'"), "3:21"),
            (stage('select: "x').replace("\n", "\r\n"), "3:13"),
            ('\ufeffpipeline: "x', "1:11"),
        ]:
            with self.subTest(text):
                result = mirrorfeed("dump", self.write(text))
                self.assert_fails(result, 2, f"p.yaml:{place}: this quote is never")

    def test_tabs_are_not_blamed_in_json(self):
        result = mirrorfeed("dump", self.write('{\n\t"a": 1,\n\t"a": 2\n}'))
        self.assert_fails(result, 2, "p.yaml:3:", "given twice")
        self.assertNotIn("tabs", result.stderr)

    def test_what_only_looks_like_a_mistake(self):
        text = stage("""rename: {value: it's "so} # '""")
        for encoding in "utf-8", "utf-16", "utf-16-be":
            steps = self.dump(text.encode(encoding))
            self.assertEqual(list(steps[0]["replicas"][0]), ["it's \"so"])
        self.assertTrue(
            self.dump(array("{iota: [2], dtype: int8}").replace("x:", "'<<':"))
        )

    def test_whole_numbers_have_several_spellings(self):
        for values, dtype, want in [
            ("0x1f, 0o10, 010, -4.0, 100.00", "int64", [31, 8, 10, -4, 100]),
            (
                "9007199254740993.0, 0xffffffffffffffff",
                "uint64",
                [2**53 + 1, 2**64 - 1],
            ),
            ("0x10, 0o10", "float32", [16, 8]),
        ]:
            steps = self.dump(array(f"{{values: [{values}], dtype: {dtype}}}"))
            self.assertEqual(
                [step["replicas"][0]["x"]["data"][0] for step in steps], want
            )

    def test_a_file_past_the_limit(self):
        self.assert_fails(mirrorfeed("dump", "/dev/zero"), 2, "at most 1.0 MiB")

    def test_data_in_place_of_the_file(self):
        for name in "states.npy", "rows-none.parquet", "intact.tfrecord":
            result = mirrorfeed("run", self.folder / "data" / name)
            self.assert_fails(result, 2, name, "not a pipeline file", "inspect")

    def test_bad_data_is_no_mistake_in_the_file(self):
        for name in ("absent.npy", "truncated.npy"):
            result = mirrorfeed("run", self.write(array(f"{{npy: data/{name}}}")))
            self.assert_fails(result, 1, "p.yaml:3:", name)

    def test_too_little_memory(self):
        text = array("{iota: [1000000000, 1000000], dtype: int64}")
        result = mirrorfeed("run", self.write(text))
        self.assert_fails(result, 1, "p.yaml:3:", "cannot allocate 7.1 PiB")


if __name__ == "__main__":
    unittest.main()
