"""The commands, flags, JSON keys and exit statuses that the manual of a release shows, which every later one keeps."""

import inspect
import json
import shutil
from pathlib import Path

import gpuplan
import pytest
from harness import ROOT, SAMPLES, SMALL, STAND_IN, on_stand_in, run

SOLVE, ESTIMATE, CHECK, MEASURE = PLANNING = ("solve", "estimate", "check", "measure")
ON_ANY_CARD = (SOLVE, ESTIMATE, CHECK)
COMMANDS = (*PLANNING, "explain", "import", "gpus", "models")

# Each flag: the commands that take it, and every spelling of its value that is held.
FLAGS = {
    "--model": ((*PLANNING, "explain"), ["net.yaml"]),
    "--set": ((*PLANNING, "import"), ["classes=3"]),
    "--gpu": (ON_ANY_CARD, ["t4", "2x3090:2GiB", "GeForce RTX 3090"]),
    "--device": (PLANNING, ["0"]),
    "--profile": (ON_ANY_CARD, [ROOT / "tests/data/profile.json"]),
    "--config": ((*PLANNING, "explain"), ["train.yaml"]),
    "--output": ((SOLVE, MEASURE, "import"), ["written.yaml"]),
    "--in-place": ((SOLVE,), [None]),
    "--bind": (PLANNING, ["batch=batch_size"]),
    "--rescale": ((SOLVE,), [None]),
    "--batch": (PLANNING, ["4"]),
    "--chunks": (PLANNING, ["4"]),
    "--input": ((*PLANNING, "import"), ["64x96", "64"]),
    "--mode": (PLANNING, ["train", "infer"]),
    "--solve": ((SOLVE, MEASURE), ["batch", "scale", "both"]),
    "--image": (PLANNING, ["100x200"]),
    "--scales": (PLANNING, ["0.5,1"]),
    "--max-batch": ((SOLVE, MEASURE), ["8"]),
    "--multiple-of": ((SOLVE, MEASURE), ["4"]),
    "--framework": (PLANNING, ["pytorch-2.6", "pytorch", "pytorch-0.4", "mxnet-1.0", "torch7"]),
    "--precision": (PLANNING, ["fp32", "amp-fp16", "amp-bf16", "fp16", "bf16", "AMP_FP16"]),
    "--layout": (PLANNING, ["nchw", "nhwc"]),
    "--optimizer": (PLANNING, ["sgd", "sgd-momentum", "adam", "adamw", "rmsprop", "adagrad"]),
    "--zero-grad": (PLANNING, ["before-forward", "before-backward", "after-step"]),
    "--validation": (PLANNING, ["none", "no-grad", "autograd", "as-test"]),
    "--autotune": (PLANNING, ["on", "off", "True", "no"]),
    "--tf32": (PLANNING, ["on", "off"]),
    "--parallel": (PLANNING, ["dp", "ddp"]),
    "--allocator": (PLANNING, ["default", "expandable"]),
    "--margin": (PLANNING, ["10%", "100MiB", "0"]),
    "--context": (PLANNING, ["300MiB"]),
    "--allocator-limit": (PLANNING, ["500MiB"]),
    "--observed": (ON_ANY_CARD, ["4=500MiB"]),
    "--cudnn": (PLANNING, [STAND_IN]),
    "--python": ((*PLANNING, "import"), ["./python"]),
    "--no-measure": (ON_ANY_CARD, [None]),
    "--no-cache": ((*PLANNING, "import"), [None]),
    "--advise": (ON_ANY_CARD, [None]),
    "--no-advice": (ON_ANY_CARD, [None]),
    "--all-layers": (ON_ANY_CARD, [None]),
    "--engines": (PLANNING, [None]),
    "--json": ((*PLANNING, "explain", "gpus", "models"), [None]),
    "--html": (ON_ANY_CARD, ["report.html"]),
}

NETWORK = f"--model net.yaml --config train.yaml --cudnn {STAND_IN}"
LEAST_ARGUMENTS = {
    SOLVE: NETWORK,
    ESTIMATE: NETWORK,
    CHECK: NETWORK,
    MEASURE: f"{NETWORK} --output card.json",
    "explain": "centernet.txt",
    "import": "net.py:build --python ./python",
    "gpus": "",
    "models": "",
}


@pytest.fixture(autouse=True)
def files(isolated):
    Path("net.yaml").write_text(SMALL.read_text().replace("(10)", "(classes)") + "parameters: {classes: 10}\n")
    Path("train.yaml").write_text("batch_size: 4\nscales: [1]\n")
    shutil.copy(ROOT / "tests/data/logs/centernet.txt", ".")
    shutil.copy(SAMPLES / "CenterNet-52.json", ".")
    # Stands in for the importer, whose own tests need PyTorch.
    Path("net.py").touch()
    Path("python").write_text("#!/bin/sh\ncat net.yaml\n")
    Path("python").chmod(0o755)


