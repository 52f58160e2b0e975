"""WebP, BMP, GIF and TIFF, 16-bit pixels and masks, held to what Pillow reads."""

import io
import itertools
import json
import os
import shutil
import struct
import subprocess
import unittest

import numpy as np
from PIL import Image, ImageOps

from image_writers import RLE4, RLE8, bmp, gif, noise, png, saved, tiff, webp_animation
from programs import BIN, CommandTest, mirrorfeed, pipeline

MODULES = BIN.parent / "mirrorfeed-modules"
MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# No side is a multiple of a byte, a strip or a tile.
SIZE = 21, 35
RGB, RGBA, GREY = noise(*SIZE, 3), noise(*SIZE, 4), noise(*SIZE)
PHOTO = Image.fromarray(RGB)


def opened(data):
    return Image.open(io.BytesIO(data))


def mapped(name, **arguments):
    return json.dumps({"map": {"fn": name, **arguments}})


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def luma(pixels):
    return (pixels[..., :3] @ [19595, 38470, 7471] + 32768 >> 16)[..., None]


class FormatTest(CommandTest):
    def setUp(self):
        super().setUp()
        for name in "gif", "tiff", "webp":
            if not (MODULES / f"{name}.so").is_file():
                self.skipTest(f"there is no {name}.so")

    def reading(self, files, *stages):
        """A pipeline on files whose names say nothing of their formats."""
        shutil.rmtree(self.folder / "files", ignore_errors=True)
        for i, data in enumerate(files):
            self.put(f"files/{i:04}.img", data)
        return pipeline("list_files: files/*", "map: read_file", *stages, "batch: 1")

    def results(self, files, *stages, dtype="uint8"):
        steps = self.dump(self.reading(files, *stages))
        tensors = [step["replicas"][0]["path"] for step in steps]
        self.assertLessEqual({tensor["dtype"] for tensor in tensors}, {dtype})
        return [np.reshape(tensor["data"], tensor["shape"][1:]) for tensor in tensors]

    def decoded(self, files, *stages, dtype="uint8", **arguments):
        decode = mapped("decode_image", dtype=dtype, **arguments)
        return self.results(files, decode, *stages, dtype=dtype)

    def assert_all_near(self, results, wanted, levels=0):
        for i, (got, want) in enumerate(zip(results, wanted, strict=True)):
            want = np.atleast_3d(np.asarray(want, np.int64))
            self.assertEqual(got.shape, want.shape, f"file {i}")
            self.assertLessEqual(np.abs(got - want).max(), levels, f"file {i}")

    def assert_as_pillow(self, files, levels=0):
        for channels, mode in MODES.items():
            with self.subTest(mode):
                wanted = [opened(data).convert("RGBA").convert(mode) for data in files]
                got = self.decoded(files, channels=channels)
                self.assert_all_near(got, wanted, levels)

    def assert_causes(self, cases, function="decode_image"):
        for i, (data, *words) in enumerate(cases):
            with self.subTest(i=i, words=words):
                text = self.reading([data], mapped(function))
                result = mirrorfeed("run", self.write(text))
                self.assert_fails(result, 1, "0000.img", *words)
                self.assertEqual(len(result.stderr.splitlines()), 1)


class Webp(FormatTest):
    def test_lossy_and_lossless_with_and_without_alpha(self):
        self.assert_as_pillow(
            [
                saved(pixels, "WEBP", lossless=lossless)
                for pixels in (RGB, RGBA, GREY)
                for lossless in (False, True)
            ]
        )

    def test_an_animation_gives_its_first_frame_on_its_canvas(self):
        later = [ImageOps.invert(PHOTO)]
        self.assert_as_pillow(
            [
                saved(RGB, "WEBP", save_all=True, append_images=later),
                webp_animation([RGBA, RGBA[::-1]], canvas=(45, 30), corner=(6, 4)),
                webp_animation([RGBA], canvas=(41, 25), corner=(6, 4)),
            ]
        )


