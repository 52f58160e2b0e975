"""Writes the kinds of image files that Pillow reads, but does not write.

As a program, it writes the samples that the fuzzer starts from.
"""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from programs import FIXTURES


def noise(*shape, bits=8, seed=0):
    dtype = np.uint16 if bits > 8 else np.uint8
    return np.random.default_rng(seed).integers(0, 1 << bits, shape, dtype)


def saved(image, kind, **options):
    out = io.BytesIO()
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    image.save(out, kind, **options)
    return out.getvalue()


def packed(row, bits, order=">"):
    if bits >= 8 and bits % 8 == 0:
        return row.astype(f"{order}u{bits // 8}").tobytes()
    return np.packbits(row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1).tobytes()


def png(values, bits, colour_type, interlaced=False, **chunks):
    """`chunks` go before the pixels, such as PLTE and tRNS."""
    adam7 = (0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2)
    adam7 += (0, 1, 2, 2), (1, 0, 2, 1)
    rows = b"".join(
        b"\0" + packed(row, bits)
        for top, left, down, across in (adam7 if interlaced else [(0, 0, 1, 1)])
        for row in values[top::down, left::across]
        if row.size
    )
    height, width = values.shape[:2]
    header = struct.pack(">IIBBxxB", width, height, bits, colour_type, interlaced)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    bodies = (name.encode() + data for name, data in chunks.items())
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(f">I{len(body)}sI", len(body) - 4, body, zlib.crc32(body))
        for body in bodies
    )


def bmp(values, bits, *, header=40, masks=(), top_down=False, runs=None):
    """`values` are indices or whole pixels. `runs` stands in for them."""
    height, width = values.shape[:2]
    rows = (packed(row, 8 if bits == 24 else bits, "<") for row in values)
    rows = [row + bytes(-len(row) % 4) for row in rows]
    pixels = runs or b"".join(rows if top_down else rows[::-1])
    compression = {8: 1, 4: 2}[bits] if runs else 3 if masks else 0
    if header == 12:
        info = struct.pack("<I4H", 12, width, height, 1, bits)
    else:
        size = width, -height if top_down else height
        info = struct.pack("<I2i2HI20x", header, *size, 1, bits, compression)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if bits <= 8:
        info += noise(1 << bits, 3 if header == 12 else 4, seed=1).tobytes()
    start = 14 + len(info)
    return struct.pack("<2sI4xI", b"BM", start + len(pixels), start) + info + pixels


def tiff(
    values,
    photometric,
    bits=8,
    *,
    tile=None,
    rows=4,
    planar=False,
    order="<",
    big=False,
    deflate=False,
    tags=(),
):
    """With its directory first. `tags` adds to it, or overrides it."""
    values = np.atleast_3d(values)
    height, width, samples = values.shape
    down, across = tile or (rows, width)
    if tile:
        values = np.pad(values, ((0, -height % down), (0, -width % across), (0, 0)))
    blocks = [
        b"".join(
            packed(row, bits, order) for row in plane[y : y + down, x : x + across]
        )
        for plane in (np.dsplit(values, samples) if planar else [values])
        for y in range(0, height, down)
        for x in range(0, width, across)
    ]
    if deflate:
        blocks = [zlib.compress(block) for block in blocks]
    lengths = [len(block) for block in blocks]
    offsets_tag = 324 if tile else 273
    entries = {256: [width], 257: [height], 258: [bits] * samples}
    entries |= {259: [8 if deflate else 1], 262: [photometric], 277: [samples]}
    entries |= {284: [1 + planar], offsets_tag: lengths}
    if tile:
        entries |= {322: [across], 323: [down], 325: lengths}
    else:
        entries |= {278: [rows], 279: lengths}
    if photometric == 3:
        entries[320] = noise(3 << bits, bits=16, seed=1).tolist()
    entries |= dict(tags)

    mark = b"II" if order == "<" else b"MM"
    word, count = ("Q", "Q") if big else ("I", "H")
    head = ("3HQ", 43, 8, 0, 16) if big else ("HI", 42, 8)
    head = mark + struct.pack(order + head[0] + count, *head[1:], len(entries))
    room = struct.calcsize(order + word)
    end = len(head) + len(entries) * (4 + 2 * room) + room

    def directory():
        table, rest = head, b""
        for tag, numbers in sorted(entries.items()):
            is_long = tag in (256, 257, 273, 278, 279, 322, 323, 324, 325)
            data = struct.pack(f"{order}{len(numbers)}{'HI'[is_long]}", *numbers)
            if len(data) > room:
                data, rest = struct.pack(order + word, end + len(rest)), rest + data
            layout = f"{order}HH{word}{room}s"
            table += struct.pack(layout, tag, 3 + is_long, len(numbers), data)
        return table + bytes(room) + rest

    entries[offsets_tag] = np.cumsum([len(directory()), *lengths[:-1]]).tolist()
    return directory() + b"".join(blocks)


