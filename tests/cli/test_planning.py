import os
import re
import resource
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, GIB, MIB, SAMPLES, SMALL, codes, message, result, run

NEW = ("--framework", "pytorch-2.10")


def test_without_a_gpu_it_answers_for_common_cards_and_writes_nothing():
    assert run("--model", "hourglass.yaml", "--output", "plan.yaml", status=4).stdout.startswith("Not established")
    assert run("--model", "hourglass.yaml").stdout.startswith("No GPU is visible")
    batches = {card["gpus"][0]["name"]: card["batch_size"] for card in result("--model", "hourglass.yaml")["cards"]}
    assert 0 < batches["GTX 1080 Ti"] < batches["Tesla T4"] < batches["RTX 3090"] < batches["A100 SXM4 80GB"]
    assert not Path("plan.yaml").exists()


def test_the_answer_fits_and_the_next_batch_does_not():
    common = ("--model", "hourglass", "--set", "stacks=2", "--gpu", "3060")
    plan = result(*common)
    gpu = plan["gpus"][0]
    assert gpu["workspace_source"] == "queried"
    assert (
        gpu["peak_tensor_bytes"]
        < gpu["peak_allocated_bytes"]
        <= gpu["peak_reserved_bytes"]
        < gpu["expected_bytes"]
        <= gpu["budget_bytes"]
    )
    assert sum(gpu["breakdown_bytes"].values()) == gpu["expected_bytes"]
    assert result("estimate", *common, "--batch", plan["batch_size"])["fits"]
    over = result("estimate", *common, "--batch", plan["batch_size"] + 1, "--no-advice", status=1)
    assert over["gpus"][0]["missing_bytes"] > 0


def test_remembered_searches_never_change_an_answer():
    for flags in (
        "",
        "--optimizer adagrad",
        "--precision bf16",
        "--autotune on",
        "--margin 30%",
        "--context 1GiB",
        "--framework pytorch-1.5",
        "--input 200",
    ):
        common = ("--model", SMALL, "--gpu", "3090:2GiB", "--gpu", "t4:3GiB", *flags.split())
        assert result(*common) == result(*common) == result(*common, "--no-cache")


def test_the_first_cudnn_that_knows_the_card_answers_and_else_a_formula():
    assert result("--model", SMALL, "--gpu", "1080ti")["gpus"][0]["cudnn_version"] == "9.10.2"
    done = run("--model", SMALL, "--gpu", "1080ti", "--cudnn", Path.home() / ".cache/plan-dev/cudnn-9.19")
    assert "does not support the GTX 1080 Ti" in done.stderr
    assert "pip install" in done.stderr
    assert "estimated by formula" in done.stdout


def test_the_framework_is_the_installed_one_else_the_pinned_one(tmp_path, plain_python):
    def framework(card, **environment):
        return result("--model", "hourglass", "--gpu", card, "--cudnn", "none", **environment)

    assert framework("1080ti")["framework"] == "pytorch-1.5"
    assert framework("3090")["framework"] == "pytorch-2.10"
    (tmp_path / "torch-2.4.1+cu121.dist-info").mkdir()
    installed = framework("1080ti", PYTHONPATH=str(tmp_path))
    assert installed["framework"] == "pytorch-2.4"
    assert "pytorch-1.5" in message(installed, "pinned-framework")


def test_it_says_when_a_plan_needs_other_engines():
    Path("wide.yaml").write_text(SMALL.read_text().replace("conv(16", "conv(128").replace("conv(24", "conv(128"))
    common = ("--model", "wide.yaml", "--gpu", "a100:4GiB")
    plan = result(*common)
    assert 0 < plan["batch_without_fallback"] < plan["batch_size"]
    assert "engine-fallback" in codes(plan)
    assert "engine-fallback" not in codes(result("estimate", *common, "--batch", plan["batch_without_fallback"]))


def test_unlike_cards_get_unlike_chunks_and_a_small_one_is_left_out():
    plan = result("--model", "centernet-104", "--gpu", "3090", "--gpu", "1060", "--gpu", "1080ti")
    assert plan["chunk_sizes"][0] > plan["chunk_sizes"][1] >= 2
    assert plan["cuda_visible_devices"] == "0,2"
    assert result("--model", "centernet-104", "--gpu", "3090", "--gpu", "1080ti", "--batch", 6)["chunk_sizes"] == [4, 2]


def test_splits_are_those_the_trainer_can_express():
    assert len(set(result("--model", "hourglass", "--gpu", "3090", "--gpu", "1080ti")["chunk_sizes"])) == 1
    first, *rest = result("--model", "centernet-hourglass", "--gpu", "5x2080ti", *NEW)["chunk_sizes"]
    assert first < rest[-1] <= rest[0] <= rest[-1] + 1
    many = result("--model", "pspnet", "--gpu", "256xa100", "--cudnn", "none")
    assert many["batch_size"] == 256 * many["batch_per_gpu"]


