"""A verdict is about the network and the job that the config describes, or it says how it is not."""

import json
from pathlib import Path

import pytest
import yaml
from harness import ROOT, SAMPLES, SHARED, SMALL, case, codes, message, result, run, saved, unread
from readers import commands_run_by, objects_as_points_options

QUICK = ("--cudnn", "none", "--no-advice")
CARD = ("--gpu", "3090", *QUICK)


def other_network(*arguments):
    """The reason that is given, where there is no verdict."""
    done = run(*arguments, *CARD, "--json", status=2)
    report = json.loads(done.stdout)
    assert (report["fits"], codes(report)) == (False, {"other-network"})
    assert message(report, "other-network") in done.stderr
    return message(report, "other-network")


def keypoint_config(name, **db):
    config = json.loads((SAMPLES / "CenterNet-104.json").read_text())
    config["db"].update(db)
    return saved(name, json.dumps(config, indent=1))


def test_another_backbone_is_refused_or_planned_as_itself():
    script = case("dla.sh")
    reason = other_network("check", "--model", "centernet-hourglass", "--config", script)
    assert reason.startswith("dla.sh:1: ") and "--model centernet-dla-34" in reason
    assert result("check", "--config", script, "--gpu", "1080ti", *QUICK)["model"]["name"] == "centernet-dla-34"


def test_an_absent_key_chooses_the_trainers_default_network():
    script = saved("a.sh", "python main.py ctdet --batch_size 4\n")
    assert "without --arch the trainer takes 'dla_34'" in other_network(
        "--model", "centernet-hourglass", "--config", script
    )


# Counted on the modules of xingyizhou/CenterNet, with 80 classes.
OBJECTS_AS_POINTS = {
    "dla_34": 20_188_892,
    "hourglass": 191_284_008,
    "res_18": 15_820_372,
    "res_34": 25_928_532,
    "res_50": 34_443_348,
    "res_101": 53_435_476,
    "res_152": 69_079_124,
    "resdcn_18": 14_437_349,
    "resdcn_34": 24_545_509,
    "resdcn_50": 30_681_061,
    "resdcn_101": 49_673_189,
    "resdcn_152": 65_316_837,
}


@pytest.mark.parametrize("arch", OBJECTS_AS_POINTS)
def test_each_backbone_is_corrected_for_one_gpu_as_itself(arch):
    script = saved("a.sh", f"python main.py ctdet --arch {arch} --batch_size 96 --master_batch 5 --gpus 0,1,2,3\n")
    plan = result("--config", script, "--gpu", "1080ti", *QUICK, "--in-place")
    options = objects_as_points_options(script)
    assert (plan["model"]["parameters"], unread(plan)) == (OBJECTS_AS_POINTS[arch], [])
    assert (options.gpus, options.batch_size, options.master_batch_size) == (
        "0",
        plan["batch_size"],
        plan["batch_size"],
    )


def test_the_data_set_gives_the_classes_and_the_size():
    report = result("check", "--config", saved("a.sh", "python main.py ctdet --dataset pascal --batch_size 8\n"), *CARD)
    # Each class is one filter of 256 weights and a bias.
    assert (report["model"]["parameters"], report["input_size"]) == (OBJECTS_AS_POINTS["dla_34"] - 60 * 257, [384, 384])


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("multi_pose", "'multi_pose'"),
        ("ctdet --arch dlav0_34", "'dlav0_34'"),
        ("ctdet --down_ratio 2", "'--down_ratio'"),
    ],
)
def test_what_is_not_built_in_is_refused_by_name(words, named):
    assert named in other_network("--config", saved("a.sh", f"python main.py {words} --batch_size 8\n"))


def test_deformable_convolution_keeps_one_images_columns():
    def saved_bytes(layer):
        steps = f"  - x = conv(image, 64, 1)\n  - return {layer}\n"
        saved("net.yaml", f"format: 1\ninputs:\n  image: tensor([batch, 3, height, width])\nnetwork:\n{steps}")
        return result("estimate", "--model", "net.yaml", "--batch", 4, "--input", 128, *CARD)["gpus"][0]["saved_bytes"]

    extra = saved_bytes("deform_conv(x, tensor([1]), tensor([1]), 64)") - saved_bytes("conv(x, 64, 3, bias=true)")
    assert extra == pytest.approx((64 * 9 + 1) * 128 * 128 * 4, rel=0.001)


