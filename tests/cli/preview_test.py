"""The pixels of `mirrorfeed preview`."""

import json
import unittest

from programs import CommandTest, mirrorfeed

# The sheet's layout, for images of 64 pixels a side and up to 10 replicas.
GAP, LEFT, SIDE, PITCH = 6, 20, 64, 70
BLACK, WHITE, INK, SHADE = [0] * 3, [255] * 3, [40] * 3, [225] * 3
RED, GREEN, BLUE = [255, 0, 0], [0, 255, 0], [0, 0, 255]


def quarters(number):
    """An image of 2 by 2 pixels, which tells which it is."""
    return [[RED, GREEN], [BLUE, [number] * 3]]


def pipeline(images, *stages, dtype="uint8", strategy=None, **fields):
    arrays = {"image": {"values": images, "dtype": dtype}, **fields}
    stages = [{"from_tensor_slices": arrays}, *stages, {"batch": 6}]
    return json.dumps({"pipeline": stages, "strategy": strategy or {"replicas": 2}})


class Sheet:
    def __init__(self, tensor):
        self.height, self.width, _ = tensor["shape"]
        self.data = tensor["data"]

    def at(self, y, x):
        start = 3 * (y * self.width + x)
        return self.data[start : start + 3]

    def cell(self, row, column):
        top, left = GAP + row * PITCH, LEFT + column * PITCH
        ends = 0, SIDE - 1
        return [[self.at(top + y, left + x) for x in ends] for y in ends]

    def dots(self, top, left, letters):
        columns = range(left, left + 8 * letters, 2)
        return [
            "".join("#" if self.at(y, x) == INK else " " for x in columns).rstrip()
            for y in range(top, top + 10, 2)
        ]


