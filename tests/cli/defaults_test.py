"""Where a wrong guess would be silent, the result is right or is refused."""

import gzip
import json
import os
import pty
import struct
import unittest

import numpy as np
from PIL import Image

from programs import CommandTest, mirrorfeed, pipeline

LABELLED = """from_tensor_slices:
      image: {iota: [3, 2, 2, 1], dtype: uint8}
      label: {iota: [3], dtype: int64}"""
TORCHVISION = "mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]"

# By a word of the message.
OTHER_FORMATS = {
    "Parquet": b"PAR1\x15\x04\x15\n\0\0\0\n\x02\0\0\0PAR1",
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(24),
    "Megatron": b"MMIDIDX\0\0" + struct.pack("<QB", 1, 8) + bytes(22),
    "LitGPT": b"LITPKDS" + struct.pack("<QBQ", 1, 8, 4) + bytes(8),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\nsize 9\n",
    "Arrow": b"ARROW1\0\0\xff\xff\xff\xff",
    "Arrow stream": b"\xff" * 4 + struct.pack("<IIHH", 120, 16, 0, 10) + bytes(8),
    "IDX": struct.pack(">4I", 0x803, 2, 2, 2) + bytes(8),
    "zstd": b"\x28\xb5\x2f\xfd" + bytes(12),
    "gzip": gzip.compress(bytes(100)),
}


