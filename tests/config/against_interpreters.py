"""Holds the readers against the real bash and Python on seeded files: `against_interpreters.py shell|python|merged FIRST_SEED COUNT`."""

import collections
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import random_configs
import random_scripts
from harness import BINARY

NEW_BATCH = "999"
READER = BINARY.parent / "tests/read_config"


def read_by_plan(paths, *words):
    listing = "".join(f"{path}\n" for path in paths)
    done = subprocess.run(
        [READER, *words], input=listing, capture_output=True, text=True, errors="replace", env={}, check=True
    )
    return [line.split("\t") for line in done.stdout.split("\n")[:-1]]


def is_unknown(fields):
    """Refused, or read with a doubt."""
    return fields[0].startswith("error") or fields[1] != "0"


def judged(language, script, path, fields):
    """One word on how plan did. Those in capitals are faults."""
    if is_unknown(fields):
        return "NOT UNDERSTOOD" if script.is_ordinary else "unknown"
    try:
        batches, others = language.outcome(path)
        if set(batches) - {fields[0]}:
            return (
                "MISREAD"
                if all(map(_is_number, batches)) and any(int(batch or 0) != _number(fields[0]) for batch in batches)
                else "never runs"
            )
        if fields[2] != "edited":
            return "NOT EDITED" if script.is_ordinary else "read"
        edited = path.with_name(path.name + ".edited")
        return "edited" if language.outcome(edited) == ([NEW_BATCH] * len(batches), others) else "WRONGLY EDITED"
    except subprocess.TimeoutExpired:
        return "never runs"


def _is_number(batch):
    """The trainer's default counts as one. With anything else the trainer would not start."""
    return batch is None or batch.isdigit()


def _number(text):
    return int(text) if text.isdigit() else None


def sweep(kind, seeds):
    """The count of each outcome, and the faulty files by their seeds."""
    language = random_scripts if kind == "shell" else random_configs
    counts, faults = collections.Counter(), {}
    for first in range(0, len(seeds), 1000):
        with tempfile.TemporaryDirectory() as name:
            language.prepare(Path(name))
            scripts = {seed: language.Script(seed) for seed in seeds[first : first + 1000]}
            paths = [Path(name, f"{seed}.{'sh' if kind == 'shell' else 'py'}") for seed in scripts]
            for path, script in zip(paths, scripts.values(), strict=True):
                script.is_ordinary = script.is_ordinary and not (kind == "merged" and "class" in script.text)
                path.write_text(script.text)
            keys = [script.forms["key"] if kind == "merged" else "" for script in scripts.values()]
            readings = read_by_plan(map("{}\t{}".format, paths, keys), NEW_BATCH)
            for (seed, script), path, fields in zip(scripts.items(), paths, readings, strict=True):
                verdict = judged(language, script, path, fields)
                counts[verdict] += 1
                if verdict.isupper():
                    faults[seed] = f"{verdict}: {fields}\n{script.text}"
    return counts, faults


if __name__ == "__main__":
    counted, found = sweep(sys.argv[1], range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])))
    for faulty_seed, text in sorted(found.items(), key=lambda fault: len(fault[1]))[:12]:
        print(f"seed {faulty_seed}, {text}")
    print(dict(counted))
    sys.exit(bool(found))