def test_the_files_name_selects_the_model():
    config = keypoint_config("CenterNet-104.json")
    assert "--model centernet-104" in other_network("check", "--model", "centernet-52", "--config", config)
    assert result("--config", config, *CARD)["model"]["name"] == "centernet-104"
    choices = run("--config", keypoint_config("mine.json"), *CARD, status=2).stderr
    assert "centernet-104, centernet-52, cornernet" in choices


@pytest.mark.parametrize("name", ["CornerNet_Squeeze.json", "renamed.json"])
def test_squeeze_is_never_corrected_as_cornernet(name):
    config = keypoint_config(name, output_sizes=[[64, 64]])
    assert "--model cornernet-squeeze" in other_network("--model", "cornernet", "--config", config, "--in-place")


@pytest.mark.parametrize("upstream", [False, True], ids=["sample", "upstream"])
def test_cornernet_lite(upstream):
    folder = SHARED / "configs/princeton-vl-CornerNet-Lite" if upstream else Path()
    if not folder.exists():
        pytest.skip("the upstream configs are other people's files, and are not there")
    keypoint_config("CornerNet_Squeeze.json", output_sizes=[[64, 64]])
    keypoint_config("CornerNet_Saccade.json", input_size=[255, 255], output_sizes=[[64, 64]], att_sizes=[[16, 16]])
    for model in ((), ("--model", "cornernet")):
        assert "'CornerNet_Saccade'" in other_network(*model, "--config", folder / "CornerNet_Saccade.json")
    plan = result("--config", folder / "CornerNet_Squeeze.json", *CARD, "--output", "out/CornerNet_Squeeze.json")
    written = json.loads(Path("out/CornerNet_Squeeze.json").read_text())
    assert plan["model"]["parameters"] == 31_771_852  # Counted on the module of princeton-vl/CornerNet-Lite.
    assert (written["system"]["chunk_sizes"], written["db"]["output_sizes"]) == ([plan["batch_size"]], [[64, 64]])


@pytest.mark.parametrize(
    ("sample", "model"),
    [
        ("pose.py", "hourglass"),
        ("scnn.sh", "scnn"),
        ("ademxapp.sh", "ademxapp"),
        ("body_parts.py", "improved-body-parts"),
        ("objects_as_points.sh", "centernet-hourglass"),
        ("pspnet.py", "pspnet"),
        ("CenterNet-52.json", "centernet-52"),
    ],
)
def test_each_sample_is_recognised_and_read_whole(sample, model):
    plan = result("--config", SAMPLES / sample, *CARD)
    assert (plan["model"]["name"], unread(plan)) == (model, [])


def test_an_unknown_config_gets_the_choices():
    error = run("--config", case("lightning.yaml"), *CARD, status=2).stderr
    assert "--trainer" in error and "mmsegmentation" in error and "--model" in error and "pspnet" in error


def test_a_config_of_another_trainer_gets_no_verdict():
    assert "--trainer cornernet" in other_network("--model", "pspnet", "--config", SAMPLES / "CenterNet-52.json")


def test_an_unknown_trainers_settings_are_each_reported_and_the_headline_says_so():
    arguments = ("check", "--model", SMALL, "--config", case("lightning.yaml"), *CARD)
    Path("lightning.yaml").write_text(Path("lightning.yaml").read_text().replace("devices: 4", "devices: auto"))
    report = result(*arguments, status=4)
    assert sorted({finding["line"] for finding in report["findings"] if finding["code"] == "unread-setting"}) == [
        4,
        5,
        6,
        7,
        10,
    ]
    assert run(*arguments, status=4).stdout.startswith("Not established: batch")
    told = unread(
        result(*arguments, "--precision", "amp-bf16", "--autotune", "on", "--input", 448, "--batch", 8, status=4)
    )
    assert len(told) == len(unread(report)) - 3
    assert unread(result("check", "--model", SMALL, "--config", "lightning.yaml", *QUICK, status=4)) == unread(report)


