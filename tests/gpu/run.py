"""Holds plan against PyTorch on the first visible card, which should be idle.  Usage: python tests/gpu/run.py [CHECK ...]

It needs only plan, PyTorch and torchvision. It fails if a check fails, breaks or is left out for want of time, and it
always ends with one file to send back.
"""

import argparse
import json
import platform
import shutil
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

import checks
from tools import HERE, Broken, plan

CHECKS = {
    "whole-card": partial(checks.training, name="deep", precision="fp32", autotune="on", whole_card=True),
    "engines": checks.engines,
    "step-times": checks.step_times,
    "plain": partial(checks.training, name="plain", precision="fp32", autotune="off"),
    "residual": partial(checks.training, name="residual", precision="fp32", autotune="on"),
    "separable": partial(checks.training, name="separable", precision="fp32", autotune="off"),
    "residual-amp": partial(checks.training, name="residual", precision="amp-fp16", autotune="off"),
    "try-whole-images": lambda options: checks.trial(options, "whole_images.py", "{batch}"),
    "try-classifier": lambda options: checks.trial(options, "classifier.py", "--batch={batch}"),
    "try-gan": lambda options: checks.trial(options, "gan.py", "{batch}"),
    "try-detector": lambda options: checks.trial(options, "detector.py", "fasterrcnn_resnet50_fpn", "{batch}"),
}


def parse_options():
    built = HERE.parents[1] / "build/plan"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"by default all: {', '.join(CHECKS)}")
    parser.add_argument("--plan", default=built if built.exists() else shutil.which("plan") or built)
    parser.add_argument("--output", type=Path, default="plan-gpu-report.json")
    parser.add_argument("--minutes", type=float, default=30, help="no check is started after this long")
    parser.add_argument("--limit-mib", type=int, default=3072, help="the allocator's limit, in all but whole-card")
    parser.add_argument("--max-batch", type=int, default=4096, help="for the checks of plan try")
    parser.add_argument("--simulate", help="the card's name for --gpu, if plan does not know the driver's")
    parser.add_argument("--python", default=sys.executable, help="the one that has PyTorch")
    options, options.plan_flags = parser.parse_known_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check {', '.join(sorted(unknown))}")
    return options


def machine(options):
    gpus = plan(options, "gpus")
    return {
        "gpus": gpus["visible"],
        "system": platform.platform(),
        "torch": version("torch"),
        "failures": [] if gpus["visible"] else [f"no GPU is visible: {gpus['no_gpu']}"],
        "summary": [gpu["name"] for gpu in gpus["visible"]],
    }


def outcome_of(check, options):
    try:
        return check(options)
    except (Broken, OSError) as error:
        return {"failures": [str(error)]}


def main():
    options = parse_options()
    deadline = time.monotonic() + 60 * options.minutes
    names = options.checks or list(CHECKS)
    report = {"machine": outcome_of(machine, options), **{name: {"failures": ["it was not run"]} for name in names}}
    for name in report:
        if name != "machine" and not report["machine"]["failures"] and time.monotonic() < deadline:
            report[name] = outcome_of(CHECKS[name], options)
        lines = [*report[name].get("summary", []), *(f"FAILED: {failure}" for failure in report[name]["failures"])]
        print(name, *lines, sep="\n  ", flush=True)
        # After every check, so that the file is there even if the machine locks up.
        options.output.write_text(json.dumps(report, indent=1).replace(str(Path.home()) + "/", "~/"))
    failed = sum(bool(outcome["failures"]) for outcome in report.values())
    print(f"{len(report) - failed} passed, {failed} failed\nPlease send back {options.output}")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
