"""What the tests of `plan try` share."""

import math
import textwrap
import time
from pathlib import Path

from harness import ROOT, case, result, run, saved
from warming import python, simulated_driver

JOBS = ROOT / "tests/trial/jobs"
SMALL_CARD = ("--gpu", "t4:1GiB", "--context", "176MiB")

# One layer whose output is 16 MiB for each image, so that figures can be worked out by hand.
PRELUDE = """\
import os, sys, torch
from torch import nn
from torch.utils.data import DataLoader
batch = int(sys.argv[1]) if sys.argv[1:] else 2
model = nn.Sequential(nn.Conv2d(1, 64, 1), nn.AdaptiveAvgPool2d(1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
def images(count=100_000):
    return torch.zeros(1, 1, 256, 256).expand(count, -1, -1, -1)
def step(inputs):
    optimizer.zero_grad()
    model(inputs.cuda()).sum().backward()
    optimizer.step()
def train():
    for _ in range(1000):
        for inputs in DataLoader(images(), batch):
            step(inputs)
"""


def script(body, name="train.py", prelude=PRELUDE):
    """Saves a script, and gives the words that follow plan's own flags."""
    return "--", python(), saved(name, prelude + textwrap.dedent(body))


def validating(body, first=""):
    """A script that runs `first` and `body` after each short epoch, in eval mode."""
    return script(f"""
        for _ in range(1000):
            model.train()
            for inputs in DataLoader(images(8), batch):
                step(inputs)
            model.eval()
            with torch.no_grad():
                {first}
                {body}
    """)


def job(name, *arguments):
    return "--", python(), JOBS / name, *arguments


def segformer(*flags):
    """Under transformers' Trainer."""
    evaluation = ["--eval_strategy=steps", "--eval_steps=500", *flags]
    return "--", python(), case("hf_segformer.py"), "--per_device_train_batch_size={batch}", *evaluation


def assert_solved(flags, command, **environment):
    """Gives the reports of the search, and of a batch 3% larger, or one more."""
    report = result("try", *flags, *command, **environment)
    trial, batch = report["trial"], report["trial"]["setting"]["batch"]
    print(f"batch {batch} in {trial['launches']} launches:", *(each["batch"] for each in trial["tried"]))
    assert report["verdict"] == "fits" and trial["launches"] <= 6
    assert {"batch": batch, "input_size": None, "fits": True} in trial["tried"]
    more = ("--batch", math.ceil(batch * 103 / 100), "--no-advice")
    larger = result("try", *flags, *more, *command, status=1, **environment)
    assert not larger["fits"] and larger["gpus"][0]["missing_bytes"] > 0
    return report, larger


def advice_of(report):
    return {remedy["code"]: remedy for remedy in report["advice"]}


def visible_card(cards, folder="."):
    """The environment in which the simulated card plays a visible one, for plan as well."""
    library = simulated_driver(folder)
    said = run("try", "--gpu", cards, "--", "printenv", "PLAN_SIMULATED_CARDS", status=2).stderr
    described = Path(said.split("Its log is in ")[1].strip()).read_text().splitlines()[2:]
    numbers = ",".join(map(str, range(len(described))))
    return {"LD_PRELOAD": str(library), "PLAN_SIMULATED_CARDS": "\n".join(described), "CUDA_VISIBLE_DEVICES": numbers}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def line_of(text, name="train.py"):
    return next(number for number, line in enumerate(Path(name).read_text().splitlines(), 1) if text in line)


def output_of(report):
    return Path(report["trial"]["log"]).read_text()
