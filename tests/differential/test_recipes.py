"""Checkpoints, volumes and the options of a training loop, against PyTorch on the simulated card."""

import dataclasses
from pathlib import Path

import pytest
from harness import GIB, result
from jobs import SETTINGS, Job

NETWORKS = Path(__file__).with_name("user_networks.py")


def peak(report):
    return report["gpus"][0]["peak_allocated_bytes"]


@pytest.mark.parametrize(
    "job",
    [
        Job("torchvision:resnet50", 96, (224, 224)),
        Job("timm:vit_small_patch16_224", 192, (224, 224), options={"precision": "amp-fp16"}),
        Job(f"{NETWORKS}:unet", 42, (256, 256), options={"layout": "nhwc"}),
    ],
    ids=str,
)
def test_the_printed_lines_make_the_batch_fit(open_card, job):
    card = open_card("a100-80gb:6GiB")
    assert not card.predict(job, status=1)["fits"]
    with pytest.raises(AssertionError, match="OutOfMemoryError"):
        card.simulate(job)
    report = card.predict(job, "--checkpoint", "auto")
    assert 0 < report["checkpoint"]["recomputed_share"] < 0.8
    applied = card.simulate(dataclasses.replace(job, lines=report["checkpoint"]["lines"]))
    assert peak(report) == pytest.approx(applied["allocated"], rel=0.02)


@pytest.mark.parametrize("way", ["", "nested", "sequential"])
@pytest.mark.parametrize("form", ["reentrant", "usual"])
def test_a_networks_own_checkpoints_are_followed(card, form, way):
    for setting in SETTINGS.values():
        job = Job(f"{NETWORKS}:Recomputing", 32, (64, 64), {"form": f"{form} {way}"}, setting)
        assert card.error(job) == pytest.approx(0, abs=0.01)
    if not way:
        assert card.predict(job)["checkpoint"]["blocks"] == [f"blocks.{number}" for number in range(6)]


@pytest.mark.parametrize("name", ["resnet18", "vit_tiny_patch16_224"])
def test_timms_checkpointing_is_followed(card, name):
    job = Job(f"timm:{name}", 64, (224, 224), {"grad_checkpointing": True}, SETTINGS["amp"])
    assert card.predict(job)["checkpoint"]["recomputed_share"] > 0.8
    assert card.error(job) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("precision", ["fp32", "amp-fp16"])
def test_autocast_inside_a_module_is_followed(card, precision):
    job = Job(f"{NETWORKS}:OwnAutocast", 32, (64, 64), options={"precision": precision})
    assert card.error(job) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"optimizer": name, "optimizer-step": step}
            for name in ("adamw", "sgd-momentum", "amsgrad")
            for step in ("loop", "fused")
        ),
        *({"optimizer": name} for name in ("sgd", "adam", "rmsprop", "adagrad", "amsgrad")),
        {"ema": "on"},
        {"accumulate": 4},
        {"accumulate": 2, "optimizer-step": "fused", "precision": "amp-bf16"},
        {"precision": "bf16"},
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [2, 32])
def test_the_options_of_a_loop(card, options, batch):
    assert card.error(Job(f"{NETWORKS}:Wide", batch, (64, 64), options=options)) == pytest.approx(0, abs=0.01)


def test_the_environments_allocator_and_blas_workspace_are_honoured(open_card):
    card = open_card(PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True", CUBLAS_WORKSPACE_CONFIG=":4096:8:16:8")
    job = Job(f"{NETWORKS}:Wide", 32, (64, 64))
    report, simulated = card.predict(job), card.simulate(job)
    assert report["assumed"]["allocator"] == "expandable"
    assert peak(report) == pytest.approx(simulated["allocated"], rel=0.002)
    assert report["gpus"][0]["peak_reserved_bytes"] == simulated["reserved"]


def test_the_patch_of_a_volume_is_solved_over_three_axes(card):
    job = Job(f"{NETWORKS}:unet", 2, (32, 64, 64), {"axes": 3}, SETTINGS["amp"])
    common = ("--model", card.description(job), *card.flags, "--batch", 2, "--precision", "amp-fp16", "--no-advice")
    common += ("--allocator-limit", 6 * GIB)
    depth, height, width = size = result(*common, "--solve", "scale")["input_size"]
    assert (depth % 4, height % 8, width, 2 * depth) == (0, 0, height, height) and height > 64
    assert not result("estimate", *common, "--input", f"{depth + 4}x{height + 8}x{width + 8}", status=1)["fits"]
    found = card.predict(dataclasses.replace(job, size=size), model=card.description(job))
    assert peak(found) == pytest.approx(card.simulate(dataclasses.replace(job, size=size))["allocated"], rel=0.01)
    for size, illegal in (("36x64x64", False), ("34x64x64", True), ("32x68x64", True)):
        assert result("estimate", *common, "--input", size, status=illegal)["obstacle"] == (
            "input-size" if illegal else None
        )


def test_the_trials_of_autotuning(open_card):
    # PyTorch remembers each layer's engine, so this has a card of its own.
    job = Job("torchvision:resnet18", 32, (224, 224), options={"autotune": "on"})
    assert open_card("3090").error(job) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("name", ["unet", "Enlarging"])
def test_deterministic_algorithms(card, name, setting):
    job = Job(f"{NETWORKS}:{name}", 8, (128, 128), options={**SETTINGS[setting], "deterministic": "on"})
    assert card.error(job) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("setting", SETTINGS)
def test_timms_prefetcher(card, setting):
    job = Job(f"{NETWORKS}:Thin", 32, (256, 256), options={**SETTINGS[setting], "prefetch": "on"})
    assert card.error(job) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("setting", ["fp32", "amp"])
@pytest.mark.parametrize("name", ["casts_inputs", "AsksAboutAutocast"])
def test_code_that_depends_on_autocast(card, name, setting):
    job = Job(f"{NETWORKS}:{name}", 32, (64, 64), options=SETTINGS[setting])
    assert card.error(job) == pytest.approx(0, abs=0.02)


def test_the_engine_that_pytorch_avoids_for_volumes(card):
    job = Job(f"{NETWORKS}:wide_volume", 2, (8, 8, 8), options={**SETTINGS["amp"], "mode": "infer"})
    assert card.error(job) == pytest.approx(0, abs=0.01)
