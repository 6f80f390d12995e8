"""Runs that people reported in public issue threads. docs/accuracy.md links them, and lists those that disagree."""

import pytest
from harness import codes, result

TITAN_X = "titan-x-maxwell"

CASES = {
    "CornerNet's own 4 + 9 x 5": ("cornernet", "10xtitan-x-pascal", "--chunks 4,5,5,5,5,5,5,5,5,5 --margin 0", None),
    "MMDetection's CornerNet, 6 on V100s": (
        "cornernet",
        "8xv100-32gb",
        "--batch 48 --parallel ddp --framework pytorch-1.5",
        None,
    ),
    "MMDetection's CornerNet, 3 on 1080 Tis": (
        "cornernet",
        "32x1080ti",
        "--batch 96 --parallel ddp --framework pytorch-1.5",
        None,
    ),
    "CenterNet's own 8 x 6": ("centernet-104", "8xv100-32gb", "--chunks 6,6,6,6,6,6,6,6", None),
    "CenterNet, 16 on one V100": ("centernet-104", "v100-32gb", "--batch 16", "out-of-memory"),
    "CenterNet, batch lowered alone": (
        "centernet-104",
        "8xv100-32gb",
        "--batch 1 --chunks 6,6,6,6,6,6,6,6",
        "chunk-sum",
    ),
    "CornerNet, chunks of 1": ("cornernet", "3x1080ti", "--chunks 1,1,1", "chunk-too-small"),
    "CornerNet, chunks of 2": ("cornernet", "3x1080ti", "--chunks 2,2,2", None),
    "CornerNet, four chunks on one GPU": ("cornernet", "v100-32gb", "--chunks 2,2,2,2", "chunk-count"),
    "CenterNet, 8 x 2": ("centernet-104", "8x1080ti", "--chunks 2,2,2,2,2,2,2,2", None),
    "CenterNet, testing large images": ("centernet-104", "1080ti", "--image 3000x4000", "out-of-memory"),
    "CornerNet at 415": ("cornernet", "1080ti", "--batch 2 --input 415", "input-size"),
    "CornerNet at 511": ("cornernet", "1080ti", "--batch 2 --input 511", None),
    "objects as points, its own 24": ("centernet-hourglass", "5xtitan-x-pascal", "--chunks 4,5,5,5,5", None),
    "hourglass, 16 on a 2080 Ti": ("hourglass", "2080ti", "--batch 16", "out-of-memory"),
    "SCNN, 12 on a 980 Ti": ("scnn", "980ti", "--batch 12", "out-of-memory"),
    "SCNN, 6 on a 980 Ti": ("scnn", "980ti", "--batch 6", "out-of-memory"),
    "SCNN, 1 on a 980 Ti": ("scnn", "980ti", "--batch 1", None),
    "SCNN, 3 on one Titan X": ("scnn", TITAN_X, "--batch 3", None),
    "SCNN, 3 on each of four": ("scnn", f"4x{TITAN_X}", "--batch 12", None),
    "ademxapp at 1800": ("ademxapp", TITAN_X, "--scales 1800", None),
    "one image under global pooling": ("pspnet", "3090", "--batch 1", "chunk-too-small"),
}


@pytest.mark.parametrize("case", CASES)
def test_field_report(case):
    model, gpus, flags, fault = CASES[case]
    report = result(
        "estimate", "--model", model, "--gpu", gpus, "--no-advice", *flags.split(), status=1 if fault else 0
    )
    assert report["fits"] if fault is None else fault in codes(report)


def test_ademxapp_is_at_risk_at_2048_and_not_at_1800():
    risky = {
        scale: "autotune" in codes(result("estimate", "--model", "ademxapp", "--gpu", TITAN_X, "--scales", scale))
        for scale in (1800, 2048)
    }
    assert risky == {1800: False, 2048: True}


def test_pspnet_shows_its_zoo_figure_only_with_autotune_off():
    common = (
        "estimate",
        "--model",
        "pspnet",
        "--gpu",
        "4xv100-32gb",
        "--framework",
        "pytorch-1.5",
        "--validation",
        "none",
        "--autotune",
    )
    off, on = (result(*common, switch)["gpus"][0]["peak_allocated_bytes"] for switch in ("off", "on"))
    assert off == pytest.approx(6.1 * 2**30, rel=0.05)
    assert on > 2 * off
