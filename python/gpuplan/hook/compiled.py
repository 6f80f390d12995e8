"""Keeps the hook out of what torch.compile traces, so that the job gets the graphs that it would get without it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .patching import on_import, wrap

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame  # PyTorch 2.4 cannot import it.


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what a compiled function may call between two of its graphs."""

    def run(*args: Any, **kwargs: Any) -> Any:
        compiler = _set_eval_frame(None)
        try:
            return function(*args, **kwargs)
        finally:
            _set_eval_frame(compiler)

    return run


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes_in(constant)


def _skip_own_frames(eval_frame: Any) -> None:
    """Or the compiler would start on each of them that is called between two graphs."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(f"{__package__}.")]
    members = [member for module in modules for member in vars(module).values()]
    members += [member for kind in members if isinstance(kind, type) for member in vars(kind).values()]
    for member in members:
        if isinstance(member, types.FunctionType) and member.__code__.co_filename.startswith(_OWN_FOLDER):
            for code in _codes_in(member.__code__):
                eval_frame.skip_code(code)


class CompiledCode:
    def __init__(
        self, run: Callable[[Any, list[Any], Callable[[], Any]], Any], on_first_use: Callable[[], None]
    ) -> None:
        """`run` gets the function, module or optimizer that was compiled, its arguments, and the call to make."""
        self._run = run
        self._on_first_use: Callable[[], None] | None = on_first_use
        self._plain_call = torch.nn.Module._call_impl

    def install(self) -> None:
        """After the hook has taken the place of Module._call_impl."""
        self._watched_call = torch.nn.Module._call_impl
        on_import("torch._dynamo", lambda dynamo: wrap(dynamo.eval_frame.OptimizeContext, "__call__", self._compile))

    def _compile(self, original: Callable[[Any, Any], Any], context: Any, function: Any) -> Any:
        if getattr(function, "__func__", None) is self._watched_call:  # As Module.compile() gives it.
            function = types.MethodType(self._plain_call, function.__self__)
        compiled = original(context, function)
        if not isinstance(compiled, types.FunctionType) or context.export:
            return compiled  # A module's forward comes here by itself.
        owner = getattr(function, "__self__", function)

        @functools.wraps(compiled)
        def enter(*args: Any, **kwargs: Any) -> Any:
            def call() -> Any:
                with self._stepping_aside():
                    return compiled(*args, **kwargs)

            return uncompiled(self._run)(owner, [*args, *kwargs.values()], call)

        return enter

    @contextlib.contextmanager
    def _stepping_aside(self) -> Iterator[None]:
        if self._on_first_use is not None:
            self._on_first_use()
            self._on_first_use = None
            _skip_own_frames(torch._dynamo.eval_frame)
        is_outermost = torch.nn.Module._call_impl is self._watched_call
        if is_outermost:
            torch.nn.Module._call_impl = self._plain_call
        try:
            yield
        finally:
            if is_outermost:
                torch.nn.Module._call_impl = self._watched_call
