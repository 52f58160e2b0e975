"""Data and pipeline files as people and their programs write them."""

import io
import os
import struct
import tarfile
import unittest

import numpy as np
import yaml
from PIL import Image

from programs import CommandTest, pipeline


def npy(values):
    file = io.BytesIO()
    np.save(file, values)
    return file.getvalue()


def message(number, *contents):
    """Short protobuf fields with that number."""
    return b"".join(bytes([number << 3 | 2, len(each)]) + each for each in contents)


def int64_feature(*values):
    return message(3, message(1, bytes(values)))


def entry(key, value):
    return message(1, message(1, key) + message(2, value))


class OrdinaryInput(CommandTest):
    def samples(self, extension, *contents):
        """A source with those as its field x."""
        with tarfile.open(self.folder / "a.tar", "w") as archive:
            for number, content in enumerate(contents):
                member = tarfile.TarInfo(f"{number}.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        return f"webdataset: {{files: a.tar, fields: {{x: {extension}}}}}"

    def test_parse_number(self):
        def text(dtype, *contents):
            call = f"map: {{fn: parse_number, field: x, dtype: {dtype}}}"
            return pipeline(self.samples("cls", *contents), "batch: 9", call)

        whole = text(
            "int64", b"3", b" -12\r\n", b"+7", b"\xef\xbb\xbf007", b"9007199254740993"
        )
        self.assertEqual(self.values(whole, "x"), [3, -12, 7, 7, 2**53 + 1])
        self.assertEqual(
            self.values(text("float32", b"1.5e2", b"-.5", b"1e-60"), "x"),
            [150, -0.5, 0],
        )
        for dtype, content, words in [
            ("int64", b"", "'' is not a number"),
            ("int64", b"1.5", "'1.5' is not a number of int64"),
            ("int64", b"1 2", "not a number"),
            ("float32", b"1,5", "not a number"),
            ("uint8", b"256", "'256' does not fit uint8"),
            ("uint8", b"-1", "'-1'"),
            ("float16", b"1e5", "does not fit float16"),
        ]:
            self.assert_refused(text(dtype, b"1", content), "a.tar", words)

    def test_decode_npy(self):
        def text(shape, *contents):
            call = f"map: {{fn: decode_npy, field: x, dtype: int16, shape: {shape}}}"
            return pipeline(self.samples("npy", *contents), call)

        values = np.arange(6, dtype=np.int16).reshape(2, 3)
        forms = [npy(values), npy(np.asfortranarray(values)), npy(values.astype(">i2"))]
        self.assertEqual(self.values(text([2, 3], *forms), "x"), list(range(6)) * 3)
        steps = self.dump(text([-1, 3], npy(values), npy(values[:0]), npy(values[:1])))
        shapes = [step["replicas"][0]["x"]["shape"] for step in steps]
        self.assertEqual(shapes, [[2, 3], [0, 3], [1, 3]])
        for content, words in [
            (npy(values.T), "int16[3, 2], not int16[2, 3]"),
            (npy(values.astype(np.float16)), "float16"),
            (npy(values)[:-1], "cut short"),
            (b"text", "not a .npy file"),
        ]:
            self.assert_refused(text([2, 3], content), "a.tar", words)

    def test_sequence_examples(self):
        steps = message(
            1, int64_feature(1, 2), int64_feature(3, 4), int64_feature(5, 6)
        )
        context = message(1, entry(b"id", int64_feature(9)))
        source = self.samples("pb", context + message(2, entry(b"pairs", steps)))

        def text(shape):
            features = f"{{id: int64, pairs: {{dtype: int64, shape: {shape}}}}}"
            return pipeline(
                source, f"map: {{fn: parse_example, field: x, features: {features}}}"
            )

        for shape in ([-1, 2], [3, 2]):
            self.assertEqual(self.values(text(shape), "pairs"), [1, 2, 3, 4, 5, 6])
        self.assertEqual(self.values(text([-1, 2]), "id"), [9])
        self.assert_refused(text([-1]), "step 0 of feature 'pairs' has 2 values")
        self.assert_refused(text([2, 2]), "3 steps")

    def test_arrays_of_strings(self):
        words = np.array([["", "ab"], ["ü😀", "c d"]])
        utf8 = r"\303\274\360\237\230\200"  # As `dump` escapes it.
        text = pipeline("from_tensor_slices: {x: {npy: x.npy}}")
        for form in (
            words,
            np.asfortranarray(words),
            words.astype(">U5"),
            np.char.encode(words),
        ):
            self.put("x.npy", npy(form))
            self.assertEqual(self.values(text, "x"), ["", "ab", utf8, "c d"])
        self.put("x.npy", npy(words.astype(object)))
        self.assert_refused(text, "x.npy", "astype(str)")

    def test_a_raw_layout_survives_a_program_that_sorts_keys(self):
        self.put("r.bin", struct.pack("<BH", 7, 500))
        raw = {"files": "r.bin", "fields": [{"label": "uint8"}, {"id": "uint16"}]}
        text = yaml.safe_dump({"pipeline": [{"raw": raw}]})
        self.assertEqual(self.values(text, "label") + self.values(text, "id"), [7, 500])

    def test_numbers(self):
        for count in ("1e3", "1_000", "1.0E+3", "0.1e4", "1000.0"):
            self.assertEqual(len(self.dump(pipeline(f"range: {count}"))), 1000)
        for count in ("1e-1", "1.5e0", "1__0", "_1", "1e19", "1,000"):
            self.assert_refused(pipeline(f"range: {count}"), "whole number")

    def test_merge_keys(self):
        anchors = "x-a: &a {start: 1, stop: 9}\nx-b: &b {start: 2, step: 3}\n"
        for arguments, expected in [
            ("{stop: 3, <<: *a}", [1, 2]),
            ("{<<: [*a, *b]}", [1, 4, 7]),
            ("{<<: [*b, *a]}", [2, 5, 8]),
        ]:
            text = anchors + pipeline(f"range: {arguments}")
            self.assertEqual(self.values(text, "value"), expected)
        self.assert_refused(pipeline("range: {<<: 3}"), "<<")

    def test_paths(self):
        for name in ("a/b/x", "y", ".hidden/z", "n/1", "n/2"):
            self.put(f"run[1]/{name}.txt", name[-1])
        environment = os.environ | {"DATA": str(self.folder / "run[1]"), "EMPTY": ""}
        for files, expected in [
            ("${DATA}/**/*.txt", "x12y"),
            ("${DATA}/{y,a/b/x}.txt", "yx"),
            ("${DATA}/{n/{1..2},y}.txt", "12y"),
            ("${DATA}/${EMPTY:-y}.txt", "y"),
        ]:
            lines = self.values(
                pipeline(f"text_lines: '{files}'"), "line", env=environment
            )
            self.assertEqual("".join(lines), expected)
        self.assert_refused(pipeline("text_lines: ${NO_SUCH}/a"), "NO_SUCH", "not set")
        self.assert_refused(pipeline("text_lines: *.txt"), "quot")
        self.assert_refused(pipeline("text_lines: {files: ${DATA}/y.txt}"), "quot")

    def test_messages_name_the_cause(self):
        for name, width in (("a", 4), ("b", 4), ("odd", 5)):
            Image.new("RGB", (width, 4)).save(self.put(f"photos/c/{name}.png", b""))
        text = pipeline("image_folder: photos", "map: decode_image", "batch: 3")
        self.assert_refused(text, "c/a.png", "c/odd.png", "resize or crop")
        refusal = self.assert_refused(pipeline("range: 3", "map: spectrogram"), "valid")
        self.assertNotIn("did you mean", refusal.stderr)


if __name__ == "__main__":
    unittest.main()
