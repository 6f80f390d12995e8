"""Which of a network's arguments is its batch, and what shape that has."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

CONVOLUTION = torch.nn.modules.conv._ConvNd
_MOST_SHAPES = 4


class Batch(NamedTuple):
    images: int  # 0 where that is not known.
    sample: list[int]  # The shape of one of them.
    sides: list[int]  # Two for an image or a clip, three for a volume, and else none.
    shapes: list[list[int]]  # Of the largest arguments, the batch's own first.


class Stem(NamedTuple):
    """What a network's first layer takes. Both are 0 where it is no convolution."""

    axes: int = 0
    channels: int = 0


def tensors_in(value: Any, depth: int = 3) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth > 0 and isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item, depth - 1)


def stem_of_module(module: Any) -> Stem:
    layers = [each for each in module.modules() if isinstance(each, CONVOLUTION)]
    return Stem(len(layers[0].kernel_size), layers[0].in_channels) if layers else Stem()


def stem_of_weights(weights: Iterable[Any]) -> Stem:
    """For a compiled function, whose modules are out of sight."""
    return next((Stem(each.dim() - 2, each.shape[1]) for each in weights if each.dim() > 3), Stem())


def _sides_of(sample: list[int], stem: Stem) -> list[int]:
    axes = max(stem.axes, 2)
    if len(sample) > axes and sample[-axes - 1] != stem.channels == sample[-1]:
        return sample[-axes - 1 : -1]  # Its channels come last.
    if len(sample) == axes == stem.axes or len(sample) > axes:
        return sample[-axes:]
    return []


def _is_taken(sample: list[int], stem: Stem) -> bool:
    return stem.axes > 1 and len(sample) > stem.axes and stem.channels in (sample[-stem.axes - 1], sample[-1])


def _listed_images(inputs: list[Any]) -> list[Any]:
    """Detectors take a list with an image, or a record that holds one, for each. Other networks take one tensor."""
    first = inputs[0] if inputs and isinstance(inputs[0], (list, tuple)) else []
    are_records = all(isinstance(item, Mapping) for item in first)
    images = [next((each for each in tensors_in(item, int(are_records)) if each.dim() == 3), None) for item in first]
    return images if all(image is not None for image in images) else []


def batch_in(inputs: list[Any], stem: Stem) -> Batch:
    tensors = [tensor for tensor in tensors_in(inputs) if tensor.dim() > 0 and not tensor.is_nested]
    listed = _listed_images(inputs) if stem.axes == 2 else []

    def likelihood(tensor: Any) -> tuple[int, ...]:
        """Targets may be larger than the images. Of several that the first layer could take, the first wins."""
        sample = list(tensor.shape[1:])
        if _is_taken(sample, stem) and tensor.dtype != torch.int64:
            return (1,)
        return 0, math.prod(_sides_of(sample, stem) or [0]), tensor.is_floating_point(), tensor.numel()

    main = max(listed, key=torch.numel) if listed else max(tensors, key=likelihood, default=None)
    if main is None:
        return Batch(0, [], [], [])
    sample = list(main.shape if listed else main.shape[1:])
    others = sorted((each for each in tensors if each is not main), key=torch.numel, reverse=True)
    shapes = [list(each.shape) for each in [main, *others][:_MOST_SHAPES]]
    return Batch(len(listed) or len(main), sample, _sides_of(sample, stem), shapes)