def test_under_an_even_split_the_large_card_may_hold_more_alone():
    common = ("--model", "hourglass", "--cudnn", "none", *NEW, "--gpu", "a100-80gb")
    alone, with_small = result(*common), result(*common, "--gpu", "t4")
    assert with_small["chunk_sizes"] == alone["chunk_sizes"]
    assert f"a batch of {alone['batch_size']}" in message(with_small, "fewer-gpus")
    assert "fewer-gpus" not in codes(result(*common, "--gpu", "a100-80gb:70GiB"))


def test_the_largest_input_is_legal_and_the_frontier_falls():
    common = ("--model", "centernet-52", "--gpu", "3090", "--cudnn", "none")
    side = result(*common, "--solve", "scale", "--batch", 4)["input_size"][0]
    assert side % 128 == 127
    run("estimate", *common, "--batch", 4, "--input", side + 128, "--no-advice", status=1)
    batches = [point["batch_size"] for point in result(*common, "--solve", "both")["frontier"]]
    assert len(batches) > 3
    assert batches == sorted(set(batches), reverse=True)


def test_cityscapes_keeps_the_scales_that_fit():
    common = ("--model", "pspnet", "--image", "1024x2048", "--gpu", "1060")
    plan = result(*common, "--mode", "infer", "--solve", "scale", "--scales", "0.5,0.75,1,1.25,1.5,1.75,2")
    assert plan["scales"] == [s for s in (0.5, 0.75, 1, 1.25, 1.5, 1.75) if s <= plan["largest_scale"]]
    assert 1 < plan["largest_scale"] < 2
    assert result(*common, "--set", "window=769", "--scales", "1,2")["scales"] == [1, 2]


def test_a_scale_without_effect_on_memory_has_no_bound():
    assert (
        result("--model", "centernet-hourglass", "--set", "keep_res=false", "--scales", "1,2", "--gpu", "t4")[
            "largest_scale"
        ]
        is None
    )


def test_the_algorithm_search_is_a_risk_at_2048_only_with_autotune_on():
    common = (
        "--model",
        "ademxapp",
        "--mode",
        "infer",
        "--solve",
        "scale",
        "--image",
        "1024x2048",
        "--gpu",
        "GTX Titan X (Maxwell)",
    )
    on, off = result(*common), result(*common, "--autotune", "off")
    assert on["fits"]
    assert "MXNET_CUDNN_AUTOTUNE_DEFAULT=0" in message(on, "autotune")
    # The head's im2col, 4096 * 9 * 4 bytes for each cell of the stride-8 map, passes 2^32 from 29128 cells.
    assert on["largest_scale"] == 1920
    assert on["largest_scale_without_autotune"] == off["largest_scale"] > 2048
    assert "autotune" not in codes(off) | codes(result(*common, "--scales", 512))


def test_limits_that_are_not_memory():
    large = ("estimate", "--model", SMALL, "--gpu", "h200", "--batch", 2500)
    assert "index-limit" in codes(result(*large, "--framework", "pytorch-1.3", status=1))
    assert result(*large)["fits"]  # Later releases leave the batch to cuDNN.
    assert "chunk-too-small" in codes(
        result("estimate", "--model", "deeplabv3", "--gpu", "3090", "--batch", 1, status=1)
    )
    assert "Use 256 or 320" in message(
        result("--model", "hourglass", "--gpu", "3090", "--input", 300, status=1), "input-size"
    )


@pytest.mark.parametrize("gpus", [160, 800])
def test_with_hundreds_of_gpus_the_batch_gathered_on_the_first_is_the_limit(gpus):
    """CenterNet validates with the whole batch on GPU 0: 18.9 MB an image, beside 3.4 GB of weights and their state."""
    common = ("--model", "centernet-104", "--gpu", f"{gpus}xv100-32gb", "--no-advice", *NEW)
    report = result(*common)
    room = 0.95 * report["gpus"][0]["budget_bytes"] - 3.4e9
    assert 0.8 * room < report["batch_size"] * 18.9e6 < room
    assert min(report["chunk_sizes"]) >= 2
    assert ("gpu-left-out" in codes(report)) == (gpus == 800)
    assert not result(*common, "--batch", int(report["batch_size"] * 1.01), status=1)["fits"]


