"""Exit 0 means that the user's job fits. tests/trial/test_doubts.py has the same for a user's own command."""

import re
import shlex
import sys
from pathlib import Path

import gpuplan
import pytest
import yaml
from harness import SAMPLES, SHARED, SMALL, STAND_IN, case, codes, doubts, message, on_stand_in, result, run, saved

QUICK = ("--cudnn", "none", "--no-advice")
S = ("--model", SMALL, "--gpu", "t4", *QUICK)


def test_a_doubt_has_the_same_verdict_in_each_form_and_nothing_is_written():
    config = case("unread_size.yaml")
    before = config.read_bytes()
    done = run(*S, "--config", config, "--in-place", "--html=page.html", status=4)
    assert (
        done.stdout.startswith("Not established: batch") and "doubt [unread-setting] unread_size.yaml:2:" in done.stdout
    )
    assert '<h1 class="not-established">Not established' in Path("page.html").read_text()
    report = result(*S, "--config", config, "--output=out.yaml", status=4)
    assert (report["verdict"], report["fits"], report["obstacle"]) == ("not-established", False, None)
    assert (report["written"], report["changes"]) == (None, []) and report["gpus"][0]["needed_bytes"] > 0
    assert config.read_bytes() == before and not Path("out.yaml").exists()
    assert gpuplan.plan(SMALL, gpus="t4", config=str(config), cudnn="none")["verdict"] == "not-established"
    assert gpuplan.plan(SMALL, gpus="t4", config=str(config), cudnn="none", ignore=["img_size", "x"])["fits"]


@pytest.mark.parametrize(
    ("flag", "side"), [("--bind=input_size=img_size", 640), ("--input=640", 640), ("--ignore=img_size", 192)]
)
def test_an_unread_size_is_settled_once_it_is_bound_given_or_ignored(flag, side):
    config = case("unread_size.yaml")
    report = result(*S, "--config", config, "--in-place", flag)
    assert (report["verdict"], report["input_size"]) == ("fits", [side, side])
    assert yaml.safe_load(config.read_text()) == {"batch_size": report["batch_size"], "img_size": 640}
    assert bool(re.search(r"^  ignored +img_size$", run("check", *S, "--config", config, flag).stdout, re.M)) == (
        "ignore" in flag
    )


def test_another_size_than_the_configs_settles_nothing():
    run(*S, "--config", case("unread_size.yaml"), "--input=320", "--in-place", status=4)


def test_a_doubt_is_named_beside_a_fault():
    report = result("check", *S, "--config", case("unread_size.yaml"), "--batch=9999", status=1)
    assert report["verdict"] == "does-not-fit" and len(doubts(report)) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", 'python train.py --batch_size 8 --img-size 640 --amp "$@" $MORE\n'),
        ("a.yaml", "batch_size: 8\nnet: {arch: vit, 'my key': {ema: true}}\n"),
        ("a.py", "_base_ = ['../gone one.py']\nbatch_size = 8\n"),
    ],
)
def test_what_each_doubt_says_to_type_settles_it(name, text):
    command = ("check", *S, "--config", saved(name, text))
    said = doubts(result(*command, status=4))
    assert result(*command, *(word for each in said for word in shlex.split(each[each.rindex("--ignore") :])))["fits"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", "python train.py --batch_size 32 --device cuda:0\n"),
        ("a.sh", "python train.py --batch_size 32 --gpu 0\n"),
        ("a.sh", "python train.py --gpu-id=1 --batch_size 32\n"),
        ("a.sh", "CUDA_VISIBLE_DEVICES=1 python train.py --batch_size 32\n"),
        ("a.yaml", "batch_size: 32\ntrainer: {devices: 1}\n"),
        ("a.py", "batch_size = 32\ndevice = 'cuda:1'\n"),
    ],
)
def test_a_script_that_takes_one_gpu_is_planned_for_one(name, text):
    alone = result(*S)
    report = result(*S, "--gpu", "t4", "--config", saved(name, text), "--in-place")
    assert (report["chunk_sizes"], report["gpus"][0]["context_bytes"]) == (
        alone["chunk_sizes"],
        alone["gpus"][0]["context_bytes"],
    )
    assert Path(name).read_text() == text.replace("32", str(alone["batch_size"]))