def gif(values, *, screen=None, corner=(0, 0), transparent=None, local=False):
    """Of 128 colours. `screen` is a width and a height, and `corner` an x and a y."""
    height, width = values.shape
    palette = noise(128, 3, seed=1).tobytes()
    data = b"GIF89a" + struct.pack("<HHBBx", *(screen or (width, height)), 0x86, 5)
    data += bytes(len(palette)) if local else palette
    if transparent is not None:
        data += b"!\xf9\4\1\0\0" + bytes([transparent, 0])
    data += b"," + struct.pack("<4HB", *corner, width, height, 0x86 * local)
    data += palette * local + b"\7"
    # With the table cleared before each row, every code is one byte.
    data += b"".join(bytes([width + 1, 128, *row]) for row in values)
    return data + b"\1\x81\0;"


def webp_animation(frames, canvas, corner):
    """Lossless, with alpha. The first frame's `corner` is an even x and y."""

    def chunk(name, data):
        return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)

    def triples(*numbers):
        return b"".join(number.to_bytes(3, "little") for number in numbers)

    body = chunk(b"VP8X", b"\x12\0\0\0" + triples(canvas[0] - 1, canvas[1] - 1))
    body += chunk(b"ANIM", b"\xff" * 4 + bytes(2))
    for frame in frames:
        height, width = frame.shape[:2]
        place = triples(corner[0] // 2, corner[1] // 2, width - 1, height - 1, 40)
        body += chunk(b"ANMF", place + b"\0" + saved(frame, "WEBP", lossless=True)[12:])
    return chunk(b"RIFF", b"WEBP" + body)


# For 4 rows of 6 pixels: a run, literal pixels, a row that ends early, and a move.
RLE8 = bytes([3, 7, 0, 3, 1, 2, 3, 0, 0, 0, 2, 9, 0, 0, 0, 2, 2, 1, 4, 200, 0, 0, 0, 1])
RLE4 = bytes(
    [3, 0x12, 0, 3, 0x34, 0x50, 0, 0, 2, 0x9A, 0, 0, 0, 2, 2, 1, 4, 0xF1, 0, 1]
)


def write_fixtures():
    rgb, rgba, indices = noise(4, 6, 3), noise(4, 6, 4), noise(4, 6, bits=4)
    files = {
        "rgb.bmp": bmp(rgb, 24),
        "core.bmp": bmp(indices, 4, header=12),
        "fields.bmp": bmp(noise(4, 6, bits=16), 16, masks=(0xF800, 0x7E0, 0x1F)),
        "rle4.bmp": bmp(indices, 4, runs=RLE4),
        "rle8.bmp": bmp(indices, 8, runs=RLE8),
        "offset.gif": gif(indices, screen=(9, 7), corner=(2, 1), transparent=3),
        "interlaced.gif": saved(noise(17, 16, bits=2), "GIF"),
        "lossy.webp": saved(rgba, "WEBP"),
        "animated.webp": webp_animation([rgba, rgba], (10, 8), (2, 2)),
        "tiled.tiff": tiff(noise(18, 5, bits=4), 3, 4, tile=(16, 16), tags={274: [6]}),
        "planar.tiff": tiff(rgba, 2, rows=3, planar=True, tags={338: [1]}),
        "big.tiff": tiff(noise(4, 6, bits=12), 0, 12, order=">", big=True),
        "ycbcr.tiff": tiff(rgb, 6, deflate=True, tags={530: [1, 1]}),
        "jpeg.tiff": saved(rgb, "TIFF", compression="jpeg"),
        "grey2.png": png(indices % 4, 2, 0, interlaced=True),
        "rgb16.png": png(noise(4, 6, 3, bits=16), 16, 2),
    }
    for name, data in files.items():
        (FIXTURES / "images" / name).write_bytes(data)


if __name__ == "__main__":
    write_fixtures()
