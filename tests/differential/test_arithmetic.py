"""Each operator's arithmetic, forward and backward, against PyTorch's counter."""

import math
import subprocess
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from harness import BINARY
from operator_cases import CASES, Branches
from test_operators import job_of
from torch.utils.flop_counter import FlopCounterMode


def convolution_backward(gradient, near, weight, *others, **_):
    """By hand, since the counter takes no notice of the groups in the weights' gradient."""
    is_transposed, wanted = others[4], others[7]
    return 2 * math.prod(near if is_transposed else gradient) * math.prod(weight[1:]) * sum(wanted[:2])


BY_HAND = {
    torch.ops.aten.convolution_backward: convolution_backward,
    # The counter has no rule for these.
    torch.ops.aten.mv: lambda matrix, *_, **__: 2 * math.prod(matrix),
    torch.ops.aten.dot: lambda vector, *_, **__: 2 * math.prod(vector),
}


def scores_worked_out_again(attentions):
    """A card's fused attention does that in its backward pass. The meta device has only the plain form."""
    operands = (call.args[:2] for call in attentions)
    return sum(
        2 * query.numel() * key.shape[-2]
        for query, key in operands
        if query.shape[:-2] == key.shape[:-2] and query.dim() == 4
    )


def counted_by_pytorch(name, mode):
    with torch.device("meta"):
        model, images = Branches(name, 1).train(mode == "train"), torch.empty(2, 4, 64, 64)
    with (
        FlopCounterMode(display=False, custom_mapping=BY_HAND) as counter,
        mock.patch.object(F, "scaled_dot_product_attention", wraps=F.scaled_dot_product_attention) as attention,
    ):
        loss = model(images)
        if mode == "infer":
            return counter.get_total_flops()
        loss.backward()
    return counter.get_total_flops() + scores_worked_out_again(attention.call_args_list)


def counted_by_plan(description, mode):
    return int(subprocess.check_output([BINARY.parent / "tests/count_operations", description, mode, "2", "64"]))


@pytest.mark.parametrize("name", CASES)
def test_an_operator_has_the_arithmetic_that_pytorch_counts(card, name):
    description = card.description(job_of(name))
    assert counted_by_plan(description, "infer") == counted_by_pytorch(name, "infer")
    # The gradient of mv's matrix is an outer product, which PyTorch does element by element.
    outer_product = 2 * (2 * 32 * 64 * 64) if name == "mv" else 0
    assert counted_by_plan(description, "train") == counted_by_pytorch(name, "train") + outer_product
