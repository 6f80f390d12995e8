"""PyTorch's own count of live storages, on the meta device. It shares nothing with the importer.

Two CUDA kernels keep other tensors than the CPU's, so those are called by name: dropout keeps a one-byte mask, and
memory-efficient attention keeps no score matrix.
"""

import contextlib
import weakref
from unittest import mock

import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

OPTIMIZERS = {
    "sgd": lambda weights: torch.optim.SGD(weights, lr=0.1, foreach=True),
    "sgd-momentum": lambda weights: torch.optim.SGD(weights, lr=0.1, momentum=0.9, foreach=True),
    "adam": lambda weights: torch.optim.Adam(weights, foreach=True),
    "adamw": lambda weights: torch.optim.AdamW(weights, foreach=True),
    "rmsprop": lambda weights: torch.optim.RMSprop(weights, foreach=True),
    "adagrad": lambda weights: torch.optim.Adagrad(weights, foreach=True),
}


class LiveStorages(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.known = set()
        self.bytes = self.peak = 0

    def forget(self, key, size):
        self.known.remove(key)
        self.bytes -= size

    def count(self, tensors):
        for storage in (t.untyped_storage() for t in tree_leaves(tensors) if torch.is_tensor(t) and t.is_meta):
            if id(storage) not in self.known:
                self.known.add(id(storage))
                self.bytes += storage.nbytes()
                weakref.finalize(storage, self.forget, id(storage), storage.nbytes())
        self.peak = max(self.peak, self.bytes)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.count(result)
        return result


@contextlib.contextmanager
def cuda_kernels():
    plain_dropout, plain_attention = functional.dropout, functional.scaled_dot_product_attention

    def dropout(input, p=0.5, training=True, inplace=False):
        fused = training and 0 < p < 1 and not inplace
        return torch.native_dropout(input, p, True)[0] if fused else plain_dropout(input, p, training, inplace)

    def attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **others):
        operands = (query, key, value)
        if not all(
            t.dim() == 4 and t.shape[:2] == query.shape[:2] and t.stride(3) == 1 and t.shape[3] % 4 == 0
            for t in operands
        ):
            return plain_attention(*operands, attn_mask, dropout_p, is_causal, **others)
        if attn_mask is not None:
            if attn_mask.stride(-1) != 1:
                return plain_attention(*operands, attn_mask, dropout_p, is_causal, **others)
            length = attn_mask.shape[-1]
            attn_mask = attn_mask.to(query.dtype)
            if length % 8:
                attn_mask = functional.pad(attn_mask, (0, -length % 8))[..., :length]
            attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
        return torch.ops.aten._scaled_dot_product_efficient_attention(*operands, attn_mask, True, dropout_p, is_causal)[
            0
        ]

    with mock.patch.multiple(functional, dropout=dropout, scaled_dot_product_attention=attention):
        yield


def classify(outputs, labels):
    return sum(functional.cross_entropy(scores, labels) for scores in tree_leaves(outputs) if scores is not None)


def training_peak(model, input_shape, target_shape=None, loss=classify, optimizer="adam", target_dtype=torch.int64):
    """The peak of the second step, with nothing left from the first."""
    model = model.to("meta")
    with cuda_kernels(), LiveStorages() as live:
        live.count([list(model.parameters()), list(model.buffers())])
        stepper = OPTIMIZERS[optimizer]([weight for weight in model.parameters() if weight.requires_grad])
        for _ in range(2):
            live.peak = 0
            images = torch.empty(input_shape, device="meta")
            target = torch.empty(target_shape or input_shape[:1], dtype=target_dtype, device="meta")
            stepper.zero_grad()
            outputs = model(images)
            loss(outputs, target).backward()
            stepper.step()
            del images, target, outputs
    return live.peak


def inference_peak(model, input_shape):
    model = model.to("meta").eval()
    with cuda_kernels(), LiveStorages() as live, torch.no_grad():
        live.count([list(model.parameters()), list(model.buffers())])
        images = torch.empty(input_shape, device="meta")
        model(images)
    return live.peak