class Bmp(FormatTest):
    def test_what_pillow_writes(self):
        images = [PHOTO.convert(mode) for mode in ("1", "L", "P", "RGB")]
        self.assert_as_pillow([saved(image, "BMP") for image in (*images, RGBA)])

    def test_each_header_depth_and_direction(self):
        depths = [(noise(*SIZE, bits=bits), bits) for bits in (1, 4, 8, 16)]
        depths += [(RGB, 24), (RGBA.view("<u4"), 32)]
        self.assert_as_pillow(
            [
                bmp(values, bits, header=header, top_down=top_down)
                for values, bits in depths
                for header, top_down in ((12, 0), (40, 0), (40, 1), (108, 0), (124, 1))
            ]
        )

    def test_bit_fields(self):
        short, long = noise(*SIZE, bits=16), RGBA.view("<u4")
        self.assert_as_pillow(
            [
                bmp(short, 16, masks=(0xF800, 0x7E0, 0x1F)),
                bmp(short, 16, masks=(0x7C00, 0x3E0, 0x1F), header=124),
                bmp(long, 32, masks=(0xFF0000, 0xFF00, 0xFF)),
                bmp(long, 32, masks=(0xFF << 24, 0xFF0000, 0xFF00, 0xFF), header=108),
                bmp(long, 32, masks=(0xFF0000, 0xFF00, 0xFF, 0xFF << 24), header=124),
                bmp(long, 32, masks=(0, 0, 0, 0), header=124),
            ]
        )
        # Pillow knows only the usual masks.
        data = bmp(short, 16, masks=(0xF, 0xF0, 0xF00, 0xF000), header=56)
        want = np.dstack([17 * (short >> shift & 15) for shift in (0, 4, 8, 12)])
        self.assert_all_near(self.decoded([data], channels=4), [want])

    def test_run_lengths(self):
        shape = np.zeros((2, 6), np.uint8)
        rle8 = bytes([3, 7, 0, 3, 1, 2, 3, 0, 0, 0, 9, 200, 0, 0, 0, 1])
        rle4 = bytes([2, 0x12, 0, 4, 0x34, 0x56, 0, 0, 3, 0xAB, 0, 0, 0, 1])
        self.assert_as_pillow([bmp(shape, 8, runs=rle8), bmp(shape, 4, runs=rle4)])
        # Pillow 9 misreads moves, and an odd number of literal 4-bit pixels.
        shape = np.zeros((4, 6), np.uint8)
        files = [bmp(shape, 8, runs=RLE8), bmp(shape, 4, runs=RLE4)]
        wanted = [
            [
                [0, 0, 200, 200, 200, 200],
                [0] * 6,
                [9, 9, 0, 0, 0, 0],
                [7, 7, 7, 1, 2, 3],
            ],
            [[0, 0, 15, 1, 15, 1], [0] * 6, [9, 10, 0, 0, 0, 0], [1, 2, 1, 3, 4, 5]],
        ]
        got = self.results(files, mapped("decode_mask"), dtype="uint16")
        self.assert_all_near(got, wanted)


class Gif(FormatTest):
    def test_what_pillow_writes(self):
        later = [ImageOps.invert(PHOTO)]
        self.assert_as_pillow(
            [
                saved(RGB, "GIF", interlace=False),
                saved(RGB, "GIF", interlace=True),
                saved(GREY, "GIF", comment=b"x" * 600),
                saved(PHOTO.quantize(4), "GIF", transparency=2),
                saved(RGB, "GIF", save_all=True, append_images=later, loop=0),
            ]
        )

    def test_a_frame_lies_on_its_screen(self):
        values = noise(*SIZE, bits=7)
        plain = gif(values)
        self.assert_as_pillow(
            [
                gif(values, screen=(50, 30), corner=(7, 3)),
                gif(values, screen=(50, 30), corner=(7, 3), transparent=9),
                gif(values, screen=(10, 30), corner=(7, 3)),
                gif(values, local=True),
                # With no palette, with a stray byte, and with no trailer.
                plain[:10] + bytes(3) + plain[397:],
                plain[:397] + b"\0" + plain[397:],
                plain[:-1],
            ]
        )


