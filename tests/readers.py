"""Corrected files, read back as their own trainers would read them."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path


def commands_run_by(script):
    """Runs a script in bash, with each program that starts a trainer replaced by one that notes its arguments."""
    with tempfile.TemporaryDirectory() as folder:
        noted = Path(folder, "noted")
        for program in ("python", "torchrun", "srun", "lightning", "yolo", "th", "distributed_train.sh"):
            Path(folder, program).write_text(f'#!/bin/sh\nprintf "%s\\t" {program} "$@" >>{noted}; echo >>{noted}\n')
            Path(folder, program).chmod(0o755)
        environment = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
        subprocess.run(["bash", Path(script).resolve()], cwd=folder, env=environment, capture_output=True, check=True)
        return [line.split("\t")[:-1] for line in noted.read_text().splitlines()]


def parsed(words, **options):
    """argparse's view of a command. Each option is a type, or the keywords of add_argument."""
    parser = argparse.ArgumentParser()
    for name, kind in options.items():
        parser.add_argument(f"--{name}", **(kind if isinstance(kind, dict) else {"type": kind}))
    return parser.parse_known_args(words[1:])[0]


def objects_as_points_options(script):
    """With the types and defaults of that trainer's opts.py."""
    (words,) = (words for words in commands_run_by(script) if "main.py" in words)
    numbers = {"batch_size": 32, "master_batch_size": -1, "input_res": -1, "input_h": -1, "input_w": -1}
    options = {name: {"type": int, "default": default} for name, default in numbers.items()}
    return parsed(
        words,
        **options,
        gpus={"default": "0"},
        lr={"type": float, "default": 1.25e-4},
        lr_step=str,
        not_cuda_benchmark={"action": "store_true"},
    )


def merged_by_mmengine(path):
    from mmengine import Config

    return Config.fromfile(str(path)).to_dict()


def executed(path, **names):
    exec(Path(path).read_text(), names)
    return names


def json_with_comments(path):
    return json.loads("".join(line for line in Path(path).read_text().splitlines() if not line.startswith("//")))
