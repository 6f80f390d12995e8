"""What an import assumes and says, and the trainers that imported networks go under."""

import gpuplan
import pytest
import torch
import yaml
from harness import GIB, case, codes, message, result, run, saved, unread
from readers import commands_run_by, parsed
from torch import nn
from warming import warm_python

HERE = ("--python", warm_python())
QUICK = (*HERE, "--cudnn", "none", "--no-advice")


@pytest.mark.parametrize("layout", ["package", "no __init__", "absolute names"])
def test_a_file_inside_a_package(layout):
    source = case("nets") / "model.py"
    if layout == "no __init__":
        (source.parent / "__init__.py").unlink()
    if layout == "absolute names":
        source.write_text(source.read_text().replace(".parts", "nets.parts"))
        source = saved("src/.keep", "").parent / source.parent.rename("src/nets").name / "model.py"
    report = result("estimate", "--model", f"{source}:build", "--batch", 2, "--input", "64x96", "--gpu", "t4", *QUICK)
    assert (report["model"]["parameters"], report["model"]["input_shapes"]) == (16 * 28 + 19 * 17, [[2, 3, 64, 96]])


def test_small_scores_are_enlarged_to_the_labels_and_the_loss_is_named():
    common = ("--input", "1024x1024", "--gpu", "3090", *QUICK)
    bare, as_trained = (
        result("--model", f"{case('small_scores.py')}:{name}", *common) for name in ("bare", "as_trained")
    )
    assert bare["batch_size"] == pytest.approx(as_trained["batch_size"], abs=1)
    assert "cross-entropy, with the scores enlarged" in message(bare, "assumed-loss")
    assert bare["model"]["assumed_loss"] in message(bare, "assumed-loss")
    assert "assumed-loss" not in codes(as_trained)


def test_a_teacher_that_only_the_loss_uses_is_always_there():
    flags = ("--input", "64x64", "--batch", 2, "--allocator", "expandable", "--gpu", "4090", *QUICK)
    report = result("estimate", "--model", f"{case('odd_ones.py')}:teacher", *flags, status=1)
    # The teacher's 8 GiB; the student's 4, its gradients, Adam's two averages and the temporary of its step.
    assert report["gpus"][0]["peak_allocated_bytes"] / GIB == pytest.approx(8 + 5 * 4, rel=0.02)