class Tiff(FormatTest):
    def test_each_mode_and_compression(self):
        images = [PHOTO.convert(mode) for mode in ("1", "L", "P", "RGB", "CMYK")]
        images += [Image.fromarray(RGBA), Image.fromarray(RGBA).convert("LA")]
        ways = "raw", "packbits", "tiff_lzw", "tiff_adobe_deflate", "lzma", "zstd"
        files = [saved(i, "TIFF", compression=way) for i in images for way in ways]
        files += [saved(images[0], "TIFF", compression=f"group{n}") for n in (3, 4)]
        files += [
            saved(RGB, "TIFF", compression="tiff_lzw", tiffinfo={317: 2}),
            saved(RGB, "TIFF", save_all=True, append_images=[images[1]]),
            saved(RGB, "TIFF", compression="jpeg"),
            saved(GREY, "TIFF", compression="jpeg"),
            saved(PHOTO.convert("YCbCr"), "TIFF", compression="jpeg"),
            saved(PHOTO.convert("YCbCr"), "TIFF", compression="tiff_lzw"),
        ]
        self.assert_as_pillow(files)

    def test_each_layout(self):
        files = [
            tiff(
                RGBA, 2, tile=tile, planar=planar, order=order, big=big, tags={338: [2]}
            )
            for tile in (None, (16, 16), (32, 48))
            for planar, order, big in itertools.product((0, 1), "<>", (0, 1))
        ]
        self.assert_all_near(self.decoded(files, channels=4), [RGBA] * len(files))
        self.assert_as_pillow([tiff(RGB, 2, tile=(16, 32), planar=True, deflate=True)])

    def test_grey_and_palettes_of_each_depth(self):
        self.assert_as_pillow(
            [
                tiff(noise(*SIZE, bits=bits), photometric, bits, tile=tile)
                for bits in (1, 2, 4, 8)
                for photometric in (0, 1, 3)
                for tile in (None, (16, 16))
            ]
        )

    def test_extra_samples(self):
        premultiplied = np.asarray(Image.fromarray(RGBA).convert("RGBa"))
        self.assert_as_pillow(
            [
                tiff(premultiplied, 2, tags={338: [1]}),
                tiff(RGBA, 2, tags={338: [0]}),
                tiff(RGBA, 2),
                tiff(noise(*SIZE, 6), 2, tags={338: [2, 0, 0]}),
                tiff(noise(*SIZE, 2), 3, tags={338: [2]}),
                tiff(RGBA, 5),
            ]
        )


