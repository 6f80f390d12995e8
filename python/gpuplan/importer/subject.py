"""The module to describe, with its weights on the meta device, and what it is run on."""

from __future__ import annotations

import contextlib
import copy
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from .residents import kept_by, storage_of
from .steps import ImportFailure, Size, spelled_size

MakeTensors = Callable[..., Any]  # From the batch and the sides.


@dataclass
class Subject:
    name: str
    module: nn.Module
    size: Size
    inputs: MakeTensors
    targets: MakeTensors | None
    loss: Callable[..., Any] | None
    # Set for a network that a built-in part tests: further lines of its description. In eval mode it gives its scores.
    under_part: list[str] | None = None
    # Parameters of that part whose values are built into the layers.
    fixed_parameters: dict[str, int] = field(default_factory=dict)


class WithoutCuda(TorchFunctionMode):
    """Code written for a GPU runs here without one: what it sends to CUDA goes to the meta device."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0].to("meta")
        kwargs = dict(kwargs or {})
        if str(kwargs.get("device")).startswith("cuda"):
            kwargs["device"] = "meta"
        if func is torch.Tensor.to:
            args = ["meta" if isinstance(a, str | torch.device) and str(a).startswith("cuda") else a for a in args]
        return func(*args, **kwargs)


def failure_from(error: BaseException, doing: str) -> ImportFailure:
    """Names the exception and the last line of the user's own code that it passed through."""
    ours = (os.path.dirname(torch.__file__), os.path.dirname(__file__), contextlib.__file__, "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    place = f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else ""
    return ImportFailure(f"{place}{type(error).__name__}: {error} (while {doing})")


def _meta_like(tensor: torch.Tensor) -> torch.Tensor:
    empty = torch.empty_like(tensor, device="meta")
    return nn.Parameter(empty, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else empty


@contextlib.contextmanager
def _weights_on_meta() -> Iterator[None]:
    """Only parameters go to the meta device, since some constructors compute with ordinary tensors."""

    def move(_module: nn.Module, _name: str, weight: nn.Parameter) -> Any:
        return None if weight.is_meta or nn.parameter.is_lazy(weight) else _meta_like(weight)

    with nn.modules.module.register_module_parameter_registration_hook(move), WithoutCuda():
        yield


def build(make: Callable[[], Any]) -> Any:
    try:
        with _weights_on_meta():
            return make()
    except (NotImplementedError, RuntimeError) as error:
        if "meta" not in str(error).lower():
            raise
        with WithoutCuda():  # It reads its own weights, so they have to be real.
            return make()


def _meta_copy(thing: Any) -> Any:
    """A copy that shares no state with the user's module and holds no numbers. Tied weights stay tied."""
    if not isinstance(thing, nn.Module):
        return thing
    if any(nn.parameter.is_lazy(weight) for weight in thing.parameters()):
        raise ImportFailure("the module has lazy parameters; run it once before returning it")
    attributes = [v for m in thing.modules() for v in vars(m).values() if torch.is_tensor(v) and not v.is_leaf]
    weights = [*thing.parameters(), *thing.buffers()]
    copies = {id(t): _meta_like(t) for t in [*weights, *attributes]}
    # A copy of a view would be a tensor of its own.
    owners = {storage_of(weight): copies[id(weight)] for weight in weights if weight.is_meta}
    for _, kept in kept_by(thing):
        owner = owners.get(storage_of(kept))
        copies.setdefault(
            id(kept),
            kept if owner is None else owner.detach().as_strided(kept.shape, kept.stride(), kept.storage_offset()),
        )
    return copy.deepcopy(thing, copies)


def as_list(tensors: Any) -> list[Any]:
    return list(tensors) if isinstance(tensors, list | tuple) else [tensors]


def _like_examples(examples: Any, example_size: Size | None) -> MakeTensors | None:
    """Example tensors stand for any batch, and their last sides follow the input's."""
    if examples is None or callable(examples):
        return examples  # type: ignore[no-any-return]

    def make(batch: int, *size: int) -> list[torch.Tensor]:
        tensors = []
        for example in as_list(examples):
            shape = [batch, *example.shape[1:]]
            sides = list(zip(shape[-len(size) :], example_size or (), size, strict=False))
            if len(shape) > len(sides) > 0 and all(whole % own == 0 for own, whole, _ in sides):
                shape[-len(size) :] = [wanted * own // whole for own, whole, wanted in sides]
            tensors.append(torch.empty(shape, dtype=example.dtype))
        return tensors

    return make


def first_convolution(module: nn.Module) -> Any:
    kinds = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
    return next((layer for layer in module.modules() if isinstance(layer, kinds)), None)


def _default_inputs(module: nn.Module, name: str, channels: int | None, size: Size | None) -> MakeTensors:
    first = first_convolution(module)
    count = channels or (first.in_channels if first is not None else 3)
    given_axes = len(size) if size else 2
    axes = len(first.kernel_size) if first is not None else given_axes
    if size and given_axes == 3 and axes < 3:
        raise ImportFailure(f"--input is {spelled_size(size)}, but {name} takes images of HxW")
    if axes > given_axes and not type(module).__module__.startswith("torchvision.models.video."):
        raise ImportFailure(f"{name} takes volumes, so give its input as DxHxW, as in --input 64x128x128")
    clip_frames = 16  # As torchvision's video models are trained.
    return lambda batch, *sides: torch.empty(batch, count, *(clip_frames, *sides)[-axes:])


def subject_of(made: Any, name: str, size: Size | None, channels: int | None = None) -> Subject:
    """`made` is a module; a tuple (module, loss, inputs, targets), which may stop early; or a dict of these."""
    keys = ("model", "loss", "inputs", "targets")
    parts = made if isinstance(made, dict) else dict(zip(keys, as_list(made), strict=False))
    if not isinstance(parts.get("model"), nn.Module) or not set(parts) <= set(keys):
        raise ImportFailure(f"{name} must give a torch.nn.Module, or a tuple or dict of {', '.join(keys)}")
    example = as_list(parts.get("inputs"))[0]
    axes = len(size) if size else 2
    example_size = tuple(example.shape[-axes:]) if torch.is_tensor(example) and example.dim() > axes + 1 else None
    if axes == 3 and torch.is_tensor(example) and example_size is None:
        raise ImportFailure(f"the example input of {name} is no volume; give --input as HxW")
    module = _meta_copy(parts["model"])
    return Subject(
        name,
        module,
        size or example_size or (224, 224),
        _like_examples(parts.get("inputs"), example_size) or _default_inputs(module, name, channels, size),
        _like_examples(parts.get("targets"), example_size),
        _meta_copy(parts.get("loss")),
    )


def library(name: str, package: str = "") -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportFailure(
            f"{sys.executable} cannot import {name} ({error}); run: pip install {package or name}"
        ) from error
