"""What one run of a module records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


class ImportFailure(Exception):
    """The module cannot be described. The message says why, for the user."""


class Unmodelled(ImportFailure):
    """An operator has no rule. No other input size would help."""


@dataclass(frozen=True)
class Code:
    """A variable or an expression of the description, as opposed to a plain value."""

    text: str


Size = tuple[int, ...]  # Height and width, or depth, height and width.
SIDE_NAMES = ("depth", "height", "width")


def spelled_size(size: Size) -> str:
    return "x".join(map(str, size))


@dataclass(eq=False)
class Scope:
    """One call of a module or of a checkpoint. It is left out of the description while `word` is empty."""

    word: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass
class Step:
    op: str
    arguments: dict[str, Any]
    outputs: list[str] = field(default_factory=list)
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # Of the outputs.
    gives_list: bool = False
    name: str = ""
    no_grad: bool = False
    autocast: str = ""  # "off" or a dtype, where the module has set it.
    scopes: tuple[Scope, ...] = ()  # The outermost first.
    drops: list[str] = field(default_factory=list)  # What Python lets go of afterwards.
    sizes: list[str] = field(default_factory=list)  # Lines that note a dimension for later steps.


@dataclass
class Section:
    steps: list[Step] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


@dataclass
class Trace:
    batch: int
    size: Size
    inputs: list[Step] = field(default_factory=list)
    targets: list[Step] = field(default_factory=list)
    network: Section = field(default_factory=Section)
    loss: Section = field(default_factory=Section)
    output: str = ""  # The variable of the first tensor that the module returns.

    def steps(self) -> Iterator[Step]:
        for part in (self.inputs, self.targets, self.network.steps, self.loss.steps):
            yield from part

    def structure(self) -> list[Any]:
        """Equal for two runs that differ only in their numbers."""
        return [
            (s.op, _without_numbers(s.arguments), s.outputs, s.no_grad, s.autocast, sorted(s.drops))
            for s in self.steps()
        ]


def is_whole(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _without_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_numbers(item) for item in value]
    return 0 if is_whole(value) or isinstance(value, float) else value
