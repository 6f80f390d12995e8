"""`plan` and `estimate` for a PyTorch module in hand. Both return what `--json` prints."""

from __future__ import annotations

import functools
import json
import os
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import binary

if TYPE_CHECKING:
    from torch import nn

InputSize = int | str | Sequence[int] | None
Option = str | int | float | bool | Sequence[str | int | float] | dict[str, Any] | None


class PlanError(Exception):
    """Bad input (`status` 2), or a failure of the machine (3). Any verdict is a result, not an error."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


def plan(
    module: nn.Module | str | os.PathLike[str],
    input_size: InputSize = None,
    gpus: str | Sequence[str] | None = None,
    *,
    loss: Callable[..., Any] | None = None,
    inputs: Any = None,
    targets: Any = None,
    **options: Option,
) -> dict[str, Any]:
    """Finds the largest batch.

    `module` is a torch module, which is left as it is, or anything `--model` takes. `input_size` is a side,
    (height, width) or (channels, height, width). For a volume it is (channels, depth, height, width), or text such as
    "64x96x96". `gpus` are as for `--gpu`; by default the visible ones.
    Other options are the command line's, such as `precision="amp-fp16"` or `set={"stacks": 2}`.
    """
    return _run([], module, input_size, gpus, {"loss": loss, "inputs": inputs, "targets": targets}, options)


def estimate(
    module: nn.Module | str | os.PathLike[str],
    input_size: InputSize = None,
    gpus: str | Sequence[str] | None = None,
    *,
    batch: int,
    loss: Callable[..., Any] | None = None,
    inputs: Any = None,
    targets: Any = None,
    **options: Option,
) -> dict[str, Any]:
    """The memory of one batch size. The arguments are those of `plan`."""
    extras = {"loss": loss, "inputs": inputs, "targets": targets}
    return _run(["estimate"], module, input_size, gpus, extras, {"batch": batch, **options})


@functools.cache
def _switches() -> set[str]:
    """The run options that take on or off. Any other flag is given or left out."""
    listed = subprocess.run([binary.path(), "models", "--json"], capture_output=True, text=True, check=True).stdout
    return {option["name"] for option in json.loads(listed)["run_options"] if isinstance(option["default"], bool)}


def _flags(name: str, value: Option) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if isinstance(value, bool):
        return [f"{flag}={'on' if value else 'off'}"] if name in _switches() else [flag] * value
    if isinstance(value, dict):
        return [f"{flag}={key}={item}" for key, item in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        if name in ("gpu", "profile", "ignore"):
            return [f"{flag}={item}" for item in value]
        return [f"{flag}={('x' if name in ('input', 'image') else ',').join(map(str, value))}"]
    return [] if value is None else [f"{flag}={value}"]


def _channels_and_sides(module: Any, input_size: InputSize) -> tuple[int | None, tuple[int, ...]]:
    if isinstance(input_size, str):
        sides = input_size.lower().split("x")
        if len(sides) not in (2, 3) or not all(side.isdecimal() for side in sides):
            raise PlanError(f"input_size must be HxW or DxHxW, not {input_size!r}")
        return None, tuple(map(int, sides))
    sizes = [input_size] * 2 if isinstance(input_size, int) else list(input_size or [])
    if len(sizes) == 1:
        raise PlanError("input_size is a side, (height, width) or (channels, height, width)")
    axes = 2
    if len(sizes) > 2 and not isinstance(module, str | os.PathLike):
        from .importer.subject import first_convolution

        first = first_convolution(module)
        if first is not None and len(first.kernel_size) == 3 and (len(sizes) > 3 or sizes[0] != first.in_channels):
            axes = 3
    return (sizes[-axes - 1] if len(sizes) > axes else None), tuple(sizes[-axes:])


def _describe(module: nn.Module, channels: int | None, sides: tuple[int, ...], extras: dict[str, Any]) -> str:
    from .importer.describe import describe
    from .importer.steps import ImportFailure
    from .importer.subject import subject_of

    try:
        subject = subject_of({"model": module, **extras}, type(module).__name__, sides or None, channels)
        return describe(subject, warnings.warn)
    except ImportFailure as failure:
        raise PlanError(str(failure)) from failure


def _run(
    command: list[str],
    module: nn.Module | str | os.PathLike[str],
    input_size: InputSize,
    gpus: str | Sequence[str] | None,
    extras: dict[str, Any],
    options: dict[str, Option],
) -> dict[str, Any]:
    channels, sides = _channels_and_sides(module, input_size)
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(module, str | os.PathLike):
            model = os.fspath(module)
        else:
            model = os.path.join(folder, "module.yaml")
            Path(model).write_text(_describe(module, channels, sides, extras), encoding="utf-8")
        given: dict[str, Option] = {"model": model, "input": sides or None, "gpu": gpus, "json": True, **options}
        flags = [flag for name, value in given.items() for flag in _flags(name, value)]
        done = subprocess.run(
            [binary.path(), *command, *flags], env=binary.environment(), capture_output=True, text=True, check=False
        )
    if done.returncode not in (0, 1, 4):
        raise PlanError(done.stderr.strip().removeprefix("error: "), done.returncode)
    result: dict[str, Any] = json.loads(done.stdout)
    return result
