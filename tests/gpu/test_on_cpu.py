"""The scripts for a real card, on stand-ins, so that a card does not get their first run and each check can fail."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from harness import BINARY, MIB, STAND_IN, saved
from trying import visible_card
from warming import warm_python

HERE = Path(__file__).parent


def report_of(*flags, status=0, **environment):
    done = subprocess.run([sys.executable, HERE / "run.py", *flags], env={**os.environ, **environment})
    assert done.returncode == status
    return json.loads(Path("plan-gpu-report.json").read_text())


def pytorch_on(card):
    """The flag for a PyTorch that finds this card, whichever one plan sees."""
    described = shlex.quote(visible_card(card)["PLAN_SIMULATED_CARDS"])
    launch = f'[ "${{1##*/}}" = networks.py ] && export CUDA_VISIBLE_DEVICES=0 PLAN_SIMULATED_CARDS={described}'
    python = saved("card/bin/python", f'#!/bin/sh\n{launch}\nexec {warm_python()} "$@"\n')
    python.chmod(0o755)
    return f"--python={python.resolve()}"


@pytest.fixture
def on_stand_in():
    """The stand-in goes on plan's library path only, since PyTorch would load it too."""
    saved(
        "plan", f"#!/bin/sh\nunset CUDA_VISIBLE_DEVICES\nLD_PRELOAD='{STAND_IN}/libcuda.so.1' exec '{BINARY}' \"$@\"\n"
    ).chmod(0o755)
    return "--plan=./plan", f"--cudnn={STAND_IN}"


def test_a_whole_card_and_its_engines_end_in_one_file(on_stand_in):
    # With expandable segments inherited, the rehearsal would run no layer.
    inherited = {"STAND_IN_GPUS": "Alpha:86:2400:0", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    flags = (*on_stand_in, pytorch_on("3090"))
    before = set(Path().iterdir())
    report = report_of("whole-card", "engines", *flags, status=1, **inherited)
    whole = report["whole-card"]
    # All of the card but the stand-in's context, which plan sees only through NVML.
    assert (whole["predicted"]["budget_bytes"], whole["predicted"]["rehearsal"]["ran_layers"]) == (2300 * MIB, True)
    # PyTorch's card is ten times the size of plan's, so it never runs out.
    assert whole["largest_batch"] == whole["planned_batch"] * 3 // 2 > whole["planned_batch"]
    assert f"a batch of {whole['largest_batch']} trains" in whole["failures"][-1]
    layers = report["engines"]["layers"]
    assert len(layers) > 100 and report["engines"]["failures"] == []
    # The stand-in gives the same three engines as its ranking and as its fall-back list.
    assert all(
        [engine for engine, _ in row["live"]] == [1, 2, 3] * 2 and row["live"] == row["deviceless"] for row in layers
    )
    assert set(Path().iterdir()) - before == {Path("plan-gpu-report.json")}


def test_a_card_that_ranks_its_engines_otherwise_fails(on_stand_in, tmp_path):
    wrong = {"STAND_IN_GPUS": "Alpha:86:1200:0", "STAND_IN_FAULT": "other-ranking", "XDG_CACHE_HOME": str(tmp_path)}
    (failure,) = report_of("engines", *on_stand_in, status=1, **wrong)["engines"]["failures"]
    assert failure.startswith("the first engine differs")


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("t4:1GiB", []),
        ("t4:300MiB", ["the planned batch did not train", "the context is"]),
        # Hopper's cuBLAS takes 32 MiB for each of two threads, where other cards take 8.
        ("h100-sxm:2GiB", ["peak_allocated_bytes is"]),
    ],
    ids=["right", "smaller", "another chip"],
)
def test_training_fails_on_a_wrong_card(card, expected):
    """plan sees a simulated T4, on which nothing can be measured, so that one failure is always there."""
    flags = ("residual-amp", f"--plan={BINARY}", "--limit-mib=400", "--margin=12%", "--no-measure", pytorch_on(card))
    failures = report_of(*flags, status=1, **visible_card("t4:1GiB"))["residual-amp"]["failures"]
    assert failures.pop(0) == "the layers were not measured"
    assert bool(failures) == bool(expected) and all(any(words in each for each in failures) for words in expected)