@pytest.mark.parametrize(
    ("line", "is_reported"),
    [
        *(
            (line, True)
            for line in (
                "imgsz: 1280",
                "IMG_SIZE: [640, 640]",
                "use_amp: true",
                "AMP: {ENABLED: true}",
                "fp16: {loss_scale: 512}",
                "arch: vit_h",
                "ema: {decay: 0.99}",
                "gradient_accumulation_steps: 8",
                "gradient_checkpointing: true",
                "world_size: 8",
                "val_batch_size: 3",
                "optimizer: adam",
                "gpus: [0, 1]",
                "defaults: [model/big]",
                "optimizer: {name: adamw}",
            )
        ),
        *(
            (line, False)
            for line in (
                "use_amp: false",
                "AMP: {ENABLED: false}",
                "precision: 32",
                "accumulate: 1",
                "ema: null",
                "size: large",
                "checkpoint: last.pt",
                "lr: 0.1",
                "gpus: 0",
                "model: Small",
                "img_size: 192",
                "optimizer: sgd",
                "val_batch_size: 2",
                "test: {img_size: 999}",
            )
        ),
    ],
)
def test_what_looks_as_if_it_decides_memory(line, is_reported):
    report = result(
        "check",
        "--model",
        SMALL,
        "--config",
        saved("a.yaml", f"batch_size: 2\n{line}\n"),
        *CARD,
        status=4 * is_reported,
    )
    assert [text.split(": ")[0] for text in unread(report)] == ["a.yaml:2"] * is_reported


def test_hrnets_keys_and_defaults():
    config = saved("a.yaml", (SAMPLES / "yacs.yaml").read_text().replace("GPUS: (0,1,2,3)\n", ""))
    assert "'seg_hrnet'" in other_network("--config", config)
    own = ("--model", SMALL, "--config", config, "--gpu", "2x3090", *QUICK)
    report = result("check", *own, status=4)
    assert (report["model"]["trainer"], report["chunk_sizes"], report["input_size"]) == ("hrnet", [3], [512, 1024])
    assert report["assumed"]["autotune"] and "seg_hrnet" in unread(report)[0]
    plan = result(*own, "--ignore=seg_hrnet", "--input", "256x384", "--in-place")
    written = yaml.safe_load(config.read_text())
    assert (written["GPUS"], written["TRAIN"]["IMAGE_SIZE"]) == ([0, 1], [384, 256])
    assert written["TRAIN"]["BATCH_SIZE_PER_GPU"] == plan["batch_per_gpu"]


def test_ultralytics_keys_and_defaults():
    script = saved("a.sh", "yolo detect train model=yolo11s.yaml batch=0.7 device=0,1\nyolo val batch=1\n")
    assert "'yolo11s.yaml'" in other_network("--config", script)
    plan = result("--model", SMALL, "--config", script, *CARD, "--ignore=model", "--in-place")
    assert (plan["input_size"], plan["assumed"]["precision"], plan["assumed"]["ema"]) == ([640, 640], "amp-fp16", True)
    assert [words[-2:] for words in commands_run_by(script)] == [
        [f"batch={plan['batch_size']}", "device=0"],
        ["val", "batch=1"],
    ]


def test_detectron2_is_refused_by_name():
    assert "'GeneralizedRCNN'" in other_network("--config", case("detectron_child.yaml"))


def test_a_trainer_of_ones_own():
    keys = "settings: {batch_per_gpu: loader.n, precision: {key: fast, values: {'true': amp-bf16}}, input_side: {key: side, default: 96}}"
    trainer = saved("mine.yaml", f"format: 1\ntraining: {{optimizer: rmsprop}}\nconfig:\n  {keys}\n")
    arguments = (
        "--model",
        SMALL,
        "--trainer",
        trainer,
        "--config",
        saved("a.yaml", "loader: {n: 5}\nfast: true\n"),
        "--gpu",
        "2x3090",
        *QUICK,
    )
    report = result("check", *arguments)
    assert (report["chunk_sizes"], report["input_size"], report["model"]["trainer"]) == ([5, 5], [96, 96], "mine")
    assert (report["assumed"]["optimizer"], report["assumed"]["precision"]) == ("rmsprop", "amp-bf16")
    assert "the trainer" in run(*arguments, "--output", trainer, status=2).stderr
    trainer.write_text(trainer.read_text().replace("batch_per_gpu", "batch_per_gup"))
    assert "mine.yaml:4: " in run("check", *arguments, status=2).stderr


@pytest.mark.parametrize("trainer", sorted(path.stem for path in (ROOT / "models/trainers").iterdir()))
def test_any_network_goes_under_any_trainer(trainer):
    report = result(
        "estimate", "--model", SMALL, "--trainer", trainer, "--batch", 2, "--input", 256, "--gpu", "v100-32gb", *QUICK
    )
    assert report["model"]["trainer"] == trainer
    assert f"| `{trainer}` |" in (ROOT / "docs/trainers.md").read_text()
