"""What is written passes `plan check` with no flag for the job, or `manual-edit` says what is left to do."""

import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest
import yaml
from harness import SAMPLES, SMALL, codes, result, run, saved

QUICK = ("--cudnn", "none", "--no-advice")
SEEDS = int(os.environ.get("PLAN_WRITING_SEEDS", 100))
NETWORK = SMALL.read_text().replace("conv(24", "conv(width_of_body") + "parameters: {width_of_body: 24}\n"
OPTIONS = [
    *("--precision=amp-fp16", "--precision=fp32", "--layout=nhwc", "--optimizer=sgd", "--optimizer=adam", "--ema=on"),
    *("--ema=off", "--accumulate=2", "--autotune=off", "--validation=none", "--allocator=expandable", "--parallel=ddp"),
    *("--max-batch=6", "--multiple-of=2", "--batch=4", "--rescale", "--checkpoint=auto"),
]
KEYS = {
    "precision": [32, "16-mixed"],
    "amp": [True, False],
    "ema": [True, False],
    "optimizer": ["sgd", "adam"],
    "input_size": [96, 192, 10],
    "img_size": [96, 192],
    "device": ["cuda:0", "cuda"],
    "val_batch_size": [1, 64],
    "lr": [0.1],
}
STOCK = {
    "CenterNet-52.json": (["--model=centernet-52"], ["--input=255", "--set=classes=3", "--scales=0.6,1"]),
    "pose.py": (["--model=hourglass"], ["--input=128", "--set=stacks=2", "--solve=scale"]),
    "objects_as_points.sh": ([], ["--input=256", "--set=classes=3", "--solve=scale"]),
    "pspnet.py": ([], ["--input=256x256", "--set=window=769", "--set=depth=50", "--image=512x1024", "--scales=0.5,1"]),
}


def config_of_no_known_trainer(dice):
    values = {
        "batch_size": 32,
        **{key: dice.choice(KEYS[key]) for key in dice.sample(sorted(KEYS), dice.randint(0, 2))},
    }
    words = [f"--{key}" if value is True else f"--{key} {value}" for key, value in values.items() if value is not False]
    launcher = dice.choice(["python", "torchrun --nproc_per_node 2", "CUDA_VISIBLE_DEVICES=0,1 python"])
    texts = {
        "a.yaml": yaml.safe_dump(values),
        "a.json": json.dumps({"train": values}),
        "a.py": "".join(f"{key} = {value!r}\n" for key, value in values.items()),
        "a.sh": f"{launcher} train.py {' '.join(words)}\n",
    }
    return saved(*dice.choice(sorted(texts.items())))


def random_question(dice):
    """The flags that say where and how to read the job, its config if it has one, and flags for the job."""
    if dice.random() < 0.2:
        name = dice.choice(sorted(STOCK))
        shutil.copytree(SAMPLES, ".", dirs_exist_ok=True)
        (staying, more), config, cards = STOCK[name], Path(name), ["3090", "2xt4", "t4,3090"]
    else:
        staying, cards = ["--model", saved("net.yaml", NETWORK)], ["t4:1GiB", "2xt4:1GiB", "t4:1GiB,t4:300MiB"]
        more = ["--input=96", "--input=192", "--set=width_of_body=8", "--solve=scale", "--mode=infer"]
        config = config_of_no_known_trainer(dice) if dice.random() < 0.75 else None
    flags = [*dice.sample(OPTIONS, dice.randint(0, 2)), *dice.sample(more, dice.randint(0, 1))]
    return [*staying, "--gpu", dice.choice(cards), "--framework=pytorch-2.10", *QUICK], config, flags


def outcome_of(seed):
    dice = random.Random(seed)
    staying, config, flags = random_question(dice)
    written = Path(f"out{seed}") / (config.name if config else dice.choice(["plan.yaml", "plan.json"]))
    done = run(*staying, *(["--config", config] if config else []), *flags, "--output", written, "--json", status=None)
    assert written.exists() == (done.returncode == 0), (seed, done.stderr)
    if done.returncode != 0:
        return "not written"
    report = json.loads(done.stdout)
    if "manual-edit" in codes(report):
        return "manual edit"
    checked = run("check", *staying, "--config", written, "--json", status=None)
    assert checked.returncode == 0, (seed, flags, written.read_text(), checked.stdout[:3000], checked.stderr)
    if report["assumed"]["mode"] == "train":
        same = ("chunk_sizes", "input_size")
        assert [json.loads(checked.stdout)[key] for key in same] == [report[key] for key in same], (seed, flags)
    return "passes"


def test_random_configs_with_random_flags():
    outcomes = Counter(map(outcome_of, range(SEEDS)))
    print(outcomes)
    assert outcomes["passes"] > SEEDS / 4 and outcomes["manual edit"] > 0 and outcomes["not written"] > 0


@pytest.mark.parametrize("name", ["plan.yaml", "plan.json"])
def test_a_plan_file_keeps_the_flags_of_its_job(name):
    common = ("--model", saved("net.yaml", NETWORK), "--gpu=t4:1GiB", *QUICK)
    plan = result(*common, "--precision=amp-fp16", "--ema", "--set=width_of_body=8", "--input=64", "--output", name)
    checked = result("check", *common, "--config", name)
    assert "manual-edit" not in codes(plan) and checked["gpus"] == plan["gpus"]
    assert yaml.safe_load(Path(name).read_text())["precision"] == "amp-fp16"


def test_a_window_is_left_to_the_user_with_the_exact_change():
    child = saved("child.py", f"_base_ = {str(SAMPLES / 'pspnet.py')!r}\n")
    common = ("--config", child, "--gpu=3090", *QUICK)
    said = run(*common, "--set=window=769", "--in-place", status=2).stderr
    assert "dict(mode='slide', crop_size=(769, 769)" in said
    saved(
        child,
        child.read_text() + "model = dict(test_cfg=dict(mode='slide', crop_size=(769, 769), stride=(513, 513)))\n",
    )
    assert "manual-edit" not in codes(result(*common, "--set=window=769", "--in-place"))
    run("check", *common)
