"""Figures that other people published from real cards, outside the table of runs."""

import functools
from pathlib import Path

import pytest
from harness import MIB, result, run
from warming import warm_python

COMMON = ("--precision=amp-fp16", "--autotune=off", "--no-advice", "--cudnn", Path.home() / ".local/share/plan")

# Inference, by Yue Liu and others: github.com/MzeroMiko/VMamba (MIT). Peak allocated MiB for each batch and side.
SETTINGS = [(128, 224), (128, 384), (128, 512), (128, 640), (96, 768), (72, 1024)]
INFERENCE_MIB = {"resnet50": [1007, 2572, 4420, 6796, 7324, 9700], "resnet101": [1152, 2717, 4565, 6941, 7469, 9845]}

# Training on a T4, by Himanshu Janbandhu: github.com/highwaterlabs/torch-preflight (MIT). Allocated and reserved.
TRAINING_BYTES = {16: (1_119_203_840, 1_195_376_640), 32: (1_839_903_232, 2_000_683_008)}


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    @functools.cache
    def description(name):
        path = tmp_path_factory.mktemp("imported") / "network.yaml"
        run("import", f"torchvision:{name}", "--python", warm_python(), "--output", path)
        return path

    return description


@pytest.mark.parametrize("name", INFERENCE_MIB)
def test_inference_at_six_sizes(name, imported):
    common = ("estimate", "--model", imported(name), "--mode=infer", "--gpu=a100-80gb", "--framework=pytorch-1.13")
    for (batch, side), published_mib in zip(SETTINGS, INFERENCE_MIB[name], strict=True):
        report = result(*common, "--batch", batch, "--input", side, *COMMON)
        buckets_bytes = 4 * report["model"]["parameters"]  # That run wrapped the network in DistributedDataParallel.
        assert (report["gpus"][0]["peak_allocated_bytes"] + buckets_bytes) / MIB == pytest.approx(published_mib, abs=2)


@pytest.mark.parametrize("batch", TRAINING_BYTES)
def test_a_steady_training_step(batch, imported):
    job = ("--gpu=t4", "--framework=pytorch-2.11", "--optimizer=adamw", "--validation=none", "--batch", batch)
    (gpu,) = result("estimate", "--model", imported("resnet50"), *job, *COMMON)["gpus"]
    allocated, reserved = TRAINING_BYTES[batch]
    assert gpu["peak_allocated_bytes"] == pytest.approx(allocated, rel=0.01)
    assert 1 <= gpu["peak_reserved_bytes"] / reserved <= 1.06
