"""What the `plan` binary runs. Standard output gets the description or, with status 2 or 3, the reason there is none."""

from __future__ import annotations

import argparse
import inspect
import os
import sys
import warnings
from typing import Any


def _describe(options: argparse.Namespace) -> tuple[int, str]:
    try:
        from .describe import describe
        from .sources import load
        from .steps import ImportFailure
    except ImportError as error:
        return 3, f"importing needs PyTorch 2.1 or later in {sys.executable} ({error}); name another with --python"
    try:
        size = tuple(map(int, options.input.split("x"))) if options.input else None
        settings = dict(item.split("=", 1) for item in options.set)
        subject = load(options.source, settings, size)
        return 0, describe(subject, lambda note: print(f"warning: {note}", file=sys.stderr))
    except ImportFailure as failure:
        return 2, str(failure)


def _watch_opened_files() -> set[str]:
    """Gives a set that collects every file this process opens from now on."""
    opened: set[str] = set()

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(note)
    return opened


def _list_files_read(opened: set[str], path: str) -> None:
    """So that plan never writes over one. A module whose bytecode is cached is loaded without opening its source."""
    sources = (inspect.getattr_static(module, "__file__", None) for module in list(sys.modules.values()))
    names = opened | {source for source in sources if isinstance(source, str)}
    with open(path, "wb") as listing:
        listing.write(b"\0".join(map(os.fsencode, names)))


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--source", required=True)
    parser.add_argument("--files-read", required=True)
    parser.add_argument("--input", default="")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    opened = _watch_opened_files()
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as result:
        os.dup2(2, 1)  # Whatever the user's code prints must not end up in the description.
        status, text = _describe(options)
        result.write(text + "\n" * (not text.endswith("\n")))
    _list_files_read(opened, options.files_read)
    sys.stdout.flush()
    sys.exit(status)