def test_the_one_gpu_is_the_one_that_the_script_names():
    assert len(result(*S, "--gpu", "t4", "--config", case("one_device.sh"))["gpus"]) == 1
    script = saved("a.sh", "python train.py --batch_size 8 --device cuda:1\n")
    assert result(*S, "--gpu", "1060", "--config", script)["gpus"][0]["name"] == "GTX 1060 6GB"
    flags = ("--model", SMALL, "--config", script, "--cudnn", STAND_IN)
    assert "chunk-count" in codes(result("check", *flags, status=1, **on_stand_in()))
    launched = saved("b.sh", "torchrun --nproc_per_node 2 train.py --batch_size 8 --device cuda:0\n")
    assert result("check", *S, "--gpu", "t4", "--config", launched)["chunk_sizes"] == [8, 8]


@pytest.mark.parametrize(
    "text", [None, "batch_size: 8\ninput_size: 300\nhidden_size: 64\n", "batch_size: 8\ngru: {input_size: 128}\n"]
)
def test_the_width_of_a_layer_is_no_image_size(text):
    config = saved("a.yaml", text) if text else case("lstm.yaml")
    before = config.read_text()
    report = result(*S, "--config", config, "--in-place", status=4)
    assert report["input_size"] == [192, 192] and "width of a layer" in doubts(report)[0]
    batch = result(*S, "--config", config, "--in-place", "--input=64", "--ignore=input_size")["batch_size"]
    assert config.read_text() == re.sub(r"batch_size: \d+", f"batch_size: {batch}", before)


def test_a_key_that_contradicts_a_flag_stops_the_writing_until_it_is_changed():
    config = case("other_precision.yaml")
    before, command = config.read_text(), (*S, "--config", config, "--precision=amp-fp16", "--in-place")
    assert "other_precision.yaml:2: " in (said := message(result(*command, status=2), "manual-edit"))
    assert "Change it to 16-mixed" in said and config.read_text() == before
    config.write_text(before.replace("precision: 32", "precision: 16-mixed"))
    assert message(result(*command), "manual-edit").endswith("give plan check --precision amp-fp16")
    assert result("check", *S, "--config", config, "--precision=amp-fp16")["fits"]


@pytest.mark.parametrize("command", ["check", "estimate", "--in-place"])
def test_with_no_gpu_there_is_no_verdict(command):
    report = result(command, "--config", case("too_large.sh"), *QUICK, status=4)
    assert (report["verdict"], report["fits"]) == ("not-established", False) and "--gpu" in doubts(report)[0]


def test_a_card_that_the_installed_pytorch_has_no_kernels_for():
    """The tests' PyTorch is built for sm_70 and later."""
    flags = ("--model", SMALL, "--python", sys.executable, "--batch=2", "--cudnn", "none")
    assert "sm_61; it was built for sm_70" in message(result(*flags, "--gpu=1080ti"), "unsupported-card")
    assert "unsupported-card" not in codes(result(*flags, "--gpu=v100", "--gpu=4090", "--gpu=5090", "--batch=3"))
    assert "no kernels" in doubts(result(*flags, "--no-measure", status=4, **on_stand_in("Old:61:1200:0")))[0]


def test_a_network_of_one_size_says_that_no_other_was_tried():
    fixed = ("--model", saved("net.yaml", SMALL.read_text() + "sizes: {fixed: true}\n"), "--gpu=t4", *QUICK)
    done = run(*fixed, "--solve=scale", "--batch=2")
    assert done.stdout.startswith("Fits: batch 2 at 192x192") and "note [fixed-size]" in done.stdout
    assert "the size is fixed, so no other was tried" in run(*fixed).stdout


UPSTREAM = sorted(path for path in (SHARED / "configs").glob("*/*") if "Saccade" not in path.name)


@pytest.mark.parametrize(
    "config",
    [*UPSTREAM, *(SAMPLES / name for name in ("pose.py", "scnn.sh", "objects_as_points.sh", "pspnet.py"))],
    ids=lambda path: path.name,
)
def test_a_stock_config_raises_no_doubt(config):
    model = ["--model=improved-body-parts"] if config.name == "config" else []
    assert doubts(result("--config", config, *model, "--gpu=3090", *QUICK)) == []
