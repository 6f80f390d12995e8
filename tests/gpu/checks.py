"""The checks on a real card. Each gives what it saw, with `failures` and a `summary` among it."""

import itertools
import json
import tempfile
from pathlib import Path

import judging
from tools import HERE, SIDE, plan, plan_on_card, pytorch

# One convolution for each entry: channels in and out, kernel, stride and dilation.
GRID = """format: 1
inputs: {x: "tensor([batch, 3, height, width])"}
network:
  - shapes = [[64, 64, 3, 1, 1], [64, 128, 3, 2, 1], [256, 64, 1, 1, 1], [16, 96, 1, 1, 1]]
  - shapes += [[128, 256, 1, 2, 1], [256, 256, 3, 1, 4], [32, 32, 5, 1, 1], [3, 64, 7, 2, 1]]
  - total = 0
  - for a, b, k, s, d in shapes:
      - total = total + (x -> conv(a) -> conv(b, k, s, d) -> mean)
  - return total
"""
TIMED_RUNS = [("plain", "fp32", "off"), ("deep", "amp-fp16", "off"), ("residual", "fp32", "on")]


def training(options, name, precision, autotune, whole_card=False):
    """Trains at the planned batch, and finds the largest that trains."""
    limit_bytes = 0 if whole_card else options.limit_mib << 20
    flags = f"--input {SIDE} --precision {precision} --autotune {autotune} --validation none".split()
    flags += [] if whole_card else [f"--allocator-limit={limit_bytes}"]
    free_bytes = plan(options, "gpus")["visible"][0]["free_bytes"]
    planned = plan_on_card(options, "solve", "--model", f"{HERE / 'networks.py'}:{name}", *flags)
    batch, gpu = planned["batch_size"], planned["gpus"][0]
    seen = {"planned_batch": batch, "predicted": gpu, **pytorch(options, name, batch, precision, autotune, limit_bytes)}
    # Where a full card takes the host's memory, nothing would stop a larger batch.
    if not whole_card or gpu["platform"] in ("standard", "mig"):
        seen |= pytorch(options, name, f"{batch}:{batch * 3 // 2}", precision, autotune, limit_bytes)
    if "room_bytes" in seen and gpu["platform"] in ("standard", "mig"):
        seen["context_bytes"] = free_bytes - seen["room_bytes"]
    lines = [f"planned a batch of {batch}; the largest that trains is {seen.get('largest_batch', 'not known')}"]
    figures = ("peak_allocated_bytes", "peak_reserved_bytes", "context_bytes")
    lines += [f"{name}: predicted {gpu[name]}, real {seen[name]}" for name in figures if name in seen]
    return {**seen, "failures": judging.training(planned, seen, autotune == "on"), "summary": lines}


def step_times(options, batch=128):
    """A step as plan adds it up from the layers that it has timed, against the same step in PyTorch."""
    rows = []
    for name, precision, autotune in TIMED_RUNS:
        flags = ["--model", f"{HERE / 'networks.py'}:{name}", "--batch", batch, "--input", SIDE, "--no-advice"]
        flags += ["--precision", precision, "--autotune", autotune, "--validation", "none"]
        timed, untimed = (plan_on_card(options, "estimate", *flags, *how)["gpus"][0] for how in ([], ["--no-measure"]))
        rows.append(
            {
                "run": f"{name} in {precision}, autotuning {autotune}",
                "source": timed["step_source"],
                "from_layers_seconds": timed["step_seconds"],
                "estimated_seconds": untimed["step_seconds"],
                "real_seconds": pytorch(options, name, f"timed={batch}", precision, autotune, 0)["step_seconds"],
            }
        )
    line = "{run}: {real_seconds:.3g} s a step, {from_layers_seconds:.3g} from its layers, {estimated_seconds:.3g} by estimate"
    return {"runs": rows, "failures": judging.step_times(rows), "summary": [line.format(**row) for row in rows]}


def engines(options):
    """The same shapes on the same card, with a live handle and without."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        grid, profile = Path(folder, "grid.yaml"), Path(folder, "profile.json")
        grid.write_text(GRID)
        for (batch, side), precision, layout in itertools.product(
            ((2, 28), (16, 56)), ("fp32", "fp16"), ("nchw", "nhwc")
        ):
            flags = ["--model", grid, "--batch", batch, "--input", side, "--precision", precision, "--layout", layout]
            live = plan_on_card(options, "measure", *flags, "--output", profile, "--engines")["engines"]
            absent = plan_on_card(options, "estimate", *flags, "--no-measure", "--engines")["engines"]
            rows += [
                {"layer": key, "live": live[key], "deviceless": absent[key]} for key in sorted(set(live) & set(absent))
            ]
        recording = json.loads(profile.read_text())
    same_first, same_list = (sum(row["live"][:n] == row["deviceless"][:n] for row in rows) for n in (1, None))
    return {
        "layers": rows,
        "profile": recording,
        "failures": judging.engines(rows),
        "summary": [
            f"of {len(rows)} layers, live and deviceless agree on the first engine in {same_first}, and on all in {same_list}"
        ],
    }


def trial(options, script, *arguments):
    """`plan try` on the card and on its simulation. The simulation's answer is then run on the card."""
    card = options.simulate or plan(options, "gpus")["visible"][0]["name"]
    command = ["--", options.python, HERE.parent / "trial/jobs" / script, *arguments]
    limited = ["try", f"--allocator-limit={options.limit_mib}MiB"]
    search = [*limited, f"--max-batch={options.max_batch}"]
    simulated, real = (plan(options, *search, where, *command) for where in (f"--gpu={card}", "--device=0"))
    checked = plan(options, *limited, "--device=0", f"--batch={simulated['batch_size']}", *command)
    lines = [f"largest batch {simulated['batch_size']} simulated, {real['batch_size']} on the card"]
    for figure in ("peak_allocated_bytes", "peak_reserved_bytes", "context_bytes"):
        lines.append(f"{figure}: {simulated['gpus'][0][figure]} simulated, {checked['gpus'][0][figure]} on the card")
    return {
        "simulated": simulated,
        "real": real,
        "real_at_simulated_batch": checked,
        "failures": judging.trial(simulated, real, checked),
        "summary": lines,
    }
