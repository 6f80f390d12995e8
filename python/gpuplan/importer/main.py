"""What the `plan` binary runs. Standard output gets the description or, with status 2 or 3, the reason there is none."""

from __future__ import annotations

import argparse
import gc
import os
import sys
import warnings

from .reading import WARNING, Reading


def _describe(options: argparse.Namespace, reading: Reading) -> tuple[int, str]:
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
        return 0, describe(subject, lambda note: reading.note(WARNING, note))
    except ImportFailure as failure:
        return 2, str(failure)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--source", required=True)
    parser.add_argument("--records", required=True)
    parser.add_argument("--input", default="")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    reading = Reading()
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as result:
        os.dup2(2, 1)  # Whatever the user's code prints must not end up in the description.
        status, text = _describe(options, reading)
        result.write(text + "\n" * (not text.endswith("\n")))
    reading.write(options.records)
    sys.stdout.flush()
    gc.freeze()  # Or Python spends half a second collecting PyTorch on its way out.
    sys.exit(status)
