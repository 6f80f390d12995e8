"""Operators whose result has a size that follows from the data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import places
from .kernels import intercept
from .patching import on_import

_OPERATORS = (
    "nonzero",  # Indexing with a mask comes down to this.
    "_unique",
    "_unique2",
    "unique_dim",
    "unique_consecutive",
    "bincount",
    "repeat_interleave.Tensor",
)
# Printing a tensor, and synchronised batch norm's look for ranks without images.
_HARMLESS_FILES = ("torch/_tensor_str.py", "torch/nn/modules/_functions.py")


class DataDependence:
    def __init__(self, stand_in: Callable[..., Any] | None) -> None:
        """`stand_in` takes an operator and its arguments, where the card cannot say how large the result is."""
        self.places: dict[places.Place, None] = {}  # In the order of their first use.
        self._stand_in = stand_in

    def install(self) -> None:
        intercept("aten", _OPERATORS, self._run)
        on_import("torchvision", lambda _: intercept("torchvision", ("nms",), self._run))

    def _run(self, operator: Any, run: Callable[[], Any], args: Any, kwargs: Any) -> Any:
        place = places.here()
        if place and not any(frame.f_code.co_filename.endswith(_HARMLESS_FILES) for frame in places.frames()):
            self.places[place] = None
        return run() if self._stand_in is None else self._stand_in(operator, *args, **kwargs)
