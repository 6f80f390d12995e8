"""Times whole processes side by side, and exits with 1 if a target is missed.  Usage: python tests/bench/run.py [RUNS]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import peers
import preflight_error

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PLAN_BINARY", str(ROOT / "build/plan"))

CHAIN = """format: 1
parameters: {layers: 1}
inputs: {x: "tensor([batch, 8, height, width])"}
network:
  - for i in range(layers):
      - x = x -> conv(8, 3) -> batch_norm -> relu
  - return mean(x)
"""
MODULE = "import torchvision\n\n\ndef build():\n    return torchvision.models.resnet50()\n"
LOG_LINE = "Epoch 3 [1200/5005] loss 2.3141 lr 0.01 memory 10241 MiB time 0.213 s\n"

CENTERNET = "--model centernet-104 --gpu 8x3090"
PSPNET = "--model pspnet --set depth=101 --gpu 8xh100-sxm --precision amp-fp16"
COMPARISON = "hourglass compared on three cards, cold"
COMPARED = ("t4", "l4", "a100-40gb")
# Each with the least by which it has to beat MemTracker.
SOLVES = {
    "centernet-104 on 8 RTX 3090s, cold": (f"{CENTERNET} --no-cache", 20),
    "The same, warm": (CENTERNET, 100),
    "PSPNet-101 on 8 H100s with --html, cold": (f"{PSPNET} --html page.html --no-cache", 3),
    "The same with --solve both, cold": (f"{PSPNET} --solve both --no-cache", None),
    "The same with --advise, cold": (f"{PSPNET} --advise --no-cache", None),
    "A ResNet-50 in the user's own file, first run": ("--model net.py:build --gpu 3090 --no-cache", None),
    "The same, second run": ("--model net.py:build --gpu 3090", 20),
    COMPARISON: ("--model hourglass --compare t4,l4,a100-40gb --no-cache", None),
    "hourglass on six common cards, cold": ("--model hourglass --no-cache", None),
}
# Each is run with the size and with ten times that.
GROWTH = {
    "Blocks of three layers, cold": ("--model chain.yaml --gpu h200 --input 256 --set layers={} --no-cache", 300),
    "Blocks of three layers, warm": ("--model chain.yaml --gpu h200 --input 256 --set layers={}", 300),
    "GPUs for centernet-104, cold": ("--model centernet-104 --gpu {}x3090 --no-cache", 8),
    "Many GPUs for centernet-104, cold": ("--model centernet-104 --gpu {}xv100-32gb --no-cache", 80),
    "MiB of log": ("explain {}.log", 3),
}
MOST_GROWTH = 12


def write_inputs():
    Path("chain.yaml").write_text(CHAIN)
    Path("net.py").write_text(MODULE)
    error = (ROOT / "tests/data/cases/logs/fragmented.log").read_text()
    for mebibytes in (3, 30):
        with open(f"{mebibytes}.log", "w") as log:
            log.writelines(LOG_LINE for _ in range((mebibytes << 20) // len(LOG_LINE)))
            log.write(error)


def run_once(command):
    """The seconds, and the most resident MiB of the process or of any child."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def measure(commands, runs):
    """Takes turns, so that a busy spell slows all alike. A first round fills the caches and writes the bytecode."""
    samples = defaultdict(list)
    for _ in range(runs + 1):
        for name, command in commands.items():
            samples[name].append(run_once(command))
    return {
        name: [statistics.median(column) for column in zip(*rows[1:], strict=True)] for name, rows in samples.items()
    }


def print_speeds(results):
    missed = []
    print("| Process | Seconds | Times as fast as MemTracker | Target | MiB |\n|---|---|---|---|---|")
    for name in [*peers.COMMANDS, *SOLVES]:
        seconds, mebibytes = results[name]
        factor, target = results[peers.BASELINE][0] / seconds, SOLVES.get(name, (None, None))[1]
        print(f"| {name} | {seconds:.2f} | {factor:.1f} | {target or ''} | {mebibytes:.0f} |")
        missed += [name] * (factor < (target or 0))
    return missed


def print_comparison(results):
    apart_seconds = sum(results[card][0] for card in COMPARED)
    print(f"\nThe comparison's three solves take {apart_seconds:.2f} seconds one after another.")
    return [COMPARISON] * (results[COMPARISON][0] > apart_seconds)


def print_growth(results):
    missed = []
    print("\n| Ten times the | Seconds | Factor | MiB | Factor |\n|---|---|---|---|---|")
    for name, (_, size) in GROWTH.items():
        (seconds, mebibytes), (more_seconds, more_mebibytes) = results[name, size], results[name, 10 * size]
        factors = more_seconds / seconds, more_mebibytes / mebibytes
        print(
            f"| {name}, from {size} | {seconds:.2f} to {more_seconds:.2f} | {factors[0]:.1f} "
            f"| {mebibytes:.0f} to {more_mebibytes:.0f} | {factors[1]:.1f} |"
        )
        missed += [name] * (max(factors) > MOST_GROWTH)
    return missed


def main(runs=5):
    peers.install()
    commands = {**peers.COMMANDS, **{name: [BINARY, *flags.split()] for name, (flags, _) in SOLVES.items()}}
    commands.update({card: [BINARY, "--model=hourglass", f"--gpu={card}", "--no-cache"] for card in COMPARED})
    for name, (flags, size) in GROWTH.items():
        commands.update({(name, each): [BINARY, *flags.format(each).split()] for each in (size, 10 * size)})
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # The tests' environment is installed without bytecode, which would slow every Python process here.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(
            PYTHONPYCACHEPREFIX=f"{folder}/bytecode", XDG_CACHE_HOME=f"{folder}/cache", PLAN_PYTHON=sys.executable
        )
        write_inputs()
        results = measure(commands, runs)
        missed = print_speeds(results) + print_comparison(results) + print_growth(results)
        preflight_error.print_table()
    if missed:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
