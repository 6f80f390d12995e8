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

from .steps import ImportFailure

MakeTensors = Callable[[int, int, int], Any]  # From batch, height and width.


@dataclass
class Subject:
    name: str
    module: nn.Module
    size: tuple[int, int]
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
    return copy.deepcopy(thing, {id(t): _meta_like(t) for t in [*thing.parameters(), *thing.buffers(), *attributes]})


def as_list(tensors: Any) -> list[Any]:
    return list(tensors) if isinstance(tensors, list | tuple) else [tensors]


def _like_examples(examples: Any, example_size: tuple[int, int] | None) -> MakeTensors | None:
    """Example tensors stand for any batch, and their last two sides follow the input's."""
    if examples is None or callable(examples):
        return examples  # type: ignore[no-any-return]

    def make(batch: int, height: int, width: int) -> list[torch.Tensor]:
        tensors = []
        for example in as_list(examples):
            shape = [batch, *example.shape[1:]]
            if example_size and len(shape) > 2 and not (example_size[0] % shape[-2] or example_size[1] % shape[-1]):
                shape[-2:] = height * shape[-2] // example_size[0], width * shape[-1] // example_size[1]
            tensors.append(torch.empty(shape, dtype=example.dtype))
        return tensors

    return make


def _default_inputs(module: nn.Module, channels: int | None) -> MakeTensors:
    kinds = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
    first = next((layer for layer in module.modules() if isinstance(layer, kinds)), None)
    count = channels or (first.in_channels if first is not None else 3)
    axes = len(first.kernel_size) if first is not None else 2
    clip_frames = 16  # As torchvision's video models are trained.
    return lambda batch, height, width: torch.empty(batch, count, *(clip_frames, height, width)[-axes:])


def subject_of(made: Any, name: str, size: tuple[int, int] | None, channels: int | None = None) -> Subject:
    """`made` is a module; a tuple (module, loss, inputs, targets), which may stop early; or a dict of these."""
    keys = ("model", "loss", "inputs", "targets")
    parts = made if isinstance(made, dict) else dict(zip(keys, as_list(made), strict=False))
    if not isinstance(parts.get("model"), nn.Module) or not set(parts) <= set(keys):
        raise ImportFailure(f"{name} must give a torch.nn.Module, or a tuple or dict of {', '.join(keys)}")
    example = as_list(parts.get("inputs"))[0]
    example_size = (example.shape[-2], example.shape[-1]) if torch.is_tensor(example) and example.dim() > 3 else None
    module = _meta_copy(parts["model"])
    return Subject(
        name,
        module,
        size or example_size or (224, 224),
        _like_examples(parts.get("inputs"), example_size) or _default_inputs(module, channels),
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