def test_a_parameter_that_only_the_loss_uses_is_a_weight():
    centres = nn.Parameter(torch.zeros(4, 1000))
    model = nn.Sequential(nn.Conv2d(3, 4, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    report = gpuplan.estimate(
        model, 8, "t4", batch=2, loss=lambda out: (out @ centres).mean(), targets=(), cudnn="none"
    )
    assert report["model"]["parameters"] == 16 + 4000


def test_a_frozen_module_is_planned_for_inference_alone():
    assert "only inference" in run("import", f"{case('odd_ones.py')}:frozen", *HERE, "--output", "frozen.yaml").stderr
    common = ("--model", "frozen.yaml", "--gpu", "t4", *QUICK)
    assert result(*common, "--mode", "infer")["batch_size"] > 100
    assert "nothing to train" in run(*common, status=2).stderr


def test_a_volume_is_asked_for_whole_and_shown_whole():
    common = ("estimate", "--model", f"{case('odd_ones.py')}:volume", "--batch", 2, "--gpu", "t4", *QUICK, "--input")
    assert "DxHxW" in run(*common, "128x128", status=2).stderr
    text = run(*common, "48x128x96").stdout
    assert "input      2x1x48x128x96\n" in text and "loss       cross-entropy\n" in text


def test_a_volumes_patch_is_read_from_a_config_and_written_back():
    run("import", f"{case('odd_ones.py')}:volume", *HERE, "--input", "32x64x64", "--output", "net.yaml")
    config = saved("train.yaml", "batch_size: 2\npatch: [32, 64, 64]  # Voxels.\n")
    common = ("--model", "net.yaml", "--config", config, "--bind", "input_size=patch", "--gpu", "t4:2GiB", *QUICK)
    depth, height, width = size = result(*common, "--solve", "scale", "--in-place")["input_size"]
    assert height == width > 64 and depth == pytest.approx(height / 2, abs=1)
    assert config.read_text() == f"batch_size: 2\npatch: {size}  # Voxels.\n"
    assert result("check", *common)["input_size"] == size


def test_a_video_model_keeps_its_clips_and_a_2d_one_takes_no_volume():
    import torchvision

    video, quick = torchvision.models.video.r3d_18(), {"gpus": "t4", "batch": 2, "cudnn": "none"}
    assert gpuplan.estimate(video, (3, 112, 112), **quick)["model"]["input_shapes"] == [[2, 3, 16, 112, 112]]
    assert gpuplan.estimate(video, "8x64x96", **quick)["input_size"] == [8, 64, 96]
    with pytest.raises(gpuplan.PlanError, match="takes images of HxW"):
        gpuplan.estimate(nn.Conv2d(3, 4, 1), "8x64x96", **quick)


def test_attention_without_a_fused_kernel_gains_nothing_from_mixed_precision():
    run("import", f"{case('odd_ones.py')}:three_axis_attention", *HERE, "--input", 64, "--output", "net.yaml")
    plain, mixed = (
        result("--model", "net.yaml", "--gpu", "4090", "--precision", precision, *QUICK)["batch_size"]
        for precision in ("fp32", "amp-fp16")
    )
    # On the simulated card 81 runs in either precision and 86 in neither. The margin is worth four images.
    assert 77 <= mixed <= plain <= 81


def test_timms_flags_are_read():
    script = case("timm.sh")
    refusal = result("check", "--model", "timm:resnet50", "--config", script, "--gpu", "3090", *QUICK, status=2)
    assert "'convnext_large'" in message(refusal, "other-network")
    script.write_text(script.read_text().replace("convnext_large", "resnet18 --num-classes 10"))
    plan = result("--config", script, "--gpu", "2x3090", *QUICK, "--in-place")
    assumed = [plan["assumed"][name] for name in ("precision", "layout", "ema", "optimizer")]
    assert (assumed, plan["input_size"]) == (["amp-fp16", "nhwc", True, "adamw"], [384, 384])
    assert plan["model"]["parameters"] == 11_181_642  # As torchvision counts a ResNet-18 with ten classes.
    assert unread(plan) == [] and plan["checkpoint"]["recomputed_share"] > 0.9
    (words,) = commands_run_by(script)
    assert (words[1], words[words.index("-b") + 1], parsed(words, lr=float).lr) == (
        "2",
        str(plan["batch_per_gpu"]),
        0.004,
    )


def test_timms_saved_arguments_are_read():
    given = {
        "model": "resnet18",
        "batch_size": 64,
        "opt": "sgd",
        "amp": True,
        "amp_dtype": "bfloat16",
        "img_size": None,
        "input_size": None,
        "model_ema": False,
        "model_ema_decay": 0.9998,
        "grad_accum_steps": 1,
        "lr": None,
    }
    config = saved("args.yaml", yaml.safe_dump(given))
    plan = result(
        "--model",
        "timm:resnet18",
        "--config",
        config,
        "--gpu",
        "3090",
        "--input",
        160,
        "--ema",
        "on",
        *QUICK,
        "--in-place",
    )
    assert (plan["assumed"]["precision"], unread(plan)) == ("amp-bf16", [])
    assert yaml.safe_load(config.read_text()) == {
        **given,
        "batch_size": plan["batch_size"],
        "img_size": 160,
        "model_ema": True,
    }


def test_timms_flags_lie_over_the_file_that_they_name():
    script = saved("a.sh", "./distributed_train.sh 1 /data --model resnet18 --img-size 224 -c recipe.yaml\n")
    common = ("--config", script, "--gpu", "t4", *QUICK)
    assert "recipe.yaml" in unread(result(*common, status=4))[0]
    recipe = saved("recipe.yaml", "model: resnet50\nbatch_size: 48\nimg_size: 448\namp: true\n")
    report = result("check", *common)
    assert (report["model"]["name"], report["batch_size"], report["input_size"]) == ("resnet18", 48, [224, 224])
    assert (report["assumed"]["precision"], report["assumed"]["prefetch"]) == ("amp-fp16", True)
    batch = result(*common, "--in-place")["batch_size"]
    assert script.read_text().endswith(f"recipe.yaml --batch-size {batch}\n") and "48" in recipe.read_text()


def test_a_job_that_no_import_can_follow_is_sent_to_plan_try():
    saved("lit.py", "import torch\nclass Lit(torch.nn.Conv2d):\n    def training_step(self): ...\nnet = Lit(3, 4, 3)\n")
    common = ("--gpu", "4090", *HERE)
    for model, reason in [
        ("lit.py:net", "training_step of its own"),
        ("torchvision:maskrcnn_resnet50_fpn", "is a detector"),
    ]:
        said = run("--model", model, *common, status=2).stderr
        assert reason in said and "plan try --gpu CARD -- python train.py --batch-size {batch}" in said
    assert "plan try --gpu CARD -- yolo train model=yolov8n.pt data=" in run("--model=yolov8n.pt", status=2).stderr
    for name, text, command in [
        ("train.sh", "yolo train model=yolo11n.yaml batch=8", "bash {config}"),
        ("cfg.yaml", "task: detect\nmodel: yolo11n.yaml\nimgsz: 640\nbatch: 8\n", "yolo train cfg={config}"),
    ]:
        assert (
            f"plan try --gpu CARD --config {name} -- {command}" in run("--config", saved(name, text), status=2).stderr
        )