class Preview(CommandTest):
    IMAGES = tuple(quarters(10 * i) for i in range(10))

    def draw(self, text, *flags):
        out = self.folder / "sheet.png"
        self.legend = self.output("preview", text, "--out", out, *flags)
        read = "pipeline: [list_files: sheet.png, map: read_file, map: decode_image]"
        return Sheet(self.dump(read)[0]["replicas"][0]["path"])

    def test_a_row_for_each_replica(self):
        sheet = self.draw(pipeline(self.IMAGES))
        cells = [sheet.cell(row, column) for row in range(2) for column in range(3)]
        self.assertEqual(cells, list(self.IMAGES[:6]))
        self.assertIn("step 0, 6 of 6 rows, 2 of 2 replicas", self.legend)

    def test_a_mask_tints_all_classes_but_0(self):
        mask = {"values": [[[0, 255], [1, 2]]] * 6, "dtype": "int32"}
        sheet = self.draw(pipeline([[[BLACK] * 2] * 2] * 6, mask=mask))
        (background, ignored), (first, second) = sheet.cell(1, 2)
        self.assertEqual((background, ignored), (BLACK, [127] * 3))
        self.assertEqual(len({tuple(first), tuple(second), (0, 0, 0)}), 3)
        self.assertIn("mask: a tint", self.legend)

    def test_boxes_are_outlined_in_the_format_that_the_pipeline_names(self):
        # The second is padding. The flip moves the first to the left half.
        boxes = {"values": [[[1, 0, 1, 1], [0, 0, 0, 0]]] * 6, "dtype": "float32"}
        flip = {"fn": "random_flip", "probability": 1, "boxes": "bbox"}
        stage = {"map": {**flip, "box_format": "xywh"}}
        sheet = self.draw(pipeline([[[BLACK] * 2] * 2] * 6, stage, bbox=boxes))
        places = [(y, x) for y in range(SIDE) for x in range(SIDE)]
        drawn = {(y, x) for y, x in places if sheet.at(GAP + y, LEFT + x) != BLACK}
        inside = {(y, x) for y, x in places if y < 32 and x < 32}
        self.assertEqual(drawn, {place for place in inside if {0, 31} & set(place)})

    def test_a_mixed_label_shows_both_classes(self):
        def caption(shares):
            label = {"values": [shares] * 6, "dtype": "float32"}
            sheet = self.draw(pipeline(self.IMAGES[:6], label=label))
            return sheet.dots(GAP + SIDE + 2, LEFT, 3)

        first, second = caption([0.1, 0.1, 0.8]), caption([0.8, 0.1, 0.1])
        for row, two, zero in zip(caption([0.3, 0.1, 0.6]), first, second, strict=True):
            self.assertEqual((row[:4].rstrip(), row[8:]), (two, zero))

    def test_every_dtype_and_layout_gives_the_same_sheet(self):
        want = self.draw(pipeline(self.IMAGES)).data
        chw = {"map": {"fn": "transpose", "perm": [2, 0, 1]}}
        for dtype in ("float32", "float16", "bfloat16"):
            scale = {"map": {"fn": "normalize", "mean": 128, "std": 64, "dtype": dtype}}
            for stages in ([scale], [scale, chw]):
                with self.subTest(stages):
                    sheet = self.draw(pipeline(self.IMAGES, *stages))
                    self.assertTrue(sheet.data == want)
                    self.assertIn("from -2 (black) to 1.984 (white)", self.legend)

    def test_grey_alpha_and_what_is_not_finite(self):
        grey = [[0, 255], [255, 0]]
        for image in (grey, [[[v] for v in row] for row in grey], [grey]):
            sheet = self.draw(pipeline([image]))
            self.assertEqual(sheet.cell(0, 0), [[BLACK, WHITE], [WHITE, BLACK]])
        clear = [[[*pixel, 0] for pixel in row] for row in quarters(9)]
        self.assertEqual(self.draw(pipeline([clear])).cell(0, 0), quarters(9))
        sheet = self.draw(pipeline([[["nan", "inf"], [5, 7]]], dtype="float32"))
        self.assertEqual(sheet.cell(0, 0), [[[255, 0, 255]] * 2, [BLACK, WHITE]])

    def test_a_later_step_with_padding(self):
        text = pipeline(self.IMAGES, strategy={"replicas": 2, "remainder": "pad"})
        sheet = self.draw(text, "--step", "1")
        self.assertEqual(sheet.cell(1, 1), self.IMAGES[9])
        self.assertEqual(sheet.cell(1, 2), [[INK, INK], [INK, INK]])
        self.assertEqual(sheet.at(GAP + PITCH, LEFT + 2 * PITCH + 9), SHADE)

    def test_images_of_differing_sizes_and_a_replica_with_none(self):
        text = """pipeline: [list_files: [data/noise.png, data/rgb420.jpg],
            map: read_file, map: decode_image, padded_batch: 2]"""
        self.draw(text, "--replicas", "3")
        self.assertIn("2 of 2 rows, 3 of 3 replicas", self.legend)

    def test_labels_and_the_count_of_the_rest(self):
        label = {"values": [-17] * 10, "dtype": "int8"}
        sheet = self.draw(pipeline(self.IMAGES, label=label), "--columns", "1")
        self.assertEqual(
            sheet.dots(GAP + SIDE + 2, LEFT, 3),
            ["     #  ###", "    ##    #", "###  #   #", "     #   #", "    ###  #"],
        )
        self.assertEqual(
            sheet.dots(GAP + 27, LEFT + PITCH, 2),
            ["    ###", " #    #", "### ###", " #  #", "    ###"],
        )

    def test_a_large_step_gives_a_small_sheet(self):
        text = """pipeline:
          - from_tensor_slices:
              id: {iota: [1], dtype: int8}
              x: {iota: [1, 3, 1000], dtype: uint8}
          - repeat
          - batch: 4000"""
        sheet = self.draw(text, "--replicas", "40", "--columns", "2")
        self.assertEqual((sheet.height, sheet.width), (6 + 16 * 16, 570))
        self.assertIn("32 of 4000 rows, 16 of 40 replicas\nx: uint8[3,", self.legend)

    def test_mistakes(self):
        images = pipeline(self.IMAGES)
        files = "pipeline: [list_files: data/noise.png, map: read_file, %s]"
        for text, flags, cause in (
            ("pipeline: [range: 9, batch: 2]", [], "no batch of images in value:"),
            (files % "batch: 1", [], "decode_image"),
            (files % "map: decode_image", [], "no batch of images"),
            (images, ["--field", "imgae"], "did you mean 'image'"),
            (images, ["--step", "2"], "no step 2; the epoch ends before it"),
            (images, ["--columns", "33"], "from 1 to 32"),
            (pipeline(self.IMAGES, {"take": 0}), [], "no step 0"),
        ):
            with self.subTest(cause):
                out = self.folder / "sheet.png"
                result = mirrorfeed("preview", self.write(text), "--out", out, *flags)
                self.assert_fails(result, 2, cause)
                self.assertFalse(out.exists())

    def test_failures(self):
        file = self.write(pipeline(self.IMAGES))
        result = mirrorfeed("preview", file, "--out", self.folder / "no/sheet.png")
        self.assert_fails(result, 1, "no/sheet.png")
        file = self.write("""pipeline: [list_files: data/not_image.png,
            map: read_file, map: decode_image, padded_batch: 1]""")
        result = mirrorfeed("preview", file, "--out", self.folder / "sheet.png")
        self.assert_fails(result, 1, "p.yaml", "JPEG")


if __name__ == "__main__":
    unittest.main()
