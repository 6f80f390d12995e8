"""Seeded small networks of the operators' cases, with skip connections, checkpoints and autocast."""

import functools
import random

import torch
from operator_cases import CASES, CHANNELS, LAYERS, Use
from torch import nn
from torch.utils.checkpoint import checkpoint

SHAPE = (2, CHANNELS, 64, 64)
WRAPPERS = ("plain", "plain", "skip", "skip", "checkpoint", "reentrant", "float32", "autocast")


@functools.cache
def keeps_the_size(name):
    with torch.device("meta"):
        use = Use(name)
        if name == "binary_cross_entropy":  # It has an autocast of its own, and gives a number.
            return False
        return use(*(torch.empty(SHAPE) for _ in range(use.operands))).numel() == torch.Size(SHAPE).numel()


class Block(nn.Module):
    """An operator that works in place gets the result of a convolution, which nothing else has kept."""

    def __init__(self, rng):
        super().__init__()
        self.wrapper = rng.choice(WRAPPERS)
        self.uses = nn.ModuleList()
        while len(self.uses) < 2:
            name = rng.choice(sorted(rng.choice([CASES, CASES, LAYERS])))
            if keeps_the_size(name):
                self.uses.append(Use(name))
        self.convolutions = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, rng.choice([1, 3]), padding="same") for _ in self.uses
        )

    def layers(self, x):
        y = x
        for convolution, use in zip(self.convolutions, self.uses, strict=True):
            y = convolution(y)
            y = use(y, *[x.to(y.dtype)] * (use.operands - 1)).reshape(x.shape)
        return y

    def forward(self, x):
        if self.wrapper in ("checkpoint", "reentrant") and self.training:
            return checkpoint(self.layers, x, use_reentrant=self.wrapper == "reentrant")
        if self.wrapper in ("float32", "autocast"):
            with torch.autocast("cuda", enabled=self.wrapper == "autocast"):
                return self.layers(x.float()).float()
        return x + self.layers(x) if self.wrapper == "skip" else self.layers(x)


class Network(nn.Module):
    def __init__(self, seed):
        super().__init__()
        rng = random.Random(seed)
        self.stem = nn.Conv2d(4, CHANNELS, 1)
        self.blocks = nn.Sequential(*(Block(rng) for _ in range(rng.randint(2, 4))))

    def forward(self, image):
        return self.blocks(self.stem(image)).mean()
