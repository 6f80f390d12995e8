"""Spells traces as the YAML of a description."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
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


@dataclass
class Runs:
    """A trace for any size, and perhaps another for the one size at which the module runs differently."""

    general: Trace
    exact: Trace | None


@dataclass
class Described:
    name: str
    size: tuple[int, int]
    notes: list[str]
    weights: list[Step]
    under_part: list[str] | None
    fixed_parameters: dict[str, int]
    multiple: int = 0  # In which the sides may change; 0 where they may not.
    training: Runs | None = None
    testing: Runs | None = None  # Nothing where it runs the layers of training.
    assumed_loss: str = ""
    why_no_training: str = ""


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


def _indented(lines: list[str], depth: int) -> list[str]:
    return [" " * depth + line for line in lines]


def _run_lines(runs: Runs, part: str, only_output: bool = False) -> list[str]:
    def lines_of(trace: Trace) -> list[str]:
        section: Section = getattr(trace, part)
        returned = trace.output if only_output else f"[{', '.join(section.results)}]"
        return [*_step_lines(section.steps), f"- return {returned}"]

    if runs.exact is None:
        return lines_of(runs.general)
    test = f"- if height == {runs.exact.size[0]} and width == {runs.exact.size[1]}:"
    return [test, *_indented(lines_of(runs.exact), 4), *lines_of(runs.general)]


def _requirement(condition: str, message: str) -> str:
    text = re.sub(r'["\\\s]+', " ", message)
    return "- " + json.dumps(f'require({condition}, "{text}")', ensure_ascii=False)


def _size_rule(size: tuple[int, int], multiple: int) -> str:
    if multiple == 0:
        return "{fixed: true}"
    return f"{{multiple: {multiple}, offsets: {sorted({side % multiple for side in size})}}}"


def _sections(described: Described, first: Runs) -> dict[str, list[str]]:
    training, testing = described.training, described.testing
    refusal = [_requirement("false", f"only inference can be planned: {described.why_no_training}")]
    sections = {"network": _run_lines(first, "network"), "loss": _run_lines(training, "loss") if training else refusal}
    if testing and described.under_part is not None:  # The part's test calls the network on an image or a window.
        scoring = ["- height = image.height", "- width = image.width"]
        if described.multiple == 0:
            height, width = described.size
            scoring.append(
                _requirement(
                    f"height == {height} and width == {width}", f"this network was imported for {height}x{width} only"
                )
            )
        scoring += _run_lines(testing, "network", only_output=True)
        sections["network"] = ["- if testing:", *_indented(scoring, 4), *sections["network"]] if training else scoring
    elif testing and training:
        sections["test"] = _run_lines(testing, "network")
    return sections


def write(described: Described) -> str:
    first = described.training or described.testing
    assert first is not None
    lines = [
        *(f"# Note: {' '.join(note.split())}." for note in described.notes),
        "format: 1",
        f"name: {json.dumps(described.name)}",
    ]
    lines += [f"assumed_loss: {described.assumed_loss}"] if described.assumed_loss else []
    lines += [
        "training:",
        f"  input: {described.size[0]}x{described.size[1]}",
        *(described.under_part or ["  optimizer: adam"]),
    ]
    lines.append(f"sizes: {_size_rule(described.size, described.multiple)}")
    for title, feeds in (("inputs", first.general.inputs), ("targets", first.general.targets)):
        lines += [f"{title}:", *(f"  {feed.outputs[0]}: {_call(feed)}" for feed in feeds)]
    fixed = [
        _requirement(
            f"{name} == {value}",
            f"this network was imported with {name}={value}; for another value, change its config and import that",
        )
        for name, value in described.fixed_parameters.items()
    ]
    sections = {"weights": [*fixed, *_step_lines(described.weights)], **_sections(described, first)}
    for title, steps in sections.items():
        lines += ["", f"{title}:", *_indented(steps, 2)] if steps else []
    return "\n".join(lines) + "\n"