class Geometry(FormatTest):
    def test_a_fused_crop_is_a_part_of_the_whole(self):
        kinds = "WEBP", "BMP", "GIF", "TIFF", "PNG", "JPEG"
        files = [saved(pixels, kind) for kind in kinds for pixels in (RGB, GREY)]
        files += [png(noise(*SIZE, 3, bits=16), 16, 2)]
        files += [tiff(noise(*SIZE, bits=16), 1, 16)]
        crop = mapped("center_crop", size=[9, 11])
        for channels, dtype in itertools.product(MODES, ("uint8", "uint16")):
            wholes = self.decoded(files, channels=channels, dtype=dtype)
            parts = self.decoded(files, crop, channels=channels, dtype=dtype)
            self.assert_all_near(parts, [whole[6:15, 12:23] for whole in wholes])

    def test_orientation_is_applied_only_when_asked_for(self):
        deep = noise(*SIZE, 3, bits=16)
        crop = mapped("center_crop", size=[9, 11])
        places = np.arange(GREY.size, dtype=np.int32).reshape(SIZE)
        for way in range(1, 9):
            exif = turned(way).tobytes()
            files = [
                saved(RGB, "WEBP", lossless=True, exif=exif),
                tiff(RGB, 2, tags={274: [way]}),
                tiff(deep, 2, 16, tags={274: [way]}),
                png(deep, 16, 2, eXIf=exif[6:]),
                tiff(RGB, 6, tags={274: [way], 530: [1, 1]}),
            ]
            (colours,) = self.decoded(
                [tiff(RGB, 6, tags={530: [1, 1]})], dtype="uint16"
            )
            stored = [257 * RGB.astype(int)] * 2 + [deep] * 2 + [colours]
            self.assert_all_near(self.decoded(files, dtype="uint16"), stored)

            image = Image.fromarray(places)
            image.info["exif"] = exif
            order = np.asarray(ImageOps.exif_transpose(image))
            top, left = (order.shape[0] - 9) // 2, (order.shape[1] - 11) // 2
            order = order[top : top + 9, left : left + 11]
            got = self.decoded(files, crop, dtype="uint16", exif_orientation=True)
            self.assert_all_near(got, [each.reshape(-1, 3)[order] for each in stored])


class SixteenBits(FormatTest):
    def test_all_bits_are_kept(self):
        deep = noise(*SIZE, 4, bits=16).astype(np.int64)
        opaque = np.full(SIZE, 65535)
        grey, alpha = deep[..., 0], deep[..., 3]
        keyed = struct.pack(">H", grey[2, 3])
        cases = [
            (png(grey, 16, 0), [grey] * 3 + [opaque]),
            (
                png(grey, 16, 0, tRNS=keyed),
                [grey] * 3 + [opaque * (grey != grey[2, 3])],
            ),
            (png(deep[..., ::3], 16, 4), [grey] * 3 + [alpha]),
            (png(deep[..., :3], 16, 2, interlaced=True), [deep[..., :3], opaque]),
            (png(deep, 16, 6), [deep]),
            (saved(grey.astype(np.uint16), "TIFF"), [grey] * 3 + [opaque]),
            (tiff(grey, 0, 16, order=">"), [65535 - grey] * 3 + [opaque]),
            (tiff(deep[..., :3], 2, 16, deflate=True), [deep[..., :3], opaque]),
            (tiff(deep, 2, 16, tile=(16, 16), planar=True, tags={338: [2]}), [deep]),
        ]
        files = [data for data, _ in cases]
        wanted = [np.dstack(planes) for _, planes in cases]
        for channels in 3, 4:
            parts = [each[..., :channels] for each in wanted]
            got = self.decoded(files, channels=channels, dtype="uint16")
            self.assert_all_near(got, parts)
            got = self.decoded(files, channels=channels)
            self.assert_all_near(got, [part >> 8 for part in parts])
        got = self.decoded(files, channels=1, dtype="uint16")
        self.assert_all_near(got, map(luma, wanted))

    def test_white_is_the_same_for_any_depth(self):
        kinds = "WEBP", "BMP", "GIF", "TIFF", "PNG", "JPEG"
        files = [saved(RGB, kind) for kind in kinds] + [png(GREY % 4, 2, 0)]
        for channels in MODES:
            narrow = self.decoded(files, channels=channels)
            wide = self.decoded(files, channels=channels, dtype="uint16")
            self.assert_all_near(wide, [257 * each for each in narrow])
        values = noise(*SIZE, bits=12)
        got = self.decoded([tiff(values, 1, 12)], channels=1, dtype="uint16")
        self.assert_all_near(got, [np.round(values / 4095 * 65535)])


