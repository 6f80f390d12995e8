"""What the statement that a frame is running looks like."""

from __future__ import annotations

import ast
import functools
import tokenize
from collections.abc import Iterator
from types import FrameType


@functools.lru_cache(maxsize=None)
def tree_of(file: str) -> ast.Module:
    """Empty where there is no source."""
    try:
        with tokenize.open(file) as source:
            return ast.parse(source.read())
    except (OSError, SyntaxError, ValueError):
        return ast.Module([], [])


def lines_of(*nodes: ast.AST) -> range:
    """From the first of them to the last."""
    return range(getattr(nodes[0], "lineno", 0), (getattr(nodes[-1], "end_lineno", None) or -1) + 1)


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif not isinstance(child, ast.expr):  # A handler or a case.
            yield from _statements_in(child)


@functools.lru_cache(maxsize=None)
def _statements_around(file: str, line: int) -> tuple[ast.stmt, ...]:
    found: list[ast.stmt] = []
    node: ast.AST = tree_of(file)
    while inner := next((each for each in _statements_in(node) if line in lines_of(each)), None):
        node = inner
        found = [] if isinstance(inner, (ast.FunctionDef, ast.AsyncFunctionDef)) else [inner, *found]
    return tuple(found)


def statements_around(frame: FrameType) -> tuple[ast.stmt, ...]:
    """Within its function, the innermost first."""
    return _statements_around(frame.f_code.co_filename, frame.f_lineno)
