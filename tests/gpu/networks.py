"""Small real networks, and PyTorch training them.  Usage: python networks.py NAME BATCH PRECISION AUTOTUNE LIMIT_BYTES

Prints one line of JSON. With BATCH as LOW:HIGH it looks for the largest batch that trains in that range, and with
timed=BATCH it times a step. With LIMIT_BYTES as 0 it has the whole card.
"""

import itertools
import json
import statistics
import sys
import timeit

import torch
from tools import SIDE
from torch import nn


def block(a, b, kernel=3, stride=1, groups=1):
    return nn.Sequential(
        nn.Conv2d(a, b, kernel, stride, kernel // 2, groups=groups, bias=False), nn.BatchNorm2d(b), nn.ReLU(True)
    )


def classifier(channels, *layers):
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10))


class Residual(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.body = nn.Sequential(block(c, c // 4, 1), block(c // 4, c // 4), block(c // 4, c, 1))

    def forward(self, x):
        return x + self.body(x)


def plain():
    convolutions = [
        layer for a, b in ((3, 64), (64, 64), (64, 128)) for layer in (nn.Conv2d(a, b, 3, padding=1), nn.ReLU(True))
    ]
    return classifier(128, *convolutions, nn.MaxPool2d(2))


def residual():
    return classifier(256, block(3, 128), Residual(128), block(128, 256, stride=2), Residual(256))


def deep():
    """It fills the largest card long before a tensor has 2^31 elements."""
    return classifier(128, block(3, 128), *(Residual(128) for _ in range(16)))


def separable():
    return classifier(64, block(3, 32), block(32, 192, 1), block(192, 192, groups=192), block(192, 64, 1))


def losses(name, device, batch, precision):
    """The loop that imported descriptions assume, one step at a time."""
    model = globals()[name]().to(device)
    optimizer = torch.optim.Adam(model.parameters())
    while True:
        images, labels = torch.randn(batch, 3, SIDE, SIDE, device=device), torch.randint(10, (batch,), device=device)
        optimizer.zero_grad()
        with torch.autocast(device, torch.float16 if device == "cuda" else torch.bfloat16, enabled=precision != "fp32"):
            outputs = model(images)
            loss = nn.functional.cross_entropy(outputs, labels)
        loss.backward()
        optimizer.step()
        yield loss.item()


def step_seconds(steps):
    """By the wall clock. The median leaves the first step out, which loads kernels and autotunes."""
    return statistics.median(timeit.repeat(lambda: next(steps), number=1, repeat=9))


def train(name, device, batch, precision, steps=4):
    """Gives the last loss, or None when memory ran out."""
    try:
        return list(itertools.islice(losses(name, device, batch, precision), steps))[-1]
    except RuntimeError as error:
        if any(words in str(error) for words in ("out of memory", "unable to find an engine", "ALLOC_FAILED")):
            return None
        raise


def largest_that_trains(low, high, trains):
    """By halving, so it finds a batch that trains whose successor does not."""
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if trains(middle) else (low, middle - 1)
    return low


def main(name, batch, precision, autotune, limit_bytes):
    torch.backends.cudnn.benchmark = autotune == "on"
    if int(limit_bytes):
        torch.cuda.set_per_process_memory_fraction(int(limit_bytes) / torch.cuda.mem_get_info()[1])

    def trains(size):
        torch.cuda.empty_cache()
        return train(name, "cuda", size, precision) is not None

    if batch.startswith("timed="):
        return {"step_seconds": step_seconds(losses(name, "cuda", int(batch.removeprefix("timed=")), precision))}
    if ":" in batch:
        return {"largest_batch": largest_that_trains(*map(int, batch.split(":")), trains)}
    return {
        "trained": trains(int(batch)),
        "torch": torch.__version__,
        "cudnn": torch.backends.cudnn.version(),
        "peak_allocated_bytes": torch.cuda.max_memory_allocated(),
        "peak_reserved_bytes": torch.cuda.max_memory_reserved(),
        "room_bytes": torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved(),
    }


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
