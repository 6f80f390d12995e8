"""Today's trainers, unmodified and offline, on made-up data. scripts/try-trainers runs this."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from data_sets import write_coco, write_volumes
from harness import GIB, case, codes, result, saved
from trying import JOBS, advice_of, assert_solved, job, segformer

pytestmark = pytest.mark.usefixtures("cold_start")

CARD = ("--gpu", "t4:6GiB")


def assert_validated(flags, command, **environment):
    report, _ = assert_solved(flags, command, **environment)
    assert "validation" in report["trial"]["phases"] and "no-validation" not in codes(report)
    return report


def checkout(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no checkout")
    return Path(os.environ[variable])


def test_accelerate():
    report = assert_validated(CARD, ("--", sys.executable, case("accelerate_loop.py"), "{batch}"))
    assert report["trial"]["peaks"]["validation"]["allocated_bytes"] > 2 * GIB  # 256 floats a pixel, twice.


def test_transformers():
    assert_validated(("--gpu", "t4"), segformer("--eval_accumulation_steps=1"), HF_HUB_OFFLINE="1")


def test_lightning_with_hydra():
    from hydra import compose, initialize_config_dir

    shutil.copytree(JOBS / "hydra_project", ".", dirs_exist_ok=True)
    flags, command = (*CARD, "--config=conf/config.yaml"), ("--", sys.executable, "train.py")
    batch = assert_validated(flags, command)["batch_size"]
    result("try", *flags, "--batch", batch, "--in-place", *command)
    with initialize_config_dir(str(Path("conf").resolve()), version_base="1.3"):
        assert compose("config").data.batch_size == batch
    assert yaml.safe_load(Path("conf/data/pictures.yaml").read_text())["batch_size"] == 1024


def test_monai():
    report = assert_validated(CARD, job("sliding_window.py", "--batch={batch}"))
    assert report["input_size"] == [96, 96, 96]


def test_monai_is_told_to_stitch_on_the_host():
    command = job("sliding_window.py", "--volume=256", "--classes=14")  # Its output is 14 x 64 MiB.
    report = result("try", "--gpu=t4:1.5GiB", *command, status=1)
    assert report["obstacle"] == "validation" and advice_of(report)["output-on-host"]["reaches_goal"]
    assert (
        "device='cpu'" in report["advice"][0]["line"]
        and "sw_batch_size=" in advice_of(report)["validation-batch"]["line"]
    )
    assert result("try", "--gpu=t4:1.5GiB", *command, "--output-device=cpu")["fits"]


def test_a_grouped_loader():
    assert_validated(CARD, job("grouped.py", "{batch}"))


@pytest.fixture
def nnunet():
    """Its plans, its command and its environment. It plans a U-Net of four stages for these volumes."""
    folders = {f"nnUNet_{name}": str(Path(name).resolve()) for name in ("raw", "preprocessed", "results")}
    write_volumes(Path("raw/Dataset001_Cubes"), side=32, count=5)
    tools = Path(sys.executable).parent
    preparing = [tools / "nnUNetv2_plan_and_preprocess", "-d", "1", "-c", "3d_fullres", "-np", "1", "-npfp", "1"]
    subprocess.run(preparing, env=os.environ | folders, check=True, capture_output=True)
    command = ("--", tools / "nnUNetv2_train", 1, "3d_fullres", 0)
    return Path("preprocessed/Dataset001_Cubes/nnUNetPlans.json"), command, folders | {"nnUNet_n_proc_DA": "1"}


def test_nnunet_batch(nnunet):
    plans, command, environment = nnunet
    flags = ("--gpu=t4:2GiB", "--config", plans, "--bind=batch=configurations.3d_fullres.batch_size")
    report = assert_validated(flags, command, **environment)
    assert report["input_size"] == [32, 32, 32]
    assert "Using torch.compile" in Path(report["trial"]["log"]).read_text()


def test_nnunet_patch(nnunet):
    plans, command, environment = nnunet
    flags = ("--gpu=t4:2GiB", "--config", plans, "--bind=input_size=configurations.3d_fullres.patch_size")
    report = result("try", *flags, "--solve=scale", "--multiple-of=8", "--in-place", *command, **environment)
    print(f"patch {report['input_size']} in {report['trial']['launches']} launches")
    assert json.loads(plans.read_text())["configurations"]["3d_fullres"]["patch_size"] == report["input_size"]
    assert "validation" in report["trial"]["phases"] and report["trial"]["launches"] <= 6
    larger = [side + 8 for side in report["input_size"]]
    assert {"batch": None, "input_size": larger, "fits": False} in report["trial"]["tried"]


def test_detectron2():
    source = checkout("PLAN_DETECTRON2")
    python = os.environ.get("PLAN_DETECTRON2_PYTHON", sys.executable)
    asking = "from detectron2.data import *; print(*MetadataCatalog.get('coco_2017_val').thing_classes, sep=',')"
    names = subprocess.check_output([python, "-c", asking], text=True).strip().split(",")
    coco = Path("datasets/coco")
    for split in ("train2017", "val2017"):
        write_coco(coco / f"annotations/instances_{split}.json", coco / split, 8, names)
    config = source / "configs/COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"
    settings = ["SOLVER.IMS_PER_BATCH", "{batch}", "MODEL.WEIGHTS", "", "TEST.EVAL_PERIOD", 5000]
    settings += ["INPUT.MIN_SIZE_TRAIN", "(800,)", "DATALOADER.NUM_WORKERS", 1]
    assert_validated(("--gpu=t4",), ("--", python, source / "tools/train_net.py", "--config-file", config, *settings))


# Its corner pooling is an extension for PyTorch 0.4, which no longer compiles. This has the same tensors.
CORNER_POOLING = (
    "import torch\nforward = lambda x: [torch.zeros_like(x)]\nbackward = lambda x, _: [torch.zeros_like(x)]\n"
)


def test_centernet():
    shutil.copytree(checkout("PLAN_CENTERNET"), "CenterNet", ignore=shutil.ignore_patterns(".git", "PythonAPI"))
    for split in ("trainval2014", "minival2014"):
        write_coco(Path(f"data/coco/annotations/instances_{split}.json"), Path("data/coco/images", split), 8)
    os.chdir("CenterNet")
    for side in ("top", "bottom", "left", "right"):
        saved(f"{side}_pool.py", CORNER_POOLING)
    command = ("--", sys.executable, "train.py", "CenterNet-52", "--threads=1")
    report = assert_validated(("--gpu=t4", "--config=config/CenterNet-52.json"), command)
    assert report["input_size"] == [511, 511]