class Masks(FormatTest):
    def test_values_are_as_stored(self):
        cases = []
        for bits in 1, 2, 4, 8, 16:
            values = noise(*SIZE, bits=bits)
            files = [png(values, bits, 0, interlaced) for interlaced in (False, True)]
            files += [tiff(values, kind, bits, order=">") for kind in (0, 1)]
            if bits <= 8:
                palette = noise(3 << bits).tobytes()
                files += [png(values, bits, 3, True, PLTE=palette, tRNS=b"\0")]
                files += [tiff(values, 3, bits, tile=(16, 16)), bmp(values, bits)]
            if bits >= 8:
                files += [png(np.dstack([values, values[::-1]]), bits, 4)]
            if bits < 8:
                files += [gif(values, transparent=1)]
            cases += [(data, values) for data in files]
        files, wanted = zip(*cases, strict=True)
        got = self.results(files, mapped("decode_mask"), dtype="uint16")
        self.assert_all_near(got, wanted)

    def test_colour_and_lossy_files_are_refused_with_the_cure(self):
        colour = [saved(RGB, kind) for kind in ("PNG", "BMP", "TIFF")]
        colour += [saved(GREY, "WEBP", lossless=True)]
        lossy = [saved(GREY, "JPEG"), saved(GREY, "WEBP")]
        lossy += [saved(GREY, "TIFF", compression="jpeg")]
        self.assert_causes(
            [
                *((data, "stores colours", "PNG with a palette") for data in colour),
                *((data, "lossy", "PNG with a palette") for data in lossy),
                (saved(GREY, "PNG")[:-30], "cut short"),
            ],
            "decode_mask",
        )

    def test_of_several_fields_it_takes_the_mask(self):
        self.put("photos/a/0.png", saved(GREY, "PNG"))
        source = "image_folder: photos", "rename: {image: mask}"
        text = pipeline(*source, "map: decode_mask")
        self.assertEqual(self.values(text, "mask"), GREY.ravel().tolist())
        text = pipeline(*source, "batch: 1", "map: decode_mask")
        self.assert_refused(text, "decode before any batch")


