"""The scripts for a real card, on stand-ins, so that a card does not get their first run."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from harness import BINARY
from trying import visible_card

HERE = Path(__file__).parent


def test_the_whole_script_runs():
    # The stand-in goes on plan's library path only, since PyTorch would load it too.
    stand_in = BINARY.parent / "stand_in"
    Path("plan").write_text(
        f"#!/bin/sh\nunset CUDA_VISIBLE_DEVICES\nLD_PRELOAD='{stand_in}/libcuda.so.1' exec '{BINARY}' \"$@\"\n"
    )
    Path("plan").chmod(0o755)
    flags = ["--plan=./plan", "--device=cpu", "--limit-mib=150", "--cases=1", f"--cudnn={stand_in}"]
    subprocess.run(
        [sys.executable, HERE / "run.py", *flags], check=True, env={**os.environ, "STAND_IN_GPUS": "Alpha:86:4000:0"}
    )
    (run,) = json.loads(Path("gpu-results/training.json").read_text())
    assert run["trained"]
    assert run["largest_batch"] == run["planned_batch"] * 3 // 2  # The CPU never runs out.
    engines = json.loads(Path("gpu-results/engines.json").read_text())
    assert len(engines) > 100
    # The stand-in gives the same three engines as its ranking and as its fall-back list.
    assert all(
        [engine for engine, _ in row["live"]] == [1, 2, 3] * 2 and row["live"] == row["deviceless"] for row in engines
    )


def test_trials_run_side_by_side():
    flags = [f"--plan={BINARY}", "--cases=1", "--max-batch=2"]
    subprocess.run([sys.executable, HERE / "trials.py", *flags], check=True, env={**os.environ, **visible_card("t4")})
    (row,) = json.loads(Path("gpu-results/trials.json").read_text())
    assert (row["simulated"]["trial"]["card"], row["real"]["trial"]["card"]) == ("simulated", "visible")
    assert row["simulated"]["trial"]["peaks"] == row["real_at_simulated_batch"]["trial"]["peaks"]


@pytest.mark.parametrize(("name", "precision"), [("residual", "amp-fp16"), ("separable", "fp32")])
def test_the_other_networks_train(name, precision):
    from networks import train

    torch.manual_seed(0)
    assert 0 < train(name, "cpu", 2, precision, steps=2) < 10


def test_the_search_finds_the_edge():
    from networks import largest_that_trains

    assert [largest_that_trains(10, 15, lambda n, edge=edge: n <= edge) for edge in (10, 13, 99)] == [10, 13, 15]
