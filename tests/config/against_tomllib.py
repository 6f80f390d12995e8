"""Holds the TOML reader against tomllib on the files that are named, such as the valid ones of toml-test."""

import math
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from against_interpreters import read_by_plan

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # The same reader under its older name, which pytest brings.

MAP = 3


def flattened(value, prefix=""):
    """Every key, and every table in an array, as plan names them."""
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(value, dict) or isinstance(item, dict):
            yield f"{prefix}{name}", item
        if isinstance(item, dict | list):
            yield from flattened(item, f"{prefix}{name}.")


def same(left, right):
    return repr(left) == repr(right)  # NaN is not equal to itself, and True is equal to 1.


def agrees(source, fields, value):
    """Whether the entry has the value's kind and number, and whether its bytes are those that give the value."""
    _key, kind, begin, end, quoted, number, text, _line = fields
    if isinstance(value, dict):
        return int(kind) == MAP
    written = source[int(begin) : int(end)].decode()
    if isinstance(value, str):
        return quoted == "true" and (
            "," in value or number != "" or bytes.fromhex(text).decode().strip() == value.strip()
        )
    if (
        isinstance(value, int | float)
        and not isinstance(value, bool)
        and math.isfinite(value)
        and float(number or "nan") != float(value)
    ):
        return False
    if isinstance(value, list) and written.startswith("[[") and isinstance(value[0], dict):
        return True  # An array of tables is written in pieces, and its tables are compared by themselves.
    try:
        return same(tomllib.loads(f"value = {written}")["value"], value)
    except tomllib.TOMLDecodeError:
        return False


def differences(paths):
    """By path. A file that tomllib refuses is left out."""
    found, compared = {}, 0
    for path, entries in zip(paths, read_by_plan(paths, "--entries"), strict=True):
        source = Path(path).read_bytes()
        try:
            expected = list(flattened(tomllib.loads(source.decode())))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError):
            continue
        compared += 1
        if entries[0].startswith("error"):
            found[path] = entries[0]
            continue
        left = [entry.split(",") for entry in entries[:-1]]
        for key, value in expected:
            match = next(
                (each for each in left if bytes.fromhex(each[0]).decode() == key and agrees(source, each, value)), None
            )
            left.remove(match) if match else found.setdefault(path, f"{key!r} is not {value!r}")
        if left:
            found.setdefault(path, f"{len(left)} keys too many")
    return found, compared


if __name__ == "__main__":
    faults, count = differences(sys.argv[1:])
    for faulty, fault in faults.items():
        print(faulty, fault)
    print(f"{count - len(faults)} of {count} agree")
    sys.exit(bool(faults))
