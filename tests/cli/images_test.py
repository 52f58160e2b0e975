"""Images from folders and shards, held to what Pillow makes of them."""

import io
import json
import math
import struct
import tarfile
import unittest
import zlib

import numpy as np
from PIL import Image, ImageOps

from programs import ROOT, CommandTest, mirrorfeed

DECODE = "{map: {fn: decode_image}}"
AUGMENT = (
    "{map: {fn: random_resized_crop, size: [12, 10], seed: 1}}",
    "{map: {fn: random_flip, seed: 2}}",
    "{map: {fn: normalize, mean: [124, 116, 104], std: [58, 57, 59], field: image}}",
    "{map: {fn: transpose, perm: [2, 0, 1], field: image}}",
)


def picture(height=48, width=64, seed=0):
    """Smooth colours with some grain."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(20, 236, (3, 4, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.BILINEAR))
    return Image.fromarray(smooth + random.integers(0, 20, smooth.shape, np.uint8))


def encoded(image, kind="JPEG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def png_chunk(kind, data):
    checksum = struct.pack(">I", zlib.crc32(kind + data))
    return struct.pack(">I", len(data)) + kind + data + checksum


def pipeline(*stages, source="{image_folder: photos}"):
    return f"pipeline: [{', '.join((source, *stages))}]"


def images_in(steps):
    tensors = (share["image"] for step in steps for share in step["replicas"])
    return [
        image
        for tensor in tensors
        for image in np.reshape(tensor["data"], tensor["shape"])
    ]


class ImageTest(CommandTest):
    def store(self, files):
        if not isinstance(files, dict):
            files = {f"a/{i:03}.jpg": data for i, data in enumerate(files)}
        for name, data in files.items():
            path = self.folder / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)

    def images(self, *stages, flags=()):
        return images_in(self.dump(pipeline(*stages, "{batch: 1}"), *flags))

    def assert_near(self, got, want, levels):
        want = np.asarray(want, np.int64)
        self.assertEqual(got.shape, want.shape)
        self.assertLessEqual(np.abs(got - want).max(), levels)


class Decoding(ImageTest):
    def test_every_usual_kind_of_file_gives_pillows_colours(self):
        image = picture()
        files = [
            *(encoded(image, subsampling=way) for way in (0, 1, 2)),
            encoded(image, progressive=True),
            encoded(image.convert("L")),
            encoded(image.convert("CMYK")),
            encoded(image) + b"\0trailer",
            *(encoded(image.convert(mode), "PNG") for mode in ("1", "P", "LA", "RGBA")),
        ]
        self.store(files)
        for got, data in zip(self.images(DECODE), files, strict=True):
            self.assert_near(got, opened(data).convert("RGB"), 1)

    def test_ycck_is_not_inverted(self):
        # Pillow writes only CMYK, so its planes are made to hold YCC, and the
        # Adobe marker to say so.
        image = picture()
        planes = ImageOps.invert(image).convert("YCbCr").split()
        no_black = Image.new("L", image.size)
        stored = Image.merge("CMYK", [*map(ImageOps.invert, planes), no_black])
        data = bytearray(encoded(stored, quality=100))
        data[data.index(b"Adobe") + 11] = 2
        self.store([bytes(data)])
        self.assert_near(self.images(DECODE)[0], image, 6)

    def test_exif_orientation_is_applied_only_when_asked_for(self):
        files = []
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[0x0112] = orientation
            files.append(encoded(picture(), exif=exif))
        self.store(files)
        upright = "{map: {fn: decode_image, exif_orientation: true}}"
        crop = "{map: {fn: center_crop, size: [21, 30]}}"
        for got, data in zip(self.images(upright, crop), files, strict=True):
            want = np.asarray(ImageOps.exif_transpose(opened(data)))
            top, left = (want.shape[0] - 21) // 2, (want.shape[1] - 30) // 2
            self.assert_near(got, want[top : top + 21, left : left + 30], 0)
        self.assertEqual({got.shape for got in self.images(DECODE)}, {(48, 64, 3)})

    def test_reduced_scale_stays_close(self):
        self.store([encoded(picture(400, 520))])
        resize = "{map: {fn: resize, size: [40, 50]}}"
        (full,) = self.images(DECODE, resize)
        (reduced,) = self.images(
            "{map: {fn: decode_image, reduced_scale: true}}", resize
        )
        self.assertFalse(np.array_equal(reduced, full))
        self.assert_near(reduced, full, 6)

    def test_images_come_from_tar_shards_too(self):
        files = [encoded(picture(seed=seed)) for seed in range(3)]
        self.store(files)
        with tarfile.open(self.folder / "shard.tar", "w") as shard:
            shard.add(self.folder / "photos")
        source = "{webdataset: {files: shard.tar, fields: {image: jpg}}}"
        steps = self.dump(pipeline(DECODE, "{batch: 3}", source=source))
        self.assert_near(np.array(images_in(steps)), self.images(DECODE), 0)


class Geometry(ImageTest):
    def test_resizing_is_within_one_level_of_pillows(self):
        noise = np.random.default_rng(1).integers(0, 256, (61, 83, 3), np.uint8)
        image = Image.fromarray(noise)
        self.store([encoded(image, "PNG")])
        for height, width in (1, 1), (7, 9), (30, 83), (60, 82), (61, 200), (130, 40):
            resize = f"{{map: {{fn: resize, size: [{height}, {width}]}}}}"
            want = image.resize((width, height), Image.BILINEAR)
            self.assert_near(self.images(DECODE, resize)[0], want, 1)
        (got,) = self.images(DECODE, "{map: {fn: resize, shorter_side: 32}}")
        self.assert_near(got, image.resize((43, 32), Image.BILINEAR), 1)

    def test_random_resized_crop_has_torchvisions_distribution(self):
        # Each pixel holds its place, so two corners of a result tell the crop.
        y, x = np.mgrid[:150, :200].astype(np.uint8)
        self.store([encoded(Image.fromarray(np.dstack([y, x, x])), "PNG")])
        crop = (
            "{map: {fn: random_resized_crop, size: [2, 2], antialias: false, seed: 3}}"
        )
        steps = self.dump(pipeline("{repeat: 3000}", DECODE, crop, "{batch: 500}"))
        got = np.array(images_in(steps))
        sides = 2 * (got[:, 1, 1, :2] - got[:, 0, 0, :2])
        centres = (got[:, 1, 1, :2] + got[:, 0, 0, :2]) / 2

        random = np.random.default_rng(0)
        area = 150 * 200 * random.uniform(0.08, 1, 100_000)
        ratio = np.exp(random.uniform(math.log(3 / 4), math.log(4 / 3), len(area)))
        want = np.stack([np.sqrt(area / ratio), np.sqrt(area * ratio)], 1).round()
        want = want[(want <= (150, 200)).all(1)]
        want_centres = want / 2 + random.random(want.shape) * ((150, 200) - want) - 0.5
        shares = 0.1, 0.3, 0.5, 0.7, 0.9
        for ours, theirs in (sides, want), (centres, want_centres):
            np.testing.assert_allclose(
                np.quantile(ours, shares, 0), np.quantile(theirs, shares, 0), atol=4
            )


class Determinism(ImageTest):
    def setUp(self):
        super().setUp()
        self.store(
            encoded(picture(40 + 7 * i, 99 - 5 * i, i), subsampling=i % 3)
            for i in range(12)
        )
        self.text = pipeline(
            "{shuffle: {buffer_size: 9, seed: 4}}", DECODE, *AUGMENT, "{batch: 5}"
        )

    def values(self, *flags, text=None):
        return np.array(
            images_in(self.dump(text or self.text, "--epochs", "2", *flags))
        )

    def test_no_setting_changes_a_bit(self):
        want = self.values("--threads", "1")
        self.assertEqual(want.shape, (24, 3, 12, 10))
        for flags in (
            ("--threads", "5", "--replicas", "3"),
            ("--path", "staged", "--replicas", "2"),
        ):
            np.testing.assert_array_equal(self.values(*flags), want)
        unfused = self.text + "\noptions: {optimize: false}"
        np.testing.assert_array_equal(self.values(text=unfused), want)

    def test_a_restore_goes_on_with_the_same_draws(self):
        state = self.folder / "state"
        first = self.values("--steps", "2", "--save-state", state)
        rest = self.values("--restore-state", state, "--replicas", "2")
        np.testing.assert_array_equal(np.concatenate([first, rest]), self.values())

    def test_draws_do_not_repeat_across_epochs_passes_or_workers(self):
        text = pipeline(
            "{take: 1}", "{repeat: 2}", DECODE, *AUGMENT, "{repeat: 2}", "{batch: 2}"
        )
        seen = [
            image.tobytes()
            for index in "01"
            for image in self.values(
                "--workers", "2", "--worker-index", index, text=text
            )
        ]
        self.assertEqual(len(seen), 8)
        self.assertEqual(len(set(seen)), 8)


class Examples(ImageTest):
    def test_the_imagenet_pipelines_are_fused_and_deliver(self):
        self.store([encoded(picture(300, 400))] * 256)
        (self.folder / "imagenet").mkdir()
        for part, name in ("train", "train"), ("val", "validation"):
            (self.folder / "imagenet" / part).symlink_to(self.folder / "photos")
            text = (ROOT / f"examples/imagenet-{name}.yaml").read_text("utf-8")
            plan = json.loads(self.output("explain", text, "--json"))
            self.assertEqual(sum("Map" in stage for stage in plan["optimized"]), 1)
            report = json.loads(self.output("run", text, "--json"))
            self.assertEqual(report["bytes"], 256 * (3 * 224 * 224 * 2 + 8))


class DirtyFolders(ImageTest):
    def test_strays_are_passed_over_and_labels_follow_the_folders(self):
        data = encoded(picture())
        strays = "b/.DS_Store", "b/Thumbs.db", "b/._x.jpg", ".git/x.jpg", "notes.txt"
        self.store(dict.fromkeys((*strays, "a/empty.txt"), b"junk"))
        self.store(
            {"b/x.JPEG": encoded(picture(), "PNG"), "b/in/y.Jpg": data, "c/z.jpg": data}
        )
        (step,) = self.dump(pipeline(DECODE, "{batch: 9}"))
        self.assertEqual(step["replicas"][0]["label"]["data"], [1, 1, 2])

    def test_an_empty_and_a_cut_image_among_a_hundred(self):
        files = [encoded(picture(seed=seed)) for seed in range(100)]
        files[17], files[60] = b"", files[60][:-200]
        self.store(files)
        stages = DECODE, AUGMENT[0]
        result = mirrorfeed("run", self.write(pipeline(*stages, "{batch: 8}")))
        self.assert_fails(result, 1, "photos/a/017.jpg", "empty")
        self.assertEqual(len(result.stderr.splitlines()), 1)
        report = self.output("run", pipeline(*stages, "ignore_errors", "{batch: 8}"))
        for words in (
            "98 rows",
            "Skipped 2 errors",
            "a/017.jpg",
            "a/060.jpg",
            "cut short",
        ):
            self.assertIn(words, report)

    def test_a_png_whose_tail_is_zeros_is_refused(self):
        png = encoded(picture(), "PNG")
        starts = range(100, len(png) - 20, 100)
        self.store(png[:start].ljust(len(png), b"\0") for start in starts)
        self.assertEqual(len(self.images(DECODE, "ignore_errors")), 0)

    def test_a_pngs_chunks_give_their_cause_even_if_exif_is_read(self):
        png = encoded(picture(), "PNG")
        text = png_chunk(b"tEXt", b"a\0" + b"x" * 100)
        vast = png_chunk(b"zTXt", b"a\0\0" + zlib.compress(b"x" * (65 << 20)))
        upright = "{map: {fn: decode_image, exif_orientation: true}}"
        for data, cause in (
            (png[:33] + text[:50], "cut short"),
            (png[:-12], "cut short"),
            (png[:-16] + bytes(4) + png[-12:], "checksum"),
            (png[:33] + text * 1001 + png[33:], "1,000 chunks or 64.0 MiB"),
            (png[:33] + vast + png[33:], "1,000 chunks or 64.0 MiB"),
        ):
            with self.subTest(cause):
                self.store([data])
                result = mirrorfeed("run", self.write(pipeline(upright)))
                self.assert_fails(result, 1, "a/000.jpg", cause)

    def test_what_cannot_be_decoded_gives_one_line_with_its_cause(self):
        jpeg, png = encoded(picture()), encoded(picture(), "PNG")
        size_at = jpeg.index(b"\xff\xc0") + 5
        header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
        for data, cause in (
            (jpeg[:100], "cut short"),
            (jpeg[:-400] + jpeg[-2:], "cannot be decoded"),
            (jpeg[:size_at] + b"\xf0\0\xf0\0" + jpeg[size_at + 4 :], "over the limit"),
            (png[:-400], "cut short"),
            (png[:200] + bytes(50) + png[250:], "PNG"),
            (
                png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
                "over the limit",
            ),
            (b"\0\0\0\x1cftypavif", "HEIF or AVIF"),
            (b"<html>", "not a JPEG, PNG, WebP, BMP, GIF or TIFF image"),
        ):
            with self.subTest(cause):
                self.store([data])
                result = mirrorfeed("run", self.write(pipeline(DECODE, "{batch: 1}")))
                self.assert_fails(result, 1, "a/000.jpg", cause)
                self.assertEqual(len(result.stderr.splitlines()), 1)


if __name__ == "__main__":
    unittest.main()
