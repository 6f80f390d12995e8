"""The other tools, each making one estimate for ResNet-50 at a batch of 32."""

import subprocess
import sys
from pathlib import Path

PREFLIGHT_HOME = Path.home() / ".cache/plan-dev/preflight"
# It uses the network only with --online, and sends no reports.
PREFLIGHT = [str(PREFLIGHT_HOME / "bin/torch-preflight"), "estimate", "--format=json"]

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

BASELINE = "PyTorch's MemTracker, under FakeTensorMode"
COMMANDS = {
    BASELINE: [sys.executable, "-c", MEM_TRACKER],
    "torchinfo, on the meta device": [sys.executable, "-c", TORCHINFO],
    "torch-preflight, from its own table of models": [
        *PREFLIGHT,
        *"--model=resnet50 --gpu=rtx3090 --batch-size=32 --image-size=224 --optimizer=adam".split(),
    ],
}


def install():
    subprocess.run([sys.executable, "-m", "venv", PREFLIGHT_HOME], check=True)
    requirements = Path(__file__).with_name("requirements.txt")
    pip = [PREFLIGHT_HOME / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--requirement", requirements], check=True)
