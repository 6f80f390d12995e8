"""What the text says about need, cache and margin."""

import re

import pytest
from harness import GIB, MIB, SMALL, result, run, saved

UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": GIB}
# 256 weights, and 64 MiB for each image: a map of 256 x 256 x 256 floats.
ONE_MAP = """format: 1
inputs: {x: "tensor([batch, 1, height, width])"}
network: ["return mean(conv(x, 256, 1))"]
training: {input: 256x256}
"""


def sizes_in(text):
    return [float(number) * UNITS[unit] for number, unit in re.findall(r"([\d.]+) (B|KiB|MiB|GiB)", text)]


def lead_of(*arguments):
    return " ".join(run(*arguments, "--no-advice", status=None).stdout.split("\n\n")[0].split())


def test_the_need_is_the_context_and_the_tensors_by_hand():
    flags = ("--model", saved("net.yaml", ONE_MAP), "--mode", "infer", "--batch", 8, "--cudnn", "none")
    lead = lead_of("estimate", *flags, "--gpu", "t4:2GiB", "--context", "100MiB")
    # 8 maps of 64 MiB, 8 images of a quarter MiB, and the context. The margin is 5% of 2048 MiB.
    assert "The job needs 614 MiB, and the card has 2.00 GiB. That leaves 1.40 GiB" in lead
    assert "which covers the safety margin of 102 MiB." in lead


@pytest.mark.parametrize("flags", ["--gpu 3090", "--gpu 2x3060", "--gpu t4 --wsl", "--gpu t4 --allocator-limit 9GiB"])
def test_a_fit_never_reads_as_using_its_margin(flags):
    flags = ("--model", "hourglass", "--framework", "pytorch-2.10", *flags.split())
    for gpu in result(*flags)["gpus"]:
        outside = gpu["context_bytes"] * ("--allocator-limit" in flags)
        assert gpu["needed_bytes"] - outside <= gpu["budget_bytes"] - gpu["margin_bytes"]
        assert gpu["peak_tensor_bytes"] < gpu["needed_bytes"] <= gpu["expected_bytes"]
    assert "which covers the safety margin" in lead_of(*flags)


@pytest.mark.parametrize("batch", [20, 40])
def test_the_rows_add_up_to_the_need_and_the_cache_stands_apart(batch):
    flags = ("estimate", "--model", "hourglass", "--gpu", "t4", "--framework", "pytorch-2.10", "--batch", batch)
    table = run(*flags, "--no-advice", status=int(batch == 40)).stdout.split("at the peak")[1].split("\n\n")[0]
    rows, rest = table.split("needed in all")
    assert sum(sizes_in(rows)) == pytest.approx(sizes_in(rest)[0], rel=0.002)
    assert "cache" not in rows and ("is cache" in " ".join(rest.split())) == (batch == 20)


def test_a_job_that_does_not_fit_runs_on_what_it_is_said_to_need():
    flags = ("estimate", "--model", SMALL, "--batch", 300, "--no-advice")
    needed = result(*flags, "--gpu", "t4:1GiB", status=1)["gpus"][0]["needed_bytes"]
    assert result(*flags, "--gpu", f"t4:{needed}B", "--margin", 0)["fits"]


def test_a_scale_that_fits_above_the_safe_one_is_explained_in_one_sentence():
    flags = ("--model", "ademxapp", "--image", "1024x2048", "--gpu", "GTX Titan X (Maxwell)")
    report = result(*flags)
    assert report["scales"] == [2048] and report["largest_scale"] == 1920
    assert "The tensors fit at 2048, but cuDNN's autotuning may fail above 1920, and switching" in lead_of(*flags)


def test_the_common_cards_share_a_framework_so_more_memory_holds_more():
    cards = result("--model", "hourglass")["cards"]
    assert {card["framework"] for card in cards} == {"pytorch-2.10"}
    batches = [card["batch_size"] for card in sorted(cards, key=lambda card: card["gpus"][0]["budget_bytes"])]
    assert batches == sorted(batches)
