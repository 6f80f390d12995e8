"""An import counts every tensor that the module keeps on the card, once."""

import pytest
import torch
from gpuplan.importer import sources
from gpuplan.importer.describe import describe
from harness import MIB, case, result, saved

NET = """\
import types, torch
from torch import nn
def bank(device="cuda"): return torch.empty(1024, 16 * 1024, device=device)
{outside}
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3)
        {start}
    def forward(self, x):
        y = self.conv(x).mean((2, 3))
        {forward}
        return y
"""


def peak_bytes(source):
    model = saved("imported.yaml", describe(sources.load(source, {}, (8, 8)), lambda _note: None))
    report = result("estimate", "--model", model, "--batch", 2, "--gpu", "t4", "--cudnn", "none", "--no-advice")
    return report["gpus"][0]["peak_allocated_bytes"]


def test_a_memory_bank():
    assert peak_bytes(f"{case('plain_attribute.py')}:Net") // (100 * MIB) == 1_280_000 * 512 * 4 // (100 * MIB)


@pytest.mark.parametrize(
    ("outside", "start", "forward", "banks"),
    [
        ("", "self.queues = {'a': [bank()], 'b': types.SimpleNamespace(keys=bank())}", "", 2),
        ("", "self.a = bank(); self.b = self.a.t(); self.c = [self.a, self.a[:1]]", "", 1),
        ("", "self.a = bank()[:1]", "", 1),
        ("BANK = bank()", "", "y = y + BANK[0, :4]", 1),
        ("", "self.a = bank('cuda' if torch.cuda.is_available() else 'cpu')", "y = y @ self.a[:4]", 1),
        ("", "self.a = None", "self.a = bank(x.device) if self.a is None else self.a", 1),
        ("", "self.a = bank('cpu')", "y = y + self.a[0, :4].to(x.device)", 0),
        ("", "self.register_buffer('a', bank()); self.b = [self.a]", "", 1),
    ],
)
def test_wherever_it_is_kept(outside, start, forward, banks):
    assert not torch.cuda.is_available()
    source = saved("net.py", NET.format(outside=outside, start=start, forward=forward))
    assert peak_bytes(f"{source}:Net") // (64 * MIB) == banks
