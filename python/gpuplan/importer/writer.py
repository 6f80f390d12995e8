"""Spells traces as the YAML of a description."""

from __future__ import annotations

import json
import re
from typing import Any

from .steps import Code, Section, Step, Trace

# Arguments that a description may leave out.
DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(
        ("inplace", "keep", "ceil", "channels", "frozen", "transposed", "contiguous", "channels_last"), False
    ),
    **dict.fromkeys(("shape", "like", "mask", "start", "end", "stride", "axes"), None),
    "reduce": True,
}


def _spelled(value: Any) -> str:
    if isinstance(value, Code):
        return value.text
    if isinstance(value, list):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, str):
        return '"' + re.sub(r"[^\w.<>$()/ -]", "_", value) + '"'
    return str(value).lower()


def _call(step: Step) -> str:
    if not step.op:
        return _spelled(step.arguments["value"])
    arguments = [
        _spelled(value) if key == "x" else f"{key}={_spelled(value)}"
        for key, value in step.arguments.items()
        if step.op == "top" or not (key in DEFAULTS and value is DEFAULTS[key])
    ]
    return f"{step.op}({', '.join(arguments + ([f'name={_spelled(step.name)}'] if step.name else []))})"


def _step_lines(steps: list[Step]) -> list[str]:
    lines = []
    without_grad = False
    for step in steps:
        if step.no_grad and not without_grad:
            lines.append("- no_grad:")
        without_grad = step.no_grad
        only_item = "[0]" if step.gives_list and len(step.outputs) == 1 else ""
        own = [f"{', '.join(step.outputs)} = {_call(step)}{only_item}", *step.sizes]
        own += [f"drop {', '.join(step.drops)}"] if step.drops else []
        lines += [("    - " if without_grad else "- ") + line for line in own]
    return lines


def _section_lines(section: Section) -> list[str]:
    return [*_step_lines(section.steps), f"- return [{', '.join(section.results)}]"]


def _indented(lines: list[str], depth: int) -> list[str]:
    return [" " * depth + line for line in lines]


def _part(title: str, part: str, general: Trace, exact: Trace | None) -> list[str]:
    lines = _section_lines(getattr(general, part))
    if exact is not None:
        test = f"- if height == {exact.size[0]} and width == {exact.size[1]}:"
        lines = [test, *_indented(_section_lines(getattr(exact, part)), 4), *lines]
    return ["", f"{title}:", *_indented(lines, 2)]


def write(
    name: str,
    notes: list[str],
    size: tuple[int, int],
    size_rule: str,
    weights: list[Step],
    training: tuple[Trace, Trace | None],
    testing: tuple[Trace, Trace | None] | None,
) -> str:
    """Each pair is a trace for any size, and perhaps another for the one size at which the module runs differently."""
    lines = [*(f"# Note: {note}." for note in notes), "format: 1", f"name: {json.dumps(name)}"]
    lines += ["training:", f"  input: {size[0]}x{size[1]}", "  optimizer: adam", f"sizes: {size_rule}"]
    for title, feeds in (("inputs", training[0].inputs), ("targets", training[0].targets)):
        lines += [f"{title}:", *(f"  {feed.outputs[0]}: {_call(feed)}" for feed in feeds)]
    lines += ["", "weights:", *_indented(_step_lines(weights), 2)] if weights else []
    lines += _part("network", "network", *training) + _part("loss", "loss", *training)
    lines += _part("test", "network", *testing) if testing else []
    return "\n".join(lines) + "\n"
