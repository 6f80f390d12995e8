"""Ways into code that the user's process has yet to import, or has imported."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Calls of `owner.name(...)` become `around(original, ...)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    setattr(owner, name, wrapper)


class _WatchedLoader:
    def __init__(self, loader: Any, watch: _ImportWatch) -> None:
        self._loader = loader
        self._watch = watch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._watch.before()
        self._loader.exec_module(module)
        self._watch.name = ""
        self._watch.after(module)


class _ImportWatch:
    def __init__(self, name: str, after: Callable[[ModuleType], None], before: Callable[[], None]) -> None:
        self.name = name
        self.after = after
        self.before = before
        self._is_searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.origin is None:
            return None
        spec.loader = _WatchedLoader(spec.loader, self)
        return spec  # type: ignore[no-any-return]


def on_import(name: str, after: Callable[[Any], None], before: Callable[[], None] = lambda: None) -> None:
    """Nothing is imported for this, so a process that never needs the module pays nothing."""
    if name in sys.modules:
        after(sys.modules[name])
    else:
        sys.meta_path.insert(0, _ImportWatch(name, after, before))