class Defaults(CommandTest):
    def array(self, values):
        """A source whose one element is `values`."""
        np.save(self.folder / "x.npy", values[None])
        return "from_tensor_slices: {x: {npy: x.npy}}"

    def assert_gives(self, text, expected, *flags):
        tensor = self.dump(text, *flags)[0]["replicas"][0]["x"]
        self.assertEqual(tensor["shape"], list(expected.shape))
        got = np.array(tensor["data"], dtype=float).ravel()
        wanted = expected.ravel()
        wanted = wanted.view(wanted.real.dtype) if np.iscomplexobj(wanted) else wanted
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-5)

    def test_a_function_with_no_field_leaves_labels_alone(self):
        for call in [
            "fn: normalize, mean: 0, std: 255",
            "fn: cast, dtype: uint8",
            "fn: multiply, value: 2",
            "fn: reshape, shape: [-1]",
        ]:
            words = ["`field: image`", '`field: "*"`']
            self.assert_refused(pipeline(LABELLED, f"map: {{{call}}}"), *words)
            text = (
                pipeline(LABELLED, "batch: 3")
                + f"strategy: {{per_replica: [{{{call}}}]}}"
            )
            self.assert_refused(text, "per_replica", *words)
        for field, labels in [("image", [0, 1, 2]), ("'*'", [0, 2, 4])]:
            call = f"{{fn: multiply, value: 2, field: {field}}}"
            self.assertEqual(
                self.values(pipeline(LABELLED, f"map: {call}"), "label"), labels
            )
            text = (
                pipeline(LABELLED, "batch: 3") + f"strategy: {{per_replica: [{call}]}}"
            )
            self.assertEqual(self.values(text, "label"), labels)

    def test_fields_of_one_kind_need_no_name(self):
        source = "from_tensor_slices: {a: &a {iota: [2, 2], dtype: int32}, b: *a}"
        text = pipeline(source, "map: {fn: add, value: 1}")
        self.assertEqual(self.values(text, "b"), [1, 2, 3, 4])
        text = pipeline(source, "map: {fn: normalize, mean: 0, std: 2}")
        self.assert_refused(text, "`field: a`")
        text = pipeline(source, "rename: {b: label}", "map: {fn: add, value: 1}")
        self.assert_refused(text, "`field: a`")

    def test_small_means_on_bytes_need_a_scale(self):
        image = np.arange(4 * 5 * 3, dtype=np.uint8).reshape(4, 5, 3) * 4
        source = self.array(image)
        for between in [
            [],
            ["map: {fn: cast, dtype: float32}"],
            [
                "map: {fn: cast, dtype: float32}",
                "map: {fn: resize, size: 2}",
                "batch: 1",
            ],
        ]:
            text = pipeline(source, *between, f"map: {{fn: normalize, {TORCHVISION}}}")
            self.assert_refused(text, "`scale: 255`")
        expected = (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        scaled = f"map: {{fn: normalize, scale: 255, {TORCHVISION}}}"
        self.assert_gives(pipeline(source, scaled), expected)
        by_hand = [
            "map: {fn: normalize, mean: 0, std: 255}",
            f"map: {{fn: normalize, {TORCHVISION}}}",
        ]
        self.assert_gives(pipeline(source, *by_hand), expected)
        self.assert_refused(pipeline(source, scaled.replace("255", "0.004")), "divided")

    def test_normalize_along_any_axis(self):
        values = np.random.default_rng(1).normal(size=(2, 3, 1100)).astype(np.float32)
        for axis in (0, 1, 2, -2):
            mean = np.arange(values.shape[axis]) + 1.0
            call = f"fn: normalize, mean: {mean.tolist()}, std: 4"
            others = [other for other in range(3) if other != axis % 3]
            expected = (values - np.expand_dims(mean, others)) / 4
            source = self.array(values)
            self.assert_gives(
                pipeline(source, f"map: {{{call}, axis: {axis}}}"), expected
            )
            later = f"map: {{{call}, axis: {axis % 3 + 1}}}"
            text = pipeline(source, "repeat: 2", "batch: 2", later)
            self.assert_gives(text, expected[None], "--replicas", "2")
        self.assert_refused(pipeline(source, f"map: {{{call}}}"), "`axis`")
        self.assert_refused(pipeline(source, f"map: {{{call}, axis: 3}}"), "no axis 3")

    def test_normalize_complex_values(self):
        values = np.array([[1 + 2j, 3 - 4j], [5j, -6]])
        call = "fn: normalize, mean: [1, 2], imaginary_mean: [0, -1], std: [2, 4]"
        expected = (values - [1, 2 - 1j]) / [2, 4]
        for dtype in ("", ", dtype: complex128"):
            text = pipeline(self.array(values), f"map: {{{call}{dtype}}}", "batch: 1")
            for path in ("staged", "resident"):
                self.assert_gives(
                    text, expected[None], "--replicas", "1", "--path", path
                )
        text = pipeline(self.array(values.real), f"map: {{{call}}}")
        self.assert_refused(text, "no imaginary part")

    def test_image_functions_do_not_guess_the_layout(self):
        planes = np.random.default_rng(1).integers(0, 256, (3, 9, 7), dtype=np.uint8)
        for call in [
            "fn: random_flip, probability: 1",
            "fn: center_crop, size: [2, 3]",
            "fn: random_crop, size: [2, 3], seed: 1",
            "fn: resize, size: [5, 11]",
            "fn: resize, shorter_side: 4",
            "fn: random_resized_crop, size: 5, seed: 1",
        ]:
            text = pipeline(self.array(planes.transpose(1, 2, 0)), f"map: {{{call}}}")
            image = self.dump(text)[0]["replicas"][0]["x"]
            expected = np.reshape(image["data"], image["shape"]).transpose(2, 0, 1)
            for layout, part in [("chw", ...), ("hw", 1)]:
                source = self.array(planes[part])
                text = pipeline(source, f"map: {{{call}}}")
                self.assert_refused(text, f"`layout: {layout}`")
                stages = [
                    f"map: {{{call}, layout: {layout}}}",
                    "map: {fn: add, value: 0}",
                ]
                self.assert_gives(pipeline(source, *stages), expected[part])
        grey = "from_tensor_slices: {x: {iota: [5, 4, 4], dtype: uint8}}"
        self.assert_refused(
            pipeline(grey, "batch: 5", "map: random_flip"), "is a batch"
        )
        bands = "map: {fn: random_flip, probability: 1, layout: hwc}"
        self.assert_gives(pipeline(self.array(planes), bands), planes[:, ::-1])

    def test_added_rows_take_the_padding_value(self):
        source = """from_tensor_slices:
      x: {values: [[5, 7]], dtype: int16}
      y: {values: [1], dtype: uint8}"""
        padded = "padded_batch: {batch_size: 2, padding_value: -100, lengths: [x]}"
        strategy = "strategy: {replicas: 2, remainder: pad}"
        for later, field, expected in [
            ([], "x", [5, 7, -100, -100]),
            ([], "y", [1, 0]),
            ([], "x_length", [2, 0]),
            (["rename: {x: z}", "select: [z]"], "z", [5, 7, -100, -100]),
            (["map: {fn: cast, dtype: float64, field: x}"], "x", [5, 7, -100, -100]),
            (["map: {fn: add, value: 1, field: x}"], "x", [6, 8, -99, -99]),
        ]:
            text = pipeline(source, padded, *later) + strategy
            for path in ("auto", "staged"):
                self.assertEqual(self.values(text, field, "--path", path), expected)
        words = "from_tensor_slices: {x: {values: [[a]], dtype: string}}"
        text = pipeline(
            words, "padded_batch: {batch_size: 2, padding_value: {x: <pad>}}"
        )
        self.assertEqual(self.values(text + strategy, "x"), ["a", "<pad>"])

    def test_the_width_of_tokens_is_not_guessed(self):
        self.put("t.bin", struct.pack("<5I", 1, 2, 100_000, 4, 5))
        text = pipeline("token_windows: {files: t.bin, length: 4}")
        self.assert_refused(text, "t.bin", "`dtype`")
        text = text.replace("}", ", dtype: uint32}")
        self.assertEqual(self.values(text, "inputs"), [1, 2, 100_000, 4])

    def test_other_formats_are_not_read_as_bare_data(self):
        sources = {
            "token_windows: {files: f, length: 1, dtype: uint8%s}": "offset",
            "text_lines: {files: f%s}": "offset",
            "raw: {files: f, fields: {x: uint8}%s}": "offset",
            "from_tensor_slices: {x: {raw: f, dtype: uint8%s}}": "offset",
            "fixed_length_records: {files: f, record_bytes: 1%s}": "header_bytes",
        }
        for word, content in OTHER_FORMATS.items():
            path = self.put("f", content)
            for source, key in sources.items():
                with self.subTest(word=word, source=source):
                    refusal = self.assert_refused(
                        pipeline(source % ""), word, f"`{key}`"
                    )
                    self.assertEqual(refusal.stdout, "")
                    self.assertTrue(self.dump(pipeline(source % f", {key}: 0")))
            if word not in ("gzip", "IDX"):
                named = word.removesuffix(" stream")
                self.assert_fails(mirrorfeed("inspect", path), 1, named)

    def test_text_and_tokens_that_only_start_like_a_format_are_read(self):
        self.put("a.txt", "PAR1 is a gene\n")
        text = pipeline("text_lines: a.txt")
        self.assertEqual(self.values(text, "line"), ["PAR1 is a gene"])
        for first in (0x8B1F, 0x9C78, 0xD8FF, 0x4B50):
            self.put("t.bin", struct.pack("<6H", first, 8, 1, 2, 3, 7))
            text = pipeline("token_windows: {files: t.bin, length: 4, dtype: uint16}")
            self.assertEqual(self.values(text, "inputs"), [first, 8, 1, 2])

    def test_inspect_knows_image_folders_and_fails_on_the_unknown(self):
        for name in ("cats/a.png", "cats/b.png", "dogs/c.png"):
            Image.new("RGB", (5, 4)).save(self.put(f"photos/{name}", b""))
        found = json.loads(
            mirrorfeed("inspect", self.folder / "photos", "--json").stdout
        )
        self.assertEqual((found["rows"], found["classes"]), (3, ["cats", "dogs"]))
        self.assertCountEqual(self.values(found["pipeline"], "label"), [0, 0, 1])
        np.save(self.folder / "one.npy", 3)
        self.assert_fails(mirrorfeed("inspect", self.folder / "one.npy"), 2, "no rows")
        noise = self.put("noise", np.random.default_rng(1).bytes(4096))
        self.assert_fails(mirrorfeed("inspect", noise), 1, "noise")

    def test_a_partial_last_row_is_an_error(self):
        self.put("x.bin", bytes(range(1, 23)))
        for source in [
            "from_tensor_slices: {x: {raw: x.bin, dtype: uint16, row_shape: [4]%s}}",
            "raw: {files: x.bin, fields: {x: uint64}%s}",
            "fixed_length_records: {files: x.bin, record_bytes: 8%s}",
            "token_windows: {files: x.bin, length: 2, dtype: int32%s}",
        ]:
            self.assert_refused(pipeline(source % ""), "x.bin", "drop_remainder")
            self.assertEqual(
                len(self.dump(pipeline(source % ", drop_remainder: true"))), 2
            )

    def test_warnings_reach_a_terminal(self):
        text = pipeline(
            "zip: {pipelines: [[range: 4], [range: 6, rename: {value: b}]]}"
        )
        self.assertEqual(len(self.dump(text)), 4)
        for command in ("dump", "run"):
            screen, terminal = pty.openpty()
            mirrorfeed(command, self.write(text + "  - batch: 2"), stderr=terminal)
            os.close(terminal)
            shown = os.read(screen, 4096).decode()
            os.close(screen)
            self.assertRegex(
                shown, "warning: .*Zip.* ends after 4 elements, but .* has 6"
            )


if __name__ == "__main__":
    unittest.main()
