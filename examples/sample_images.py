"""Writes made-up data for the example pipelines of images: discs on gradients.

pip install numpy pillow
python examples/sample_images.py FOLDER [IMAGES]
DATA=$PWD/FOLDER mirrorfeed preview examples/detection.yaml --out sheet.png
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

COLOURS = ["firebrick", "seagreen", "royalblue", "goldenrod"]
IGNORED = 255


@dataclass
class Scene:
    image: Image.Image
    mask: Image.Image
    boxes: list[list[int]] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)


def draw_scene(random: np.random.Generator) -> Scene:
    width, height = random.integers(200, 400, 2).tolist()
    corners = Image.fromarray(random.integers(60, 200, (2, 2, 3), np.uint8))
    scene = Scene(corners.resize((width, height)), Image.new("P", (width, height)))
    scene.mask.putpalette(random.bytes(3 * 256))
    for label in random.integers(0, len(COLOURS), random.integers(1, 5)).tolist():
        side = int(random.integers(30, 120))
        left, top = random.integers(0, [width - side, height - side]).tolist()
        disc = (left, top, left + side - 1, top + side - 1)
        ImageDraw.Draw(scene.image).ellipse(disc, COLOURS[label])
        ImageDraw.Draw(scene.mask).ellipse(disc, label + 1, IGNORED, 2)
        scene.boxes.append([left, top, side, side])
        scene.labels.append(label)
    return scene


def new_file(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def main() -> None:
    folder, random = Path(sys.argv[1]), np.random.default_rng(1)
    masks, boxes, records = ["image,mask"], [], []
    for n in range(int(sys.argv[2]) if len(sys.argv) > 2 else 2048):
        scene = draw_scene(random)
        label = scene.labels[-1]
        image, mask = f"images/{n}.jpg", f"masks/{n}.png"
        scene.image.save(new_file(folder / f"imagenet/train/{COLOURS[label]}/{n}.jpg"))
        scene.image.save(new_file(folder / "shapes" / image))
        scene.mask.save(new_file(folder / "shapes" / mask))
        masks.append(f"{image},{mask}")
        row = {"image": image, "boxes": scene.boxes, "labels": scene.labels}
        boxes.append(json.dumps(row))
        planes = np.asarray(scene.image.resize((32, 32))).transpose(2, 0, 1)
        records.append(bytes([label]) + planes.tobytes())
    (folder / "shapes/masks.csv").write_text("\n".join(masks) + "\n")
    (folder / "shapes/boxes.jsonl").write_text("\n".join(boxes) + "\n")
    cifar = new_file(folder / "cifar-10-batches-bin/data_batch_1.bin")
    cifar.write_bytes(b"".join(records))


if __name__ == "__main__":
    main()
