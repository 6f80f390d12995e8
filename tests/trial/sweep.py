"""The jobs and published runs that are too slow for every test run. scripts/try-trainers runs this."""

import math
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from data_sets import write_boxes, write_cityscapes
from harness import GIB, MIB, codes, result, saved
from trying import assert_solved, job, output_of

pytestmark = pytest.mark.usefixtures("cold_start")

MMSEG = Path(find_spec("mmseg").origin).parent / ".mim"
# Ultralytics then downloads nothing and reports nothing.
YOLO = ("--", "env", "YOLO_OFFLINE=true", Path(sys.executable).with_name("yolo"), "train", "plots=False", "workers=1")
CARD = ("--gpu", "t4:6GiB")


@pytest.fixture
def mmsegmentation():
    """The environment for its tools. mmcv-lite has no compiled operators, and these networks use none."""
    write_cityscapes("data/cityscapes")
    saved("site/sitecustomize.py", "import sys, unittest.mock\nsys.modules['mmcv.ops'] = unittest.mock.MagicMock()\n")
    return {"PYTHONPATH": "site"}


def test_yolo_train():
    data = write_boxes("boxes", classes=8, images=200, most_boxes=7)
    report, _ = assert_solved(CARD, (*YOLO, "model=yolo11s.yaml", f"data={data}", "batch={batch}"))
    assert "data-dependent" in codes(report) and "validation" in report["trial"]["phases"]
    assert not Path("runs").exists()


def test_yolo_reports_nothing_to_its_platform_even_with_the_network(server):
    address, asked = server
    data = write_boxes("boxes", classes=2, images=16, most_boxes=2)
    account = {"ULTRALYTICS_API_KEY": "made-up", "ULTRALYTICS_PLATFORM_URL": address, "no_proxy": "127.0.0.1"}
    saved("settings/Ultralytics/Arial.ttf", "")  # Or it would be downloaded.
    flags = ["model=yolo11n.yaml", f"data={data}", "batch=2", "epochs=1", "project=mine"]
    command = (*YOLO[:2], "-u", "PYTEST_CURRENT_TEST", *YOLO[2:], *flags)  # Under pytest it would report nothing.
    report = result("try", *CARD, "--allow-network", *command, YOLO_CONFIG_DIR="settings", **account)
    assert report["fits"] and "Streaming training metrics" not in output_of(report) and asked == []


def test_mmsegmentation_train(mmsegmentation):
    base = MMSEG / "configs/pspnet/pspnet_r18-d8_4xb2-80k_cityscapes-512x1024.py"
    config = saved("config.py", f"_base_ = {str(base)!r}\nmodel = dict(pretrained=None)\n")
    command = ("--", sys.executable, MMSEG / "tools/train.py", "{config}")
    report, _ = assert_solved((*CARD, "--config", config, "--output=solved.py"), command, **mmsegmentation)
    from mmengine.config import Config

    assert Config.fromfile("solved.py").train_dataloader.batch_size == report["batch_size"]
    assert "validation" in report["trial"]["phases"]


@pytest.mark.parametrize(
    "words",
    [
        ("classifier.py", "--batch={batch}"),
        ("gan.py", "{batch}"),
        ("detector.py", "fasterrcnn_resnet50_fpn", "{batch}"),
        ("detector.py", "maskrcnn_resnet50_fpn", "{batch}"),
        ("two_views.py", "{batch}"),
        ("whole_images.py", "{batch}"),
    ],
    ids=["plain", "GAN", "Faster R-CNN", "Mask R-CNN", "Lightning", "validation"],
)
def test_scripts(words):
    report, _ = assert_solved(CARD, job(*words))
    assert ("no-validation" in codes(report)) == (words[0] == "gan.py")


AGREEING = ["resnet50", "mobilenet_v3_large", "efficientnet_b0", "convnext_tiny", "vit_b_16"]


# DenseNet's search ends a whole stride of 3% below a failure. Near VGG-16's edge, batches fit and fail by turns.
@pytest.mark.parametrize(
    ("network", "tolerance"), [*((name, 0.02) for name in AGREEING), ("densenet121", 0.03), ("vgg16", 0.05)]
)
def test_a_trial_and_an_import_agree(network, tolerance):
    tried, _ = assert_solved(("--gpu=t4",), job("plain_step.py", network, "{batch}"))
    flags = ["--optimizer=sgd-momentum", "--autotune=off", "--python", sys.executable]
    imported = result(f"--model=torchvision:{network}", "--input=224", "--gpu=t4", *flags)
    print(f"the import gives {imported['batch_size']}")
    assert tried["batch_size"] == pytest.approx(imported["batch_size"], rel=tolerance)


# An RTX 4090 after cuDNN's trials, from github.com/Ryszawy/mgr_segformer_playground.
@pytest.mark.parametrize(("size", "published_mib"), [("b0", 953), ("b1", 1007)])
def test_segformer_tests_as_published(size, published_mib, mmsegmentation):
    config = MMSEG / f"configs/segformer/segformer_mit-{size}_8xb1-160k_cityscapes-1024x1024.py"
    torch.save({"state_dict": {}}, "empty.pth")
    command = [sys.executable, MMSEG / "tools/test.py", config, "empty.pth", "--cfg-options"]
    plain, tuned = (
        result("try", "--gpu=4090", "--", *command, f"env_cfg.cudnn_benchmark={on}", **mmsegmentation)
        for on in (False, True)
    )
    figures = [
        plain["gpus"][0]["peak_allocated_bytes"],
        tuned["trial"]["last_step_allocated_bytes"],
        tuned["gpus"][0]["peak_allocated_bytes"],
    ]
    print("MiB without autotuning, after it, and with its trials:", *(round(figure / MIB) for figure in figures))
    assert figures[0] == pytest.approx(published_mib * MIB, rel=0.02) and figures[1] >= published_mib * MIB


# A T4 in the first epoch, from github.com/ultralytics/notebooks and github.com/roboflow/notebooks.
@pytest.mark.parametrize(
    ("model", "classes", "batch", "published_gib"),
    [("yolo11n", 8, 16, 2.23), ("yolo11n", 1, 64, 8.83), ("yolo11s", 23, 16, 4.14)],
)
def test_yolo_trains_as_published(model, classes, batch, published_gib):
    data = write_boxes("boxes", classes, images=300, most_boxes=7)
    flags = [f"model={model}.yaml", f"data={data}", f"batch={batch}", "optimizer=AdamW"]
    # The whole of that epoch, since it starts to accumulate gradients as it warms up.
    report = result("try", "--gpu=t4", "--steps", math.ceil(300 / batch), *YOLO, *flags)
    first_epoch_gib = max(map(float, re.findall(r" 1/100 +([\d.]+)G", output_of(report))))
    print(f"GiB in the first epoch: {first_epoch_gib}; in all: {report['gpus'][0]['peak_reserved_bytes'] / GIB:.2f}")
    assert first_epoch_gib == pytest.approx(published_gib, rel=0.12)
