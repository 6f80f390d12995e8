"""safetensors renames its file by a direct system call, which only the strongest guard can follow."""

from __future__ import annotations

import os
from typing import Any

from .patching import on_import


def install() -> None:
    if os.environ.get("PLAN_GUARD_IN_FORCE") != "seccomp":
        on_import("safetensors", _save_through_python)


def _save_through_python(safetensors: Any) -> None:
    def serialize_file(tensor_dict: Any, filename: Any, metadata: Any = None) -> None:
        with open(filename, "wb") as file:
            file.write(bytes(safetensors.serialize(tensor_dict, metadata=metadata)))

    safetensors.serialize_file = serialize_file
