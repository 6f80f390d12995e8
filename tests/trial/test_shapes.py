"""The batch and size are those that the network got, whatever their shape."""

import pytest
from harness import MIB, doubts, result, run
from trying import SMALL_CARD, script

PRELUDE = """\
import sys, torch
from torch import nn
def train(model, *inputs):
    optimizer = torch.optim.SGD(model.cuda().parameters())
    for _ in range(3):
        optimizer.zero_grad()
        model(*inputs).sum().backward()
        optimizer.step()
def zeros(*shape):
    return torch.zeros(*shape, device="cuda")
class Network(nn.Sequential):
    def forward(self, *inputs):
        return super().forward(prepare(*inputs))
"""
VOLUMES = """
    sides = [int(side) for side in "x".join(sys.argv[1:]).split("x")]
    train(nn.Conv3d(1, 64, 1), zeros(1, 1, *sides * (3 // len(sides))))
"""


@pytest.mark.parametrize(
    ("body", "headline", "size"),
    [
        (
            "prepare = lambda maps, images: images\n"
            "train(Network(nn.Conv2d(3, 8, 1)), zeros(2, 80, 128, 128), zeros(2, 3, 511, 511))",
            "batch 2 at 511x511",
            [511, 511],
        ),
        (
            "prepare = lambda images: images.permute(0, 3, 1, 2)\n"
            "train(Network(nn.Conv2d(3, 8, 1)), zeros(2, 48, 64, 3))",
            "batch 2 at 48x64",
            [48, 64],
        ),
        ("train(nn.Conv3d(1, 8, 1), zeros(2, 1, 16, 48, 64))", "batch 2 at 16x48x64", [16, 48, 64]),
        (
            "prepare = lambda clips: clips.flatten(0, 1)\ntrain(Network(nn.Conv2d(3, 8, 1)), zeros(2, 16, 3, 48, 64))",
            "batch 2 of shape 16x3x48x64",
            [48, 64],
        ),
        ("train(nn.Linear(40, 8), zeros(2, 300, 40))", "batch 2 of shape 300x40", [0, 0]),
    ],
    ids=["larger targets", "channels last", "volume", "clip", "sequence"],
)
def test_the_input_is_reported_by_its_real_shape(body, headline, size):
    command = script(body, prelude=PRELUDE)
    assert run("try", *SMALL_CARD, *command).stdout.startswith(f"Fits: {headline} on")
    assert result("try", *SMALL_CARD, *command)["input_size"] == size


# Each voxel takes its own float and 64 of the output's, and then of its gradient's. The card leaves 797 MiB.
VOXELS = 797 * MIB / (65 * 4)


def test_one_side_that_makes_a_cube_is_solved_as_one():
    flags = ("--solve=scale", "--input=32", "--multiple-of=8")
    report = result("try", *SMALL_CARD, *flags, *script(VOLUMES, prelude=PRELUDE), "{size}")
    assert report["input_size"] == [144, 144, 144] and 144**3 < VOXELS < 152**3
    assert report["trial"]["command"][-1] == "144" and report["trial"]["launches"] <= 4


@pytest.mark.parametrize("words", [["{size}"], ["{depth}", "{height}", "{width}"]])
def test_a_volume_keeps_its_proportions(words):
    report = result("try", *SMALL_CARD, "--solve=scale", "--input=16x64x128", *script(VOLUMES, prelude=PRELUDE), *words)
    assert report["input_size"] == [32, 160, 320] and 32 * 160 * 320 < VOXELS < 48 * 192 * 384


def test_a_depth_that_is_not_taken_is_a_doubt():
    command = (*script(VOLUMES, prelude=PRELUDE), 8, "{height}", "{width}")
    assert "8x64x64" in doubts(result("try", *SMALL_CARD, "--input=48x64x64", *command, status=4))[0]


def test_a_search_in_which_one_side_stays_is_a_doubt():
    command = (*script(VOLUMES, prelude=PRELUDE), 64, "{height}", "{width}")
    report = result("try", *SMALL_CARD, "--solve=scale", "--input=64x64x64", *command, status=4)
    assert "size 192x192x192, but its network got images of 64x192x192" in doubts(report)[0]