def test_advice_holds_when_followed_and_suits_the_framework():
    common = ("--model", "hourglass", "--gpu", "2080ti")
    advice = {remedy["code"]: remedy for remedy in result(*common, *NEW, "--batch", 24, status=1)["advice"]}
    assert {"mixed-precision", "accumulation", "smaller-input", "larger-card"} <= set(advice)
    for code in ("mixed-precision", "smaller-input"):
        assert result(*common, *NEW, "--batch", 24, *advice[code]["plan_flag"].split())["fits"]
    old = {
        remedy["code"] for remedy in result(*common, "--framework", "pytorch-1.1", "--batch", 24, status=1)["advice"]
    }
    assert not old & {"mixed-precision", "expandable-segments", "channels-last"}


def test_observations_set_the_overhead():
    common = ("estimate", "--model", SMALL, "--gpu", "3090")
    reserved = {batch: result(*common, "--batch", batch)["gpus"][0]["peak_reserved_bytes"] // MIB for batch in (10, 30)}
    seen = [f"--observed={batch}={mib + 900 + 2 * batch}MiB" for batch, mib in reserved.items()]
    assert result(*common, "--batch", 50, *seen)["gpus"][0]["context_bytes"] == pytest.approx(1000 * MIB, abs=100)
    assert result(*common, "--batch", 50, seen[0])["gpus"][0]["context_bytes"] == 920 * MIB


def test_an_allocator_limit_is_the_budget():
    gpu = result("--model", SMALL, "--gpu", "3090", "--allocator-limit", "1GiB", "--margin", "0")["gpus"][0]
    assert 0.9 * GIB < gpu["peak_reserved_bytes"] <= gpu["budget_bytes"] == GIB


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--model hourglas", "did you mean 'hourglass'?"),
        ("--model hourglass --gpu 1008ti", "did you mean '1080ti'?"),
        ("--model hourglass --gpu 0", "--device 0"),
        ("--model hourglass --set stack=2", "did you mean 'stacks'?"),
        ("--model hourglass --set stacks=two", "takes a value like 8"),
        ("--model hourglass --bacth 2", "did you mean '--batch'?"),
        ("--model hourglass --gpu t4 --batch 0", "--batch must be a whole number"),
        ("--model hourglass --gpu 9999999xt4", "limit of 4,096"),
        ("--model scnn --gpu t4 --allocator expandable", "torch7 does not have"),
        ("--model hourglass --gpu t4 --batch", "--batch needs a value"),
        ("estimte", "did you mean 'estimate'?"),
        ("estimate --model hourglass --output f", "--output has no use"),
    ],
)
def test_bad_input_exits_2_with_the_fix(arguments, expected):
    done = run(*arguments.split(), status=2)
    assert expected in done.stderr
    assert not done.stdout


@pytest.mark.parametrize(
    "text",
    [
        "#" * (5 << 20),
        "about: " + "[" * (3 << 20),
        "about: [" + "1," * (1 << 20) + "1]",
        SMALL.read_text().replace(
            "  - return x ->", "  - for i in range(99999):\n      - x = x -> relu -> relu\n  - return x ->"
        ),
        SMALL.read_text().replace(
            "  - return x ->", "  - for i in range(40000):\n      - x = batch_norm(x)\n  - return x ->"
        ),
    ],
    ids=["size", "nesting", "items", "layers", "weights"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(text):
    Path("big.yaml").write_text(text)
    done = subprocess.run(
        [BINARY, "--model", "big.yaml", "--gpu", "t4"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIB, GIB)),
    )
    assert (done.returncode, "limit" in done.stderr) == (2, True), done.stderr


def test_text_fits_80_columns_and_is_coloured_only_on_a_terminal():
    formulas = ("--cudnn", "none")  # Quicker, and the words are the same.
    for arguments in (
        ("estimate", "--model", "hourglass", "--gpu", "1080ti", "--gpu", "t4", "--batch", 64, *NEW, *formulas),
        ("--model", "centernet-52", "--config", SAMPLES / "CenterNet-52.json", "--gpu", "1060", "--solve", "both"),
        ("estimate", "--model", "centernet-104", "--batch", 90, "--gpu", "h200", "--no-advice"),
        ("--model", SMALL, *formulas),
        ("gpus",),
        ("models",),
    ):
        text = run(*arguments, status=None).stdout
        assert 40 < max(map(len, text.splitlines())) <= 80
        assert "\x1b" not in text

    def on_terminal(**environment):
        ours, theirs = os.openpty()
        subprocess.run(
            [BINARY, "--model", SMALL, "--gpu", "t4"],
            stdout=theirs,
            env={**os.environ, "TERM": "xterm", **environment},
            check=True,
        )
        return os.read(ours, 9999)

    assert re.search(rb"\x1b\[\d+m", on_terminal(NO_COLOR=""))
    assert b"\x1b" not in on_terminal(NO_COLOR="1")
