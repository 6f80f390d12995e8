"""Each run option that the binary lists, from where it is set to the memory and the report."""

import re
from pathlib import Path

import gpuplan
import pytest
from harness import ROOT, SMALL, result, run

NETWORK = (
    SMALL.read_text()
    .replace("training: {", "testing: {image: 600x600}\ntraining: {batch: 4, ")
    .replace("  - x = image", '  - module("stem"):\n      - x = image')
    .replace("return x", 'return x -> upsample(scale=2, mode="linear")')
)
CARD = ("--gpu", "3090", "--cudnn", "none", "--no-advice")

# A run on which the option makes a difference, and a value that is not its default there.
CASES = {
    "precision": ("", "bf16"),
    "layout": ("", "nhwc"),
    "autotune": ("", "on"),
    "deterministic": ("", "on"),
    "tf32": ("", "off"),
    "tf32_products": ("--input 1024", "on"),  # It changes only the time, and only where the card sets the pace.
    "allocator": ("", "expandable"),
    "optimizer": ("", "adam"),
    "optimizer_step": ("--optimizer adam", "fused"),
    "ema": ("", "on"),
    "accumulate": ("", "2"),
    "checkpoint": ("", "*"),
    "zero_grad": ("--validation as-test", "after-step"),
    "prefetch": ("", "on"),
    "validation": ("", "as-test"),
    "parallel": ("--gpu 3090", "ddp"),
    "distributed_alone": ("--parallel ddp", "off"),
    "shares_gradients": ("--framework torch7", "on"),
    "test_batch": ("--validation as-test", "3"),
}


@pytest.fixture(autouse=True)
def network(isolated):
    Path("net.yaml").write_text(NETWORK)


def test_each_option_has_a_case_here_and_a_row_in_the_manual():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in CASES if f"\n| `{name}` |" not in manual] == []
    assert set(result("--model", "net.yaml", *CARD)["assumed"]) == {"mode", *CASES}


@pytest.mark.parametrize("name", CASES)
def test_an_option_changes_the_memory_and_is_shown(name):
    situation, value = CASES[name]
    common = ("--model", "net.yaml", *CARD, *situation.split())
    flag = ("--" + name.replace("_", "-"), value)
    assert result("estimate", *common, *flag)["gpus"] != result("estimate", *common)["gpus"]
    done = run("estimate", *common, *flag)
    assert f"{flag[0]} {value} was not used" not in done.stderr
    shown = " ".join(done.stdout.split("Assumed")[1].split())
    assert re.search(rf"\b{name} {value.replace('*', '[a-z]+')}\b", shown)
    # Verdicts that were remembered without the option must not answer for it.
    result(*common)
    assert result(*common, *flag) == result(*common, *flag, "--no-cache")


def test_ema_needs_no_value():
    for words in (("--ema", *CARD), (*CARD, "--ema")):
        assert result("estimate", "--model", "net.yaml", *words)["assumed"]["ema"] is True


def test_python_passes_every_switch_both_ways():
    usual = gpuplan.estimate("net.yaml", gpus="t4", batch=2)["assumed"]
    switches = [name for name, value in usual.items() if isinstance(value, bool)]
    assert len(switches) > 2
    for value in (True, False):
        assumed = gpuplan.estimate("net.yaml", gpus="t4", batch=2, advise=False, **dict.fromkeys(switches, value))[
            "assumed"
        ]
        assert {assumed[name] for name in switches} == {value}


def test_testing_runs_as_training_does_but_for_autotune_and_its_own_keys():
    text = NETWORK.replace("batch: 4,", "precision: fp16, layout: nhwc, autotune: on,")
    Path("net.yaml").write_text(text.replace("testing: {", "testing: {layout: nchw, "))
    assumed = result("estimate", "--model", "net.yaml", *CARD, "--mode", "infer")["assumed"]
    assert (assumed["precision"], assumed["layout"], assumed["autotune"]) == ("fp16", "nchw", False)


def test_a_parameter_keeps_its_name_when_an_option_takes_it():
    Path("net.yaml").write_text(
        NETWORK + "parameters: {precision: 32}\nconfig: {settings: {precision: bits, batch: n}}"
    )
    Path("train.yaml").write_text("bits: 16\nn: 4\n")
    assert result("check", "--model", "net.yaml", "--config", "train.yaml", *CARD)["assumed"]["precision"] == "fp32"
