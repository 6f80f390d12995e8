"""Finds the formula behind each number that changes with the batch or the input size, by comparing several runs."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

from .steps import SIDE_NAMES, Code, Section, Step, Trace, is_whole

Values = tuple[int, ...]  # One for each run.
MOST_DIVISOR = 64
MOST_RECENT = 14  # Dimensions tried in pairs and triples.


class NoFormula(Exception):
    """A number changes between runs in a way that none of the known forms explains."""


def _scaled(name: str, factor: int, offset: int) -> str:
    text = name if factor == 1 else f"{factor} * {name}"
    return text if offset == 0 else f"{text} {'+' if offset > 0 else '-'} {abs(offset)}"


def _line(wanted: Values, given: Values) -> tuple[int, int] | None:
    """Whole numbers a and b with wanted = a * given + b."""
    other = next((i for i, value in enumerate(given) if value != given[0]), None)
    if other is None:
        return None
    factor = (wanted[other] - wanted[0]) // (given[other] - given[0])
    offset = wanted[0] - factor * given[0]
    return (factor, offset) if all(w == factor * g + offset for w, g in zip(wanted, given, strict=True)) else None


Form = tuple[str, tuple[Values, ...], Values]  # A pattern, the dimensions that fill it, and its values.


def _remainders(dimensions: list[Values]) -> Iterator[Form]:
    """Padding up to a multiple, whole or halved."""
    for q, k in itertools.product(dimensions, range(2, MOST_DIVISOR + 1)):
        yield f"(-{{0}} % {k})", (q,), tuple(-a % k for a in q)
        yield f"({{0}} % {k})", (q,), tuple(a % k for a in q)
        yield f"(-{{0}} % {k} / 2)", (q,), tuple(-a % k // 2 for a in q)
        yield f"((-{{0}} % {k} + 1) / 2)", (q,), tuple((-a % k + 1) // 2 for a in q)


def _forms(wanted: Values, known: list[Values], is_padding: bool) -> Iterator[Form]:
    """The likeliest first. Paddings take few values, so an unrelated form could fit them by chance."""
    recent = known[:MOST_RECENT]
    if is_padding:
        yield from (form for form in _remainders(recent) if form[2] == wanted)
        yield from _remainders(recent)
    for q in known:
        yield "{0}", (q,), q
    for p, q in itertools.combinations_with_replacement(recent, 2):
        yield "{0} * {1}", (p, q), tuple(a * b for a, b in zip(p, q, strict=True))
    for k, q in itertools.product(range(2, MOST_DIVISOR + 1), recent):
        yield f"({{0}} / {k})", (q,), tuple(a // k for a in q)
        yield f"ceil_div({{0}}, {k})", (q,), tuple(-(-a // k) for a in q)
    yield from _remainders(recent)
    for p, q in itertools.permutations(recent, 2):
        yield "({0} - {1})", (p, q), tuple(a - b for a, b in zip(p, q, strict=True))
        yield "({0} + {1})", (p, q), tuple(a + b for a, b in zip(p, q, strict=True))
        for extra in (0, 1):  # Centring one map on another.
            yield (
                f"(({{0}} - {{1}} + {extra}) / 2)",
                (p, q),
                tuple((a - b + extra) // 2 for a, b in zip(p, q, strict=True)),
            )
        if 0 not in q:
            yield "({0} / {1})", (p, q), tuple(a // b for a, b in zip(p, q, strict=True))
    for p, q, r in itertools.combinations(recent, 3):
        yield "{0} * {1} * {2}", (p, q, r), tuple(a * b * c for a, b, c in zip(p, q, r, strict=True))
    for k, (p, q) in itertools.product(range(2, 17), itertools.combinations(recent, 2)):  # Counting windows.
        yield f"({{0}} / {k}) * ({{1}} / {k})", (p, q), tuple((a // k) * (b // k) for a, b in zip(p, q, strict=True))


class Merger:
    """Makes one trace with formulas from several with the same structure."""

    def __init__(self, traces: list[Trace]) -> None:
        self.traces = traces
        self.guessed = False  # Some formula is more than a plain dimension, so more runs should confirm it.
        sides = zip(*(reversed(trace.size) for trace in traces), strict=True)
        self._globals: dict[Values, str] = dict(zip(sides, reversed(SIDE_NAMES), strict=False))
        self._globals[tuple(trace.batch for trace in traces)] = "batch"
        self._sources: dict[Values, tuple[Step, str, int]] = {}  # The step, output and axis that last had these values.
        self._found: dict[Values, str] = {}
        self._in_pad = False

    def merge(self) -> Trace:
        def section(part: str) -> Section:
            sections = [getattr(trace, part) for trace in self.traces]
            return Section(self._steps([one.steps for one in sections]), sections[0].results)

        inputs = self._steps([trace.inputs for trace in self.traces], learn=False)
        targets = self._steps([trace.targets for trace in self.traces], learn=False)
        first = self.traces[0]
        return Trace(first.batch, first.size, inputs, targets, section("network"), section("loss"), first.output)

    def _steps(self, runs: list[list[Step]], learn: bool = True) -> list[Step]:
        self._sources, self._found = {}, {}
        merged = []
        for alike in zip(*runs, strict=True):
            arguments = {key: self._argument(key, alike) for key in alike[0].arguments}
            merged.append(dataclasses.replace(alike[0], arguments=arguments, sizes=[]))
            for output, *shapes in (
                zip(alike[0].outputs, *(step.shapes for step in alike), strict=False) if learn else ()
            ):
                for axis, values in enumerate(zip(*shapes, strict=False)):
                    if len(set(values)) > 1:
                        self._sources.pop(values, None)
                        self._sources[values] = (merged[-1], output, axis)
        return merged

    def _argument(self, key: str, alike: tuple[Step, ...]) -> Any:
        values = [step.arguments[key] for step in alike]
        self._in_pad = alike[0].op == "pad"
        if alike[0].op == "reshape" and key == "shape" and -1 not in values[0]:
            # One size of a reshape follows from the rest, so the least obvious one is left open.
            columns = list(zip(*values, strict=True))
            unclear = [
                i
                for i, c in enumerate(columns)
                if len(set(c)) > 1 and c not in self._sources and c not in self._globals
            ]
            values = [[-1 if [i] == unclear[:1] else size for i, size in enumerate(shape)] for shape in values]
        try:
            return self._value(values)
        except NoFormula as error:
            raise NoFormula(f"'{key}' of {alike[0].op} in '{alike[0].name}'") from error

    def _value(self, values: list[Any]) -> Any:
        if isinstance(values[0], list):
            return [self._value(list(items)) for items in zip(*values, strict=True)]
        if all(value == values[0] for value in values):
            return values[0]
        if not all(map(is_whole, values)):
            return max(values)
        wanted = tuple(values)
        if wanted not in self._found or self._in_pad:
            self._found[wanted] = self._formula(wanted)
        return Code(self._found[wanted])

    def _variable(self, values: Values) -> str:
        if values in self._globals:
            return self._globals[values]
        step, output, axis = self._sources[values]
        name = f"{output}_{axis}"
        if (line := f"{name} = {output}.shape[{axis}]") not in step.sizes:
            step.sizes.append(line)
        return name

    def _formula(self, wanted: Values) -> str:
        if wanted in self._globals or wanted in self._sources:
            return self._variable(wanted)
        self.guessed = True
        recent = list(reversed(self._sources))
        varying = [values for values in reversed(self._globals) if len(set(values)) > 1]
        known = list(dict.fromkeys(recent[: MOST_RECENT - len(varying)] + varying + recent))
        for pattern, dimensions, values in _forms(wanted, known, self._in_pad):
            if line := _line(wanted, values):
                return _scaled(pattern.format(*map(self._variable, dimensions)), *line)
        raise NoFormula
