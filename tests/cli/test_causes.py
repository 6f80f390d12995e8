"""The GPUs that a plan uses; and a headline and advice that follow what is really in the way."""

from pathlib import Path

import pytest
from harness import MIB, SMALL, codes, message, result, run

FORMULAS = ("--cudnn", "none")
QUICK = (*FORMULAS, "--no-advice")


def headline(*arguments):
    return " ".join(run(*arguments, "--no-advice", status=1).stdout.split("Tensors and")[0].split())


def remedies(report):
    return {remedy["code"]: remedy for remedy in report["advice"]}


@pytest.mark.parametrize("position", range(3))
def test_a_small_card_does_not_hold_back_the_large_ones(position):
    def cards(names):
        return ("--model", "fcn", *QUICK, *(f"--gpu={name}" for name in names))

    large = ["a100-80gb"] * 2
    mixed = cards([*large[:position], "a100-80gb:6GiB", *large[position:]])
    best, report = result(*cards(large)), result(*mixed)
    assert report["chunk_sizes"] == best["chunk_sizes"]
    assert report["cuda_visible_devices"] == ",".join(str(gpu) for gpu in range(3) if gpu != position)
    assert f"CUDA_VISIBLE_DEVICES={report['cuda_visible_devices']}" in message(report, "gpu-left-out")
    assert "only 3," in message(report, "fewer-gpus")
    # The answer can also be asked for.
    assert result(*mixed, "--batch", best["batch_size"])["chunk_sizes"] == best["chunk_sizes"]


@pytest.mark.parametrize("listed", ["--gpus 0,1 ", ""])
def test_a_trainers_own_list_of_gpus_is_the_only_numbering(listed):
    Path("train.sh").write_text(f"python issegm/voc.py {listed}--batch-images 16\n")
    report = result(*"--model ademxapp --gpu 1080ti --gpu 3090 --config train.sh --in-place".split())
    assert " --gpus 1" in Path("train.sh").read_text()
    assert "CUDA_VISIBLE_DEVICES" not in message(report, "gpu-left-out")


def test_a_limit_on_the_total_may_be_met_best_by_fewer_gpus():
    common = ("--model", "fcn", *QUICK, "--gpu", "3x3090")
    assert result(*common, "--max-batch", 8)["chunk_sizes"] == [4, 4]
    assert result(*common, "--max-batch", 9)["chunk_sizes"] == [3, 3, 3]
    assert "chunk-split" in codes(result(*common, "--batch", 8, status=1))


def test_advice_on_scales_quotes_the_answers_own_figures():
    common = ("--model", "pspnet", "--gpu", "1060", "--image", "1024x2048", "--scales", "1,2")
    report = result(*common)
    quoting = [remedy for remedy in report["advice"] if "instead of" in remedy["gain"]]
    assert quoting
    for remedy in quoting:
        followed = result(*common, "--no-advice", *remedy["plan_flag"].split())
        assert remedy["gain"] == f"scale {followed['largest_scale']} instead of {report['largest_scale']}"
        assert remedy["reaches_goal"] == (followed["scales"] == [1, 2])


def test_advice_on_the_largest_input_is_about_the_input():
    common = ("--model", SMALL, "--gpu", "t4:2GiB", *FORMULAS, "--solve", "scale", "--batch", 8)
    report = result(*common, "--advise")
    followed = result(*common, "--precision", "amp-fp16")
    sizes = ("x".join(map(str, each["input_size"])) for each in (followed, report))
    assert remedies(report)["mixed-precision"]["gain"] == "input {} instead of {}".format(*sizes)


@pytest.mark.parametrize("given", ["--batch 140", "--chunks 130,2", "--batch 140 --max-batch 8"])
def test_every_remedy_that_claims_the_goal_reaches_it(given):
    common = ("--model", SMALL, *FORMULAS, *given.split())
    card = ("--gpu", "2xt4:2GiB" if "chunks" in given else "t4:2GiB")
    reaching = [remedy for remedy in result(*common, *card, status=1)["advice"] if remedy["reaches_goal"]]
    assert {"mixed-precision", "smaller-input", "larger-card"} <= {remedy["code"] for remedy in reaching}
    for remedy in reaching:
        assert result(*common, *(() if remedy["code"] == "larger-card" else card), *remedy["plan_flag"].split())["fits"]


def test_running_out_in_validation():
    Path("net.yaml").write_text(SMALL.read_text() + "testing: {image: 4000x4000}\n")
    Path("train.yaml").write_text("batch_size: 8\n")
    common = ("--model", "net.yaml", "--gpu", "t4:2GiB", "--validation", "as-test", *FORMULAS)
    report = result(*common, "--batch", 8, status=1)
    assert report["obstacle"] == "validation"
    assert "whole 4000x4000 image" in message(report, "out-of-memory")
    assert "smaller batch" not in message(report, "out-of-memory")
    assert report["advice"][0]["plan_flag"] == "--validation none"
    assert not {"accumulation", "smaller-input"} & set(remedies(report))
    assert headline(*common).startswith("Trains, but does not fit in validation")
    assert "runs out of memory in validation" in headline("check", *common, "--config", "train.yaml")
    assert result(*common, "--batch", 8, "--validation", "none")["fits"]


@pytest.mark.parametrize(
    ("flags", "way_out"),
    [
        ("--model pspnet --gpu t4:3GiB", "Use a smaller input or a larger card"),  # Its batch norm needs two images.
        ("--model pspnet --gpu t4:3GiB --batch 2", "Use a smaller input or a larger card"),
        ("--model pspnet --gpu t4:3GiB --batch 3", "Use a smaller batch"),
        ("--model scnn --gpu t4:1GiB", "Use a larger card"),  # It takes one size only.
        ("--model pspnet --gpu t4 --multiple-of 64", "Relax --multiple-of"),
        ("--model pspnet --gpu t4:3GiB --mode infer --batch 64", "Use a smaller batch"),
    ],
)
def test_the_way_out_is_one_that_exists(flags, way_out):
    report = result(*flags.split(), *QUICK, status=1)
    assert (report["obstacle"], way_out in message(report, "out-of-memory")) == ("memory", True)
    assert ("even with the smallest batch" in headline(*flags.split(), *FORMULAS)) == ("--batch" not in flags)


def test_short_only_of_the_margin():
    Path("train.yaml").write_text("batch_size: 64\n")
    common = ("--model", SMALL, "--config", "train.yaml", *FORMULAS, "--margin", "30%")
    needed = result("estimate", *common, "--gpu", "t4")["gpus"][0]["expected_bytes"] // MIB
    tight = (*common, "--gpu", f"t4:{needed + 20}MiB")
    report = result("estimate", *tight, status=1)
    assert report["obstacle"] == "margin"
    assert "runs out" not in message(report, "out-of-memory")
    assert remedies(report)["no-margin"]["reaches_goal"]
    assert headline("estimate", *tight).startswith("Leaves less than the safety margin")
    assert "should run small, but it leaves less than the safety margin" in headline("check", *tight)
    assert result("estimate", *tight, "--margin", 0)["fits"]


def test_an_illegal_size_is_named_as_it_was_asked_for():
    text = headline("--model", "hourglass", "--gpu", "3090", "--input", 300, *FORMULAS)
    assert text.startswith("Illegal input size: batch 1 at 300x300")
    assert "The figures below are for 320x320" in text


def test_a_broken_rule_is_not_called_a_lack_of_memory():
    assert headline("estimate", "--model", "deeplabv3", "--gpu", "3090", "--batch", 1, *FORMULAS).startswith(
        "Cannot run"
    )
