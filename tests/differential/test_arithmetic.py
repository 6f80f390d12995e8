"""Each operator's arithmetic, forward and backward, against PyTorch's counter."""

import math
import subprocess

import pytest
import torch
from harness import BINARY
from operator_cases import CASES, Branches
from test_operators import job_of
from torch.utils.flop_counter import FlopCounterMode


def convolution_backward(gradient, near, weight, *others, **_):
    """By hand, since the counter takes no notice of the groups in the weights' gradient."""
    is_transposed, wanted = others[4], others[7]
    return 2 * math.prod(near if is_transposed else gradient) * math.prod(weight[1:]) * sum(wanted[:2])


def counted_by_pytorch(name, mode):
    with torch.device("meta"):
        model, images = Branches(name, 1).train(mode == "train"), torch.empty(2, 4, 64, 64)
    mended = {torch.ops.aten.convolution_backward: convolution_backward}
    with FlopCounterMode(display=False, custom_mapping=mended) as counter:
        loss = model(images)
        if mode == "train":
            loss.backward()
    return counter.get_total_flops()


def counted_by_plan(description, mode):
    return int(subprocess.check_output([BINARY.parent / "tests/count_operations", description, mode, "2", "64"]))


@pytest.mark.parametrize("name", CASES)
def test_an_operator_has_the_arithmetic_that_pytorch_counts(card, name):
    description = card.description(job_of(name))
    assert counted_by_plan(description, "infer") == counted_by_pytorch(name, "infer")
    assert counted_by_plan(description, "train") == counted_by_pytorch(name, "train")
