"""Made-up data on disk, in the layouts that other people's trainers read."""

import random
from pathlib import Path

import numpy
from PIL import Image


def write_cityscapes(folder):
    labels = numpy.tile(numpy.arange(2048, dtype="uint8") % 19, (1024, 1))
    kinds = [
        ("leftImg8bit", "leftImg8bit", numpy.zeros((1024, 2048, 3), "uint8")),
        ("gtFine", "gtFine_labelTrainIds", labels),
    ]
    for split in ("train", "val"):
        for kind, suffix, pixels in kinds:
            city = Path(folder, kind, split, "city")
            city.mkdir(parents=True)
            for number in range(2):
                Image.fromarray(pixels).save(city / f"city_{number}_{suffix}.png")


def write_boxes(folder, classes, images, most_boxes):
    """For Ultralytics. Gives the file that describes the data."""
    folder = Path(folder).resolve()
    chance = random.Random(0)
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    for number in range(images):
        Image.new("RGB", (640, 640), (number % 256, 99, 99)).save(folder / f"images/{number}.jpg")
        boxes = [
            [
                chance.randrange(classes),
                *(chance.uniform(0.2, 0.8) for _ in "xy"),
                *(chance.uniform(0.05, 0.3) for _ in "wh"),
            ]
            for _ in range(chance.randint(1, most_boxes))
        ]
        (folder / f"labels/{number}.txt").write_text("".join(" ".join(map(str, box)) + "\n" for box in boxes))
    (folder / "data.yaml").write_text(f"path: {folder}\ntrain: images\nval: images\nnc: {classes}\n")
    return folder / "data.yaml"
