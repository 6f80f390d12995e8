"""Spells traces as the YAML of a description."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .steps import SIDE_NAMES, Code, Scope, Section, Size, Step, Trace, spelled_size

# Arguments that a description may leave out.
DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(
        ("inplace", "keep", "ceil", "channels", "frozen", "transposed", "contiguous", "channels_last"), False
    ),
    **dict.fromkeys(("shape", "like", "mask", "start", "end", "stride", "axes"), None),
    "reduce": True,
    "positional": True,
    **dict.fromkeys(("adds", "scatters", "keeps_source", "align_corners", "antialias"), False),
}
OTHER_DEFAULTS = {("top", "keep"), ("assign", "inplace")}


@dataclass
class Runs:
    """A trace for any size, and perhaps another for the one size at which the module runs differently."""

    general: Trace
    exact: Trace | None


@dataclass
class Described:
    name: str
    size: Size
    notes: list[str]
    weights: list[Step]
    under_part: list[str] | None
    fixed_parameters: dict[str, int]
    multiples: Size = ()  # In which each side may change; none where the size is fixed.
    training: Runs | None = None
    testing: Runs | None = None  # Nothing where it runs the layers of training.
    assumed_loss: str = ""
    why_no_training: str = ""
    under_autocast: Described | str | None = None  # Where it asks about that: its runs then, or why there are none.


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
        if (step.op, key) in OTHER_DEFAULTS or not (key in DEFAULTS and value is DEFAULTS[key])
    ]
    return f"{step.op}({', '.join(arguments + ([f'name={_spelled(step.name)}'] if step.name else []))})"


def _headers(step: Step) -> list[tuple[Scope | None, str]]:
    """Two calls of one module have the same header, so its scope goes with it."""
    headers: list[tuple[Scope | None, str]] = [
        (scope, _call(Step(scope.word, scope.arguments))) for scope in step.scopes if scope.word
    ]
    headers += [(None, f'autocast("{step.autocast}")')] if step.autocast else []
    return headers + [(None, "no_grad")] * step.no_grad


def _step_lines(steps: list[Step]) -> list[str]:
    lines = []
    before: list[tuple[Scope | None, str]] = []
    for step in steps:
        headers = _headers(step)
        for depth, (_, header) in enumerate(headers):
            if headers[: depth + 1] != before[: depth + 1]:
                lines.append(f"{'    ' * depth}- {header}:")
        before = headers
        only_item = "[0]" if step.gives_list and len(step.outputs) == 1 else ""
        own = [f"{', '.join(step.outputs)} = {_call(step)}{only_item}", *step.sizes]
        own += [f"drop {', '.join(step.drops)}"] if step.drops else []
        lines += [f"{'    ' * len(headers)}- {line}" for line in own]
    return lines


def _has_size(size: Size) -> str:
    return " and ".join(f"{name} == {side}" for name, side in zip(SIDE_NAMES[-len(size) :], size, strict=True))


def _indented(lines: list[str], depth: int) -> list[str]:
    return [" " * depth + line for line in lines]


def _run_lines(runs: Runs, part: str, only_output: bool = False) -> list[str]:
    def lines_of(trace: Trace) -> list[str]:
        section: Section = getattr(trace, part)
        returned = trace.output if only_output else f"[{', '.join(section.results)}]"
        return [*_step_lines(section.steps), f"- return {returned}"]

    if runs.exact is None:
        return lines_of(runs.general)
    test = f"- if {_has_size(runs.exact.size)}:"
    return [test, *_indented(lines_of(runs.exact), 4), *lines_of(runs.general)]


def _requirement(condition: str, message: str) -> str:
    text = re.sub(r'["\\\s]+', " ", message)
    return "- " + json.dumps(f'require({condition}, "{text}")', ensure_ascii=False)


def _size_rule(size: Size, multiples: Size) -> str:
    if not multiples:
        return "{fixed: true}"
    rule = f"multiple: {multiples[-1]}, offsets: {sorted({side % multiples[-1] for side in size[-2:]})}"
    if len(size) == 3:
        rule += f", depth_multiple: {multiples[0]}, depth_offset: {size[0] % multiples[0]}"
    return f"{{{rule}}}"


def _sections(described: Described, first: Runs) -> dict[str, list[str]]:
    training, testing = described.training, described.testing
    refusal = [_requirement("false", f"only inference can be planned: {described.why_no_training}")]
    sections = {"network": _run_lines(first, "network"), "loss": _run_lines(training, "loss") if training else refusal}
    if testing and described.under_part is not None:  # The part's test calls the network on an image or a window.
        scoring = ["- height = image.height", "- width = image.width"]
        if not described.multiples:
            only = f"this network was imported for {spelled_size(described.size)} only"
            scoring.append(_requirement(_has_size(described.size), only))
        scoring += _run_lines(testing, "network", only_output=True)
        sections["network"] = ["- if testing:", *_indented(scoring, 4), *sections["network"]] if training else scoring
    elif testing and training:
        sections["test"] = _run_lines(testing, "network")
    return sections


def _with_autocast(plain: dict[str, list[str]], other: Described | str | None) -> dict[str, list[str]]:
    if other is None:
        return plain
    if isinstance(other, str):
        return {title: [_requirement("not in_autocast", other), *lines] for title, lines in plain.items()}
    first = other.training or other.testing
    assert first is not None
    mixed = _sections(other, first)
    sections = {}
    for title in {**plain, **mixed}:
        without, under = (each.get(title, each["network"]) for each in (plain, mixed))
        sections[title] = without if under == without else ["- if in_autocast:", *_indented(under, 4), *without]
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
        f"  input: {spelled_size(described.size)}",
        *(described.under_part or ["  optimizer: adam"]),
    ]
    lines.append(f"sizes: {_size_rule(described.size, described.multiples)}")
    for title, feeds in (("inputs", first.general.inputs), ("targets", first.general.targets)):
        lines += [f"{title}:", *(f"  {feed.outputs[0]}: {_call(feed)}" for feed in feeds)]
    fixed = [
        _requirement(
            f"{name} == {value}",
            f"this network was imported with {name}={value}; for another value, change its config and import that",
        )
        for name, value in described.fixed_parameters.items()
    ]
    sections = {
        "weights": [*fixed, *_step_lines(described.weights)],
        **_with_autocast(_sections(described, first), described.under_autocast),
    }
    for title, steps in sections.items():
        lines += ["", f"{title}:", *_indented(steps, 2)] if steps else []
    return "\n".join(lines) + "\n"
