"""Each operator's peak, and that of random networks of them, against PyTorch's on the simulated card.

The tests take a third of the runs of each operator. PLAN_EVERY_RUN=1 takes them all, and 200 networks.
"""

import os
import re
from pathlib import Path

import pytest
from comparison import subject_for
from gpuplan.importer.operators import RULES
from gpuplan.importer.tracing import Tracer
from harness import ROOT, codes, saved
from jobs import SETTINGS, Job
from operator_cases import CASES

HERE = Path(__file__).parent
EVERY_RUN = bool(os.environ.get("PLAN_EVERY_RUN"))
FORMS = ((1, "train"), (3, "train"), (1, "infer"))

# Layers that only a person writes, or writes this way, and the case that is the same in PyTorch.
WRITTEN = {
    "relu6(x)": "relu6",
    "square(x)": "square",
    "x * compare(x)": "times a mask",
    "adaptive_max_pool(x, 3)": "adaptive_max_pool2d",
    "conv(x, 64, 3, bias=true)": "conv",
    "prelu(x, 32)": "prelu",
    "batch_norm(x)": "batch_norm",
    "instance_norm(x)": "instance_norm",
    "group_norm(x, 4)": "group_norm",
    "x -> reshape([-1, 256]) -> layer_norm": "layer_norm",
    "x -> reshape([-1, 256]) -> linear(512)": "linear",
    "upsample(x, 2)": "nearest 2d",
}
# Two extensions for PyTorch 0.4, a size that follows from values, and a layer that only counts time.
NOT_ON_THE_CARD = {"deform_conv", "running_max", "masked", "counted"}
# PyTorch turns these into others before the importer sees them, except when a compiled module calls them.
NEVER_SEEN = {"_unsafe_view", "lift_fresh", "unsafe_split", "_to_copy", "norm"}


def job_of(name, branches=1, **options):
    return Job(f"{HERE}/operator_cases.py:Branches", 32, (64, 64), {"name": name, "branches": branches}, options)


@pytest.mark.parametrize("name", CASES)
def test_an_operator_is_within_two_percent(card, name):
    turn = list(CASES).index(name)
    errors = {}
    for number, setting in enumerate(SETTINGS.values()):
        for branches, mode in FORMS if EVERY_RUN else [FORMS[(turn + number) % len(FORMS)]]:
            job = job_of(name, branches, mode=mode, **setting)
            errors[str(job)] = card.error(job)
    assert errors == pytest.approx(dict.fromkeys(errors, 0), abs=0.02)


@pytest.mark.parametrize("layer", WRITTEN)
def test_a_written_layer_is_within_two_percent(card, layer):
    text = (
        "format: 1\ninputs: {image: 'tensor([batch, 4, height, width])'}\ntraining: {optimizer: adam}\n"
        f"blocks:\n  use(x):\n    - return {layer}\n"
        "network:\n  - result = use(conv(image, 32, 1))\n  - return mean(result)\nloss: [return outputs]\n"
    )
    for setting in SETTINGS.values():
        assert card.error(job_of(WRITTEN[layer], **setting), model=saved("written.yaml", text)) == pytest.approx(
            0, abs=0.02
        )


def test_every_layer_and_every_rule_of_the_importer_has_a_case(monkeypatch):
    used_rules, used_layers = set(), set(re.findall(r"\w+", " ".join(WRITTEN)))
    for name, rule in RULES.items():
        monkeypatch.setitem(RULES, name, lambda *given, name=name, rule=rule: used_rules.add(name) or rule(*given))
    for name in CASES:
        tracer = Tracer(subject_for(job_of(name).source, {"name": name, "branches": "1"}, (64, 64)), print)
        used_layers |= {step.op for step in [*tracer.run(2, (64, 64), True).steps(), *tracer.weights]}
    manual = (ROOT / "docs/descriptions.md").read_text().split("| Layers |")[1].split("\n\n")[0]
    documented = {
        name
        for row in manual.splitlines()[2:]
        for part in re.findall("`(.*?)`", row.split("|")[1])
        for name in part.split()
    }
    assert (documented - used_layers, set(RULES) - used_rules) == (NOT_ON_THE_CARD, NEVER_SEEN)


@pytest.mark.parametrize("seed", range(200) if EVERY_RUN else [*range(10), 158, 166])
def test_a_random_network_is_within_two_percent(card, seed):
    for setting in SETTINGS.values():
        job = Job(f"{HERE}/random_networks.py:Network", 32, (64, 64), {"seed": seed}, setting)
        assert card.error(job) == pytest.approx(0, abs=0.02), setting


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        *((name, "amp-bf16") for name in ("conv", "conv, depthwise", "batch_norm", "attention", "softmax")),
        *((name, "amp-fp16") for name in ("attention", "attention, narrow heads")),
    ],
)
def test_a_card_without_bfloat16_engines_or_flash_attention(open_card, name, precision):
    assert open_card("t4").error(job_of(name, precision=precision)) == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize(
    "name", ["conv", "batch_norm", "conv, depthwise", "bilinear 2d", "adaptive_avg_pool2d", "pad, reflect"]
)
def test_tensors_of_two_billion_elements_are_refused_where_pytorch_refuses_them(open_card, name):
    card = open_card("h200:500GiB")
    job = Job(job_of(name).source, 17_000, (64, 64), job_of(name).arguments, SETTINGS["amp, channels-last"])
    report = card.predict(job, status=None)
    if "index-limit" in codes(report):
        with pytest.raises(AssertionError, match="32|INT_MAX"):
            card.simulate(job)
    else:
        assert report["gpus"][0]["peak_allocated_bytes"] == pytest.approx(card.simulate(job)["allocated"], rel=0.02)