class BadFiles(FormatTest):
    def test_a_file_that_is_cut_anywhere_is_refused(self):
        small = RGB[:5, :6]
        files = [
            saved(small, "WEBP"),
            saved(RGBA[:5, :6], "WEBP", lossless=True, exif=turned(3)),
            webp_animation([RGBA[:3, :3]] * 2, (3, 3), (0, 0)),
            bmp(RGBA[:5, :6].view("<u4"), 32, masks=(0xFF0000, 0xFF00, 0xFF)),
            bmp(np.zeros((4, 6), np.uint8), 4, runs=RLE4)[:-2],
            gif(GREY[:5, :6] // 2)[:-1],
            tiff(small, 2),
            tiff(GREY[:5, :6] % 4, 3, 2, tile=(16, 16), deflate=True),
            saved(Image.fromarray(small).convert("P"), "TIFF", compression="tiff_lzw"),
        ]
        for data in files:
            cut = [data[:end] for end in range(len(data) + 1)]
            self.assertEqual(len(self.decoded(cut, "ignore_errors")), 1, data[:16])
        self.assert_causes(
            (data[:end], "cut short") for data in files for end in (14, -3)
        )

    def test_damage_is_named(self):
        def damaged(data, at, junk=b"\xff" * 8):
            return data[:at] + junk + data[at + len(junk) :]

        fax = saved(PHOTO.convert("1"), "TIFF", compression="group4")
        jpeg = saved(RGB, "TIFF", compression="jpeg")
        self.assert_causes(
            (data, "cannot be decoded", kind)
            for data, kind in (
                (damaged(saved(RGB, "WEBP", lossless=True), 25), "WebP"),
                (damaged(saved(RGB, "WEBP"), 23), "WebP"),
                (damaged(gif(GREY // 2), 410), "GIF"),
                (damaged(bmp(RGB, 24), 14), "header of"),
                (damaged(bmp(RGB, 24), 28, b"\7"), "7 bits"),
                (damaged(bmp(RGB, 24), 30, b"\4"), "JPEG"),
                (bmp(GREY, 16, masks=(5, 2, 8)), "mask"),
                (damaged(tiff(RGB, 2, deflate=True), -20), "TIFF"),
                (damaged(saved(RGB, "TIFF", compression="tiff_lzw"), 20), "TIFF"),
                (tiff(RGB, 2, rows=3, tags={257: [40]}), "strip 7 is missing"),
                (damaged(fax, 20, bytes(8)), "TIFF"),
                (damaged(jpeg, 200, b"\xff\xd9"), "TIFF"),
            )
        )

    def test_kinds_of_tiff_that_are_not_decoded_are_named(self):
        self.assert_causes(
            [
                (saved(GREY.astype(np.float32), "TIFF"), "32-bit floating-point"),
                (saved(GREY.astype(np.int32), "TIFF"), "32-bit signed"),
                (tiff(GREY, 1, 32), "32-bit unsigned"),
                (tiff(RGB, 8), "L*a*b*"),
                (tiff(noise(*SIZE, 13), 1), "13 bands"),
                (tiff(RGB, 1, tags={338: [0, 0]}), "3 bands"),
                (tiff(GREY, 2), "its colours need 3"),
                (tiff(GREY, 1, tags={259: [34712]}), "compression number 34712"),
            ]
        )

    def test_the_pixel_limit_holds_in_the_header(self):
        side = 16_000
        lossless = saved(RGB, "WEBP", lossless=True)
        sides = struct.pack("<I", side - 1 | side - 1 << 14)
        plain = bmp(RGB, 24)
        files = [
            lossless[:21] + sides + lossless[25:],
            webp_animation([RGBA], (side, side), (0, 0)),
            plain[:18] + struct.pack("<2i", side, -side) + plain[26:],
            gif(GREY // 2, screen=(side, side)),
            gif(GREY // 2, corner=(side, side)),
            tiff(GREY, 1, rows=side, deflate=True, tags={256: [side], 257: [side]}),
            tiff(GREY, 1, tile=(32, 48), deflate=True, tags={322: [side], 323: [side]}),
        ]
        self.assert_causes((data, "over the limit") for data in files)
        self.assert_causes(((data, "over the limit") for data in files), "decode_mask")


class Modules(FormatTest):
    def test_a_library_is_loaded_only_for_its_format(self):
        def loaded(kind):
            text = self.reading([saved(RGB, kind)], mapped("decode_image"))
            environment = {**os.environ, "LD_DEBUG": "files"}
            result = mirrorfeed("run", self.write(text), env=environment)
            self.assertEqual(result.returncode, 0)
            return {n for n in ("gif", "tiff", "webp") if f"lib{n}." in result.stderr}

        self.assertEqual(loaded("PNG") | loaded("BMP"), set())
        self.assertEqual(loaded("GIF"), {"gif"})
        self.assertEqual(loaded("WEBP"), {"webp"})

    def test_a_missing_module_is_no_bad_file_to_skip(self):
        alone = self.folder / "alone/bin"
        alone.mkdir(parents=True)
        program = shutil.copy(BIN / "mirrorfeed", alone)
        files = [saved(RGB, "PNG"), saved(RGB, "WEBP")]
        text = self.reading(files, mapped("decode_image"), "ignore_errors")
        result = subprocess.run(
            [program, "run", self.write(text)], capture_output=True, text=True
        )
        self.assert_fails(result, 1, "webp.so", "install-format-dependencies")

    def test_each_format_is_listed_and_known_by_its_content(self):
        kinds = {"WebP": "webp", "BMP": "bmp", "GIF": "gif", "TIFF": "tif"}
        for kind, extension in kinds.items():
            path = self.put(f"photos/a/x.{extension}", saved(RGB, kind))
            text = pipeline(f"tfrecord: {path}")
            self.assert_refused(text, f"it is a {kind} image")
        text = pipeline("image_folder: photos", "map: decode_image", "batch: 4")
        self.assertEqual(self.values(text, "label"), [0] * 4)


if __name__ == "__main__":
    unittest.main()
