"""A flag is honoured or reported."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from harness import SAMPLES, SMALL, STAND_IN, codes, message, on_stand_in, result, run

QUICK = ("--cudnn", "none", "--no-advice")
S = ("--model", SMALL, "--gpu", "t4", *QUICK)


def unused(report):
    return [finding["message"] for finding in report["findings"] if finding["code"] == "unused-flag"]


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ("--batch 30", "--max-batch 8"),
        ("--batch 30", "--multiple-of 8"),
        ("--chunks 30", "--max-batch 8"),
        ("--solve scale", "--max-batch 8"),
        ("--solve scale", "--multiple-of 8"),
        ("--image 500x500", "--max-batch 8"),
        ("--image 500x500", "--input 64"),
        ("--input 64 --mode infer --solve batch", "--image 500x500"),
        ("--mode train", "--image 500x500"),
        ("--mode infer", "--validation autograd"),
        ("--mode infer", "--optimizer adam"),
        ("--mode infer", "--zero-grad after-step"),
        ("--mode infer", "--parallel ddp"),
        ("--mode infer", "--test-batch 2"),
        ("--framework torch7", "--precision bf16"),
        ("--framework mxnet-1.0", "--precision bf16"),
        ("--framework pytorch-1.9", "--precision amp-bf16"),
        ("--framework torch7", "--parallel ddp"),
        ("--framework torch7", "--validation autograd"),
        ("--framework pytorch-1.5", "--tf32 on"),
        ("", "--shares-gradients on"),
        ("", "--distributed-alone on"),
    ],
)
def test_a_flag_without_effect_is_named_and_changes_nothing(flags, idle):
    without = result(*S, *flags.split())
    report = result(*S, *flags.split(), *idle.split())
    (warning,) = unused(report)
    assert warning.startswith(idle.split()[0])
    assert f"warning: {warning}\n" == run(*S, *flags.split(), *idle.split()).stderr.splitlines(True)[-1]
    assert (report["gpus"], unused(without)) == (without["gpus"], [])


@pytest.mark.parametrize(
    "flags",
    [
        "--batch 32 --multiple-of 8 --max-batch 32",
        "--max-batch 8 --multiple-of 4",
        "--scales 1,2 --input 64",
        "--mode infer --solve batch --image 500x500",
        "--scales 1 --test-batch 2",
        "--parallel dp",
        "--framework pytorch-1.5 --tf32 off",
    ],
)
def test_a_flag_that_is_honoured_draws_no_warning(flags):
    assert unused(result(*S, *flags.split())) == []


def test_other_flags_without_effect():
    assert "--chunks" in unused(result(*S, "--gpu", "t4", "--scales", 1, "--chunks", "1,1"))[0]
    assert "only the first GPU" in unused(result(*S, "--gpu", "t4", "--mode", "infer"))[0]
    assert "--engines was not used" in run(*S, "--engines").stderr
    ini = ("--model", "improved-body-parts", "--config", SAMPLES / "body_parts.ini", "--gpu", "3090", *QUICK)
    assert "--rescale" in unused(result(*ini, "--rescale"))[0]
    without_gpu = run(
        "--model", SMALL, "--cudnn", "none", "--advise", "--solve", "both", "--batch", 9, "--max-batch", 8
    )
    assert all(f"{flag} was not used" in without_gpu.stderr for flag in ("--advise", "--solve both", "--max-batch 8"))


def test_the_image_is_used_in_training_for_a_configs_test_scales():
    common = ("--model", "pspnet", "--config", SAMPLES / "pspnet.py", "--gpu", "3090", "--mode", "train", *QUICK)
    report = result(*common, "--image", "2000x4000")
    assert "2000x4000" in message(report, "out-of-memory")
    assert unused(report) == []


def test_the_largest_input_is_solved_for_the_chunks_given():
    def side(*flags):
        return result("--model", SMALL, *QUICK, "--solve", "scale", *flags)["input_size"][0]

    common = ("--model", SMALL, *QUICK, "--gpu", "2xt4", "--chunks", "14,2")
    report = result(*common, "--solve", "scale")
    assert report["chunk_sizes"] == [14, 2]
    assert report["input_size"][0] < side("--gpu", "2xt4", "--batch", 16)
    run("estimate", *common, "--input", report["input_size"][0] + 32, status=1)


def test_bfloat16_moves_on_from_a_pinned_version_that_lacks_it():
    report = result("--model", "hourglass", "--gpu", "t4", "--precision", "bf16", *QUICK)
    assert (report["framework"], report["assumed"]["precision"]) == ("pytorch-2.10", "bf16")
    assert result("--model", "scnn", "--gpu", "t4", "--precision", "bf16")["assumed"]["precision"] == "fp32"


def test_a_framework_that_cannot_run_on_the_card_is_a_risk():
    common = ("--model", SMALL, *QUICK, "--framework", "pytorch-0.4")
    assert "H200" in message(result(*common, "--gpu", "v100", "--gpu", "h200"), "unsupported-card")
    assert "risk [unsupported-card]" in run(*common, "--gpu", "h200").stdout
    assert "risk [unsupported-card]" in run(*common).stdout
    assert "unsupported-card" not in codes(result(*common, "--gpu", "v100"))


def test_a_configs_autotune_setting_holds_at_test():
    common = ("--model", "pspnet", "--image", "1024x2048", "--gpu", "1060", *QUICK)
    from_config = result(*common, "--config", SAMPLES / "pspnet_base.py")
    by_flag = result(*common, "--scales", "0.5,0.75,1,1.25,1.5,1.75,2", "--autotune", "on")
    assert from_config["assumed"]["autotune"]
    assert from_config["gpus"] == by_flag["gpus"]
    assert not result(*common)["assumed"]["autotune"]


@pytest.mark.parametrize("model", [SMALL, "fcn"])
def test_ddp_on_one_gpu_is_shown_as_assumed(model):
    common = ("estimate", "--model", model, "--gpu", "t4", "--batch", 2, *QUICK)
    plain, wrapped = result(*common), result(*common, "--parallel", "ddp")
    assert wrapped["gpus"][0]["peak_allocated_bytes"] > plain["gpus"][0]["peak_allocated_bytes"]
    assert (plain["assumed"]["distributed_alone"], wrapped["assumed"]["distributed_alone"]) == (False, True)
    assert "ddp" in run(*common, "--parallel", "ddp").stdout
    assert "ddp" not in run(*common).stdout


@pytest.mark.parametrize(
    "command", ["solve", "estimate", "check", "try", "explain", "measure", "import", "gpus", "models"]
)
def test_each_command_has_its_own_help_with_an_example_that_runs(command):
    text = run(command, "--help").stdout
    assert f"Usage: plan {command}" in text
    assert max(map(len, text.splitlines())) <= 80
    assert ("--in-place" in text) == (command in ("solve", "try"))
    assert f"plan {command}" in run("--help").stdout
    example = shlex.split(re.search(r"Example:\n  plan (.*)", text)[1])
    if command == "try":  # tests/trial has scripts for it.
        assert "Launch 1: batch 2" in run(*example, status=2).stderr
        return
    shutil.copy(SAMPLES / "CenterNet-104.json", ".")
    Path("train.log").write_text("CUDA out of memory")
    Path("python").write_text(f"#!/bin/sh\ncat {SMALL}\n")  # Stands in for the importer.
    Path("python").chmod(0o755)
    stand_ins = {"measure": ["--cudnn", STAND_IN, "--model", SMALL], "import": ["--python", "./python"], "check": QUICK}
    done = run(*example, *stand_ins.get(command, []), status=1 if command == "check" else 0, **on_stand_in())
    assert done.stdout