@pytest.mark.parametrize("flag", FLAGS)
def test_each_command_takes_its_flags_and_refuses_the_others(flag):
    takers, values = FLAGS[flag]
    for command in COMMANDS:
        arguments = LEAST_ARGUMENTS[command].split()
        for value in values if command == takers[0] else values[:1]:
            Path("train.yaml").write_text("batch_size: 4\nscales: [1]\n")
            given = [flag] if value is None else [flag, value]
            done = run(command, *arguments, *given, status=0 if command in takers else 2, **on_stand_in())
            assert bool(done.stdout) == (command in takers)


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_may_stand_before_the_command(command):
    arguments = [*LEAST_ARGUMENTS[command].split(), "--no-cache" if command in FLAGS["--no-cache"][0] else "--json"]
    operands = arguments[:1] if command in ("explain", "import") else []
    flags = arguments[len(operands) :]

    def output(*words):
        Path("card.json").unlink(missing_ok=True)
        return run(*words, **on_stand_in()).stdout

    assert output(*flags, command, *operands) == output(command, *arguments)
    assert output(command.upper(), *flags, *operands) == output(command, *arguments)


def test_a_value_that_spells_a_command_is_a_value():
    shutil.copy("net.yaml", "check")
    assert run("--model", "check", "--gpu=t4", "estimate", "--batch=2").stdout.startswith("Fits: batch 2")


def test_the_last_of_a_repeated_flag_counts_and_cards_add_up():
    done = run(*"--model net.yaml --gpu t4 --gpu 3090,t4 --batch 9 --batch 6 --json --json --cudnn none".split())
    report = json.loads(done.stdout)
    assert (report["batch_size"], [gpu["name"] for gpu in report["gpus"]]) == (6, ["Tesla T4", "RTX 3090", "Tesla T4"])


@pytest.mark.parametrize("arguments", ["", "--help", "-h", "estimate --help", "--version", "check --version"])
def test_help_and_version(arguments):
    assert "plan" in run(*arguments.split()).stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("--model net.yaml", 0),
        ("--model net.yaml --gpu t4 --batch 5000", 1),
        ("estimate --model net.yaml --gpu t4 --batch 5000", 1),
        ("check --model centernet-52 --config CenterNet-52.json --gpu t4 --no-advice", 1),
        ("--model hourglass --gpu t4 --input 300", 1),
        ("--gpu t4", 2),
        ("--model net.yaml --gpu t4 --batch", 2),
        ("--model net.yaml --gpu t4 stray", 2),
        ("--model net.yaml --gpu t4 --device 0", 2),
        ("--model net.yaml --gpu t4 --in-place", 2),
        ("--model net.yaml --gpu t4 --advise --no-advice", 2),
        ("--model net.yaml --gpu t4 --context 1GiB --observed 2=1GiB", 2),
        ("--model net.yaml --gpu t4 --config train.yaml --in-place --output other.yaml", 2),
        ("--model net.yaml --gpu t4 --mode train --scales 1", 2),
        ("--model net.yaml --gpu t4 --output net.yaml", 2),
        ("estimate --model net.yaml --gpu t4", 2),
        ("check --model net.yaml --gpu t4", 2),
        ("measure --model net.yaml", 2),
        ("explain missing.log", 2),
        ("import", 2),
        ("measure --model net.yaml --output card.json", 3),
    ],
)
def test_exit_status(arguments, status):
    assert bool(run(*arguments.split(), status=status).stdout) == (status < 2)


def types_by_path(value, path=""):
    """Every key of a JSON value, as in gpus[].name, with the kinds of value found under it."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    found = {f"{path}: {kind}", f"{path}: NoneType"}  # Of a key that was null, only its presence is held.
    if isinstance(value, dict):
        for key, item in value.items():
            found |= types_by_path(item, f"{path}.{'*' if path == '.engines' else key}")
    elif isinstance(value, list):
        for item in value:
            found |= types_by_path(item, f"{path}[]")
    return found


RECORDED = json.loads((Path(__file__).parent / "json_keys.json").read_text())


@pytest.mark.parametrize("arguments", RECORDED)
def test_json_keeps_its_keys_and_their_types(arguments):
    """json_keys.json is what the binary of 4f2bb14 printed for each of these."""
    environment = on_stand_in() if "STAND_IN" in arguments or arguments == "gpus" else {}
    done = run(*arguments.replace("STAND_IN", str(STAND_IN)).split(), "--json", status=None, **environment)
    assert done.returncode == RECORDED[arguments]["status"]
    assert set(RECORDED[arguments]["keys"].split(", ")) - types_by_path(json.loads(done.stdout)) == set()


def test_the_python_functions():
    shared = ["module", "input_size", "gpus", "loss", "inputs", "targets", "options"]
    assert set(shared) <= set(inspect.signature(gpuplan.plan).parameters)
    assert {*shared, "batch"} <= set(inspect.signature(gpuplan.estimate).parameters)
    options = {"set": {"classes": 3}, "autotune": False, "zero_grad": "after-step", "no_cache": True}
    assert gpuplan.plan("net.yaml", (3, 64, 96), "t4", max_batch=6, **options)["batch_size"] == 6
    assert gpuplan.estimate("net.yaml", 64, ["t4", "t4"], batch=4, chunks=[1, 3])["chunk_sizes"] == [1, 3]
    with pytest.raises(gpuplan.PlanError) as refusal:
        gpuplan.plan("missing.yaml")
    assert refusal.value.status == 2
