"""Made-up data on disk, in the layouts that other people's trainers read."""

import json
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


def write_coco(annotations, folder, images, names=range(80)):
    """With three objects in each image, and COCO's 80 classes."""
    folder.mkdir(parents=True)
    annotations.parent.mkdir(parents=True, exist_ok=True)
    unused = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}
    numbers = [number for number in range(1, 91) if number not in unused]
    classes = [{"id": number, "name": str(name)} for number, name in zip(numbers, names, strict=True)]
    pictures, objects = [], []
    for number in range(images):
        Image.new("RGB", (640, 480), (number % 256, 99, 99)).save(folder / f"{number}.jpg")
        pictures.append({"id": number, "file_name": f"{number}.jpg", "width": 640, "height": 480})
        for kind in (1, 2, 3):
            shape = {"bbox": [100 * kind, 60 * kind, 150, 120], "area": 150 * 120, "iscrowd": 0}
            objects.append({"id": len(objects) + 1, "image_id": number, "category_id": kind, **shape})
    annotations.write_text(json.dumps({"info": {}, "images": pictures, "annotations": objects, "categories": classes}))


def write_volumes(folder, side, count):
    """For nnU-Net: a bright cube in noise."""
    import nibabel

    labels = numpy.zeros((side,) * 3, "uint8")
    labels[8:24, 8:24, 8:24] = 1
    noise = numpy.random.default_rng(0)
    for kind in ("imagesTr", "labelsTr"):
        (folder / kind).mkdir(parents=True)
    for number in range(count):
        image = (1 + labels + noise.random(labels.shape)).astype("float32")
        nibabel.save(nibabel.Nifti1Image(image, numpy.eye(4)), folder / f"imagesTr/case{number}_0000.nii.gz")
        nibabel.save(nibabel.Nifti1Image(labels, numpy.eye(4)), folder / f"labelsTr/case{number}.nii.gz")
    facts = {"channel_names": {"0": "MR"}, "labels": {"background": 0, "cube": 1}, "file_ending": ".nii.gz"}
    (folder / "dataset.json").write_text(json.dumps({**facts, "numTraining": count}))
