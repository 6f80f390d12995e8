"""Times whole processes side by side.  Usage: python tests/bench/run.py [RUNS]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PLAN_BINARY", str(ROOT / "build/plan"))

MEM_TRACKER = """
import torch, torchvision
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
with FakeTensorMode():
    model = torchvision.models.resnet50()
    optimizer = torch.optim.Adam(model.parameters())
    tracker = MemTracker()
    tracker.track_external(model, optimizer)
    with tracker:
        model(torch.empty(32, 3, 224, 224)).sum().backward()
        optimizer.step()
print(tracker.get_tracker_snapshot("peak"))
"""
TORCHINFO = """
import torch, torchinfo, torchvision
with torch.device("meta"):
    model = torchvision.models.resnet50()
print(torchinfo.summary(model, input_size=(32, 3, 224, 224), device="meta", verbose=0).total_output_bytes)
"""
CHAIN = """format: 1
parameters: {layers: 1}
inputs: {x: "tensor([batch, 8, height, width])"}
network:
  - for i in range(layers):
      - x = x -> conv(8, 3) -> batch_norm -> relu
  - return mean(x)
"""


def measure(command, runs):
    """The median seconds, and the most resident MiB of the process or any child."""
    seconds, mebibytes = [], 0
    for _ in range(runs):
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        seconds.append(time.perf_counter() - started)
        mebibytes = max(mebibytes, usage.ru_maxrss / 1024)
    return statistics.median(seconds), mebibytes


def main(runs=5):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CACHE_HOME=folder, PLAN_PYTHON=sys.executable)
        Path(folder, "chain.yaml").write_text(CHAIN)
        chain = f"--model {folder}/chain.yaml --gpu h200"
        solves = {
            "centernet-104 on 8 V100s, cold cache": "--model centernet-104 --gpu 8xv100-32gb --no-cache",
            "the same, warm": "--model centernet-104 --gpu 8xv100-32gb",
            "the same on 80, cold": "--model centernet-104 --gpu 80xv100-32gb --no-cache",
            "the same on 800, cold": "--model centernet-104 --gpu 800xv100-32gb --no-cache",
            "hourglass on six common cards, warm": "--model hourglass",
            "900 layers, cold": f"{chain} --set layers=300 --input 256 --no-cache",
            "9,000 layers, cold": f"{chain} --set layers=3000 --input 256 --no-cache",
            "900 layers, warm": f"{chain} --set layers=300 --input 256",
            "9,000 layers, warm": f"{chain} --set layers=3000 --input 256",
            "3 layers, a batch of 500,000, cold": f"{chain} --input 40 --no-cache",
        }
        commands = {"MemTracker, one ResNet-50 estimate": [sys.executable, "-c", MEM_TRACKER]}
        commands["torchinfo, the same"] = [sys.executable, "-c", TORCHINFO]
        commands.update({f"plan: {name}": [BINARY, *flags.split()] for name, flags in solves.items()})
        print("| Process | Seconds | Of MemTracker's | MiB |\n|---|---|---|---|")
        baseline = None
        for name, command in commands.items():
            measure(command, 1)  # Fills the system's file cache, and plan's own where it is used.
            seconds, mebibytes = measure(command, runs)
            baseline = baseline or seconds
            print(f"| {name} | {seconds:.2f} | 1/{baseline / seconds:.1f} | {mebibytes:.0f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
