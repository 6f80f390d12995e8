"""Runs the built binary as a user would."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("PLAN_BINARY", ROOT / "build/plan"))
STAND_IN = BINARY.parent / "stand_in"
SAMPLES = ROOT / "configs/samples"
SMALL = ROOT / "tests/data/small.yaml"
SHARED = ROOT.parent / "shared/reference"
MIB, GIB = 1 << 20, 1 << 30


def run(*arguments, status=0, stdin=None, **environment):
    command = [BINARY, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", input=stdin, env={**os.environ, **environment}
    )
    assert status is None or done.returncode == status, f"{done.returncode}\n{done.stdout[:3000]}\n{done.stderr}"
    return done


def result(*arguments, **options):
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return json.loads(run(*arguments[:end], "--json", *arguments[end:], **options).stdout)


def codes(report):
    return {finding["code"] for finding in report["findings"]}


def message(report, code):
    return next(finding["message"] for finding in report["findings"] if finding["code"] == code)


def on_stand_in(gpus="Alpha:86:1200:0"):
    """The environment in which the stand-in driver's cards are visible."""
    count = len(gpus.split(";"))
    return {
        "LD_LIBRARY_PATH": str(STAND_IN),
        "STAND_IN_GPUS": gpus,
        "CUDA_VISIBLE_DEVICES": ",".join(map(str, range(count))),
    }


def case(name):
    """Copies a file of tests/data/cases here, with those beside it."""
    (source,) = (ROOT / "tests/data/cases").glob(f"*/{name}")
    shutil.copytree(source.parent, ".", dirs_exist_ok=True)
    return Path(name)


def saved(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def unread(report):
    return [finding["message"] for finding in report["findings"] if finding["code"] == "unread-setting"]


def doubts(report):
    return [finding["message"] for finding in report["findings"] if finding["severity"] == "doubt"]
