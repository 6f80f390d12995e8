"""Notes all that an import depends on, so that plan never overwrites it and knows when to import again."""

from __future__ import annotations

import inspect
import os
import sys
from types import FrameType
from typing import Any

# The kinds of record, as workflow/resolve/import_cache.hpp has them.
FILE, PROBED, FOLDER, MODULE_FOLDER, MODULE, VARIABLE, UNREPEATABLE, WARNING = "fpdsmvuw"

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_STARTS_PROGRAM = {"subprocess.Popen", "os.system", "os.posix_spawn"}


def _is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def _is_own_code(frame: FrameType | None) -> bool:
    """Whether the nearest caller outside the standard library is not an installed package."""
    while frame is not None:
        path = frame.f_code.co_filename
        if _is_installed(path) or not path.startswith((_STANDARD_LIBRARY, "<")):
            return not _is_installed(path)
        frame = frame.f_back
    return False


class Reading:
    """Watches this process from its creation on."""

    def __init__(self) -> None:
        self._records: dict[tuple[str, str], None] = {}
        sys.addaudithook(self._audit)
        sys.meta_path.insert(0, self)
        # Python has no audit event for asking whether a file exists, or for reading the environment.
        stat, get_variable, list_variables = os.stat, type(os.environ).__getitem__, type(os.environ).__iter__

        def noting_stat(path: Any, **options: Any) -> os.stat_result:
            if options.get("dir_fd") is None:
                self._note_path(PROBED, path)
            return stat(path, **options)

        def noting_variable(variables: Any, name: Any) -> Any:
            # tqdm goes through them all, which would tie the import to one terminal.
            if sys._getframe(1).f_code.co_name not in ("__iter__", "copy"):
                self.note(VARIABLE, os.fsdecode(name))
            return get_variable(variables, name)

        def noting_all_variables(variables: Any) -> Any:
            if _is_own_code(sys._getframe(1)):
                self.note(UNREPEATABLE, "os.environ")
            return list_variables(variables)

        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supported.add(noting_stat)
        os.stat = noting_stat
        type(os.environ).__getitem__ = noting_variable  # type: ignore[method-assign, assignment]
        type(os.environ).__iter__ = noting_all_variables  # type: ignore[method-assign, assignment]

    def note(self, kind: str, text: str) -> None:
        self._records[kind, text] = None

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        """Finds nothing. A module that is missing today may be there next time, so each name counts."""
        self.note(MODULE, name.rpartition(".")[2])

    def write(self, path: str) -> None:
        # A module whose bytecode is cached is loaded without opening its source.
        for module in list(sys.modules.values()):
            self._note_path(FILE, inspect.getattr_static(module, "__file__", None))
        records = [os.fsencode(kind + text) for kind, text in self._records]
        with open(path, "wb") as listing:
            listing.write(b"\0".join(records))

    def _note_path(self, kind: str, path: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            # Not abspath, which takes link/.. for the folder of the link.
            self.note(kind, os.path.join(os.getcwd(), os.fsdecode(path)))

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "sqlite3.connect"):
            self._note_path(FILE, arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            seeks_modules = "importlib" in sys._getframe(1).f_code.co_filename
            self._note_path(MODULE_FOLDER if seeks_modules else FOLDER, arguments[0] or ".")
        elif event == "socket.connect" or (event in _STARTS_PROGRAM and _is_own_code(sys._getframe(1))):
            self.note(UNREPEATABLE, event)
