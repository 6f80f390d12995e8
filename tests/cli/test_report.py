"""What the text says about need, cache and margin."""

import re

import pytest
from harness import GIB, MIB, SMALL, codes, result, run, saved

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


@pytest.mark.parametrize(
    ("flags", "barrier", "words"),
    [
        ("--model centernet-104 --gpu 3090", "tensors", "A batch of 9 would need at least"),
        ("--model hourglass --gpu 3090 --max-batch 8", "max-batch", "because of --max-batch"),
        (f"--model {SMALL} --gpu t4 --input 640", "margin", "but not with the margin held back"),
        (f"--model {SMALL} --gpu h200 --framework pytorch-1.3", "index-limit", "too large for a kernel to index"),
    ],
)
def test_the_report_says_what_stops_the_next_batch(flags, barrier, words):
    following = result(*flags.split())["next_batch"]
    assert following["barrier"] == barrier and words in lead_of(*flags.split())
    if barrier != "max-batch":
        stopped = result("estimate", *flags.split(), "--batch", following["batch_size"], "--no-advice", status=1)
        assert stopped["obstacle"] == {"tensors": "memory", "margin": "margin", "index-limit": "rule"}[barrier]


def test_what_changes_no_decision_is_left_out():
    common = ("--model", SMALL, "--gpu", "t4", "--cudnn", "none")
    assert "dgrad" not in run(*common, "--chunks", 4).stdout
    assert (
        "dgrad" in run(*common, "--chunks", 4, "--all-layers").stdout
        and "dgrad" in run("estimate", *common, "--batch", 4).stdout
    )
    assert "With a batch of only" not in run(*common).stdout
    assert "With a batch of only 2" in lead_of("--model", "centernet-104", "--gpu", "1080ti", "--max-batch", 2)
    assert "batch-changed" not in run(*common, "--config", saved("a.yaml", "batch_size: 8\n")).stdout
    roomy = ("estimate", "--model", "pspnet", "--gpu", "h200", "--batch", 2, "--cudnn", "none")
    assert "[autotune]" not in run(*roomy).stdout and "autotune" in codes(result(*roomy))


def test_a_larger_card_is_never_an_older_one():
    flags = ("estimate", "--model", SMALL, "--gpu", "4090", "--batch", 1400, "--cudnn", "none")
    (card,) = [each["plan_flag"] for each in result(*flags, status=1)["advice"] if each["code"] == "larger-card"]
    capabilities = {each["short_name"]: each["capability"] for each in result("gpus")["catalogue"]}
    assert capabilities[card.split()[1]] >= 89