@pytest.mark.parametrize(("real_seconds", "passes"), [(0.7, False), (1.1, True), (1.3, False)])
def test_a_step_that_is_far_from_the_sum_of_its_layers_fails(real_seconds, passes):
    from judging import step_times

    row = {"run": "plain", "source": "measured", "from_layers_seconds": 1, "real_seconds": real_seconds}
    assert (step_times([row]) == []) == passes
    assert "were not timed" in step_times([{**row, "source": "estimated"}])[0]


def test_timed_layers_are_held_against_a_step_in_pytorch(on_stand_in):
    """The stand-in's layers take 4 ms each, and the simulated card's none at all."""
    flags = ("step-times", *on_stand_in, pytorch_on("3090"))
    report = report_of(*flags, status=1, STAND_IN_GPUS="Alpha:86:4000:0")["step-times"]
    assert len(report["runs"]) == 3 and all(run["source"] == "measured" for run in report["runs"])
    assert any("a step of plain" in failure for failure in report["failures"])


@pytest.mark.parametrize(("gpus", "minutes"), [("", 9), ("Alpha:86:1000:0", 0)], ids=["no GPU", "no time"])
def test_a_check_that_is_not_run_fails(on_stand_in, gpus, minutes):
    report = report_of("plain", f"--minutes={minutes}", *on_stand_in, status=1, STAND_IN_GPUS=gpus)
    assert report["plain"]["failures"] == ["it was not run"]


def test_pytorch_fills_a_whole_card_and_tells_its_room():
    command = [warm_python(), HERE / "networks.py", "deep", "50", "fp32", "off", "0"]
    seen = json.loads(subprocess.check_output(command, env={**os.environ, **visible_card("t4:1GiB")}))
    assert not seen["trained"]
    # What the simulated T4 has once its context of 216 MiB is taken.
    assert seen["peak_reserved_bytes"] <= seen["room_bytes"] == (1024 - 216) * MIB


def test_trials_run_side_by_side():
    flags = ["try-whole-images", f"--plan={BINARY}", f"--python={warm_python()}", "--max-batch=2"]
    row = report_of(*flags, **visible_card("t4"))["try-whole-images"]
    assert (row["simulated"]["trial"]["card"], row["real"]["trial"]["card"]) == ("simulated", "visible")
    assert row["simulated"]["trial"]["peaks"] == row["real_at_simulated_batch"]["trial"]["peaks"]


@pytest.mark.parametrize(
    ("check", "card", "expected"),
    [
        ("try-whole-images", "t4:400MiB", ["the largest batch is 1", "does not fit on the card"]),
        ("try-classifier", "h100-sxm", ["peak_allocated_bytes is"]),
    ],
    ids=["smaller", "another chip"],
)
def test_a_trial_fails_on_a_wrong_card(check, card, expected):
    flags = [check, f"--plan={BINARY}", f"--python={warm_python()}", "--max-batch=2", "--simulate=t4"]
    failures = report_of(*flags, status=1, **visible_card(card))[check]["failures"]
    assert all(any(words in failure for failure in failures) for words in expected), failures


@pytest.mark.parametrize(("name", "precision"), [("residual", "amp-fp16"), ("separable", "fp32")])
def test_the_other_networks_train(name, precision, monkeypatch):
    from networks import train

    monkeypatch.setattr("networks.SIDE", 16)
    torch.manual_seed(0)
    assert 0 < train(name, "cpu", 2, precision, steps=2) < 10


def test_the_search_finds_the_edge():
    from networks import largest_that_trains

    assert [largest_that_trains(10, 15, lambda n, edge=edge: n <= edge) for edge in (10, 13, 99)] == [10, 13, 15]
