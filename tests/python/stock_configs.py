"""MMSegmentation's stock Cityscapes configs, and what MMSegmentation itself makes of them.

As a command it sweeps them all, which takes about ten minutes on two cores:
    ~/.cache/plan-dev/venv/bin/python tests/python/stock_configs.py [configs|architectures]
"""

import functools
import importlib.util
import json
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))
from harness import codes, doubts, run  # noqa: E402

STOCK = Path(importlib.util.find_spec("mmseg").origin).parent / ".mim/configs"
LEAST_ARCHITECTURES = 25
ROOMY = ("--gpu", "h200", "--cudnn", "none", "--no-advice", "--python", sys.executable)


def cityscapes_configs():
    return sorted(path for path in STOCK.glob("*/*cityscapes*.py") if path.parent.name != "_base_")


@functools.cache
def _builder():
    sys.modules.setdefault("mmcv.ops", mock.MagicMock())
    from mmengine import init_default_scope
    from mmseg.registry import MODELS

    init_default_scope("mmseg")
    return MODELS


def parameter_count(path):
    import torch
    from mmengine import Config

    builder = _builder()
    with torch.device("meta"):
        model = builder.build(Config.fromfile(path).model)
    return sum(weight.numel() for weight in model.parameters())


def without_model(path):
    """The built-in model that a config is planned as, or "refused". Anything else that happens is an AssertionError."""
    done = run("check", "--config", path, *ROOMY, "--json", status=None)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    if done.returncode == 2:
        assert codes(report) == {"other-network"} and f"--model mmseg:{path}" in done.stderr, done.stderr
        return "refused"
    assert report["model"]["parameters"] == parameter_count(path), f"planned as {report['model']['name']}"
    assert doubts(report) == [], doubts(report)
    return report["model"]["name"]


def why_not_planned(path):
    """Nothing where both the batch for training and the test scales are solved."""
    with tempfile.TemporaryDirectory() as folder:
        network = ("--model", f"{folder}/network.yaml", "--config", path, *ROOMY)
        for command in (
            ("import", f"mmseg:{path}", "--python", sys.executable, "--output", network[1]),
            (*network, "--image", "1024x2048"),
            (*network, "--max-batch", 16),
        ):
            done = run(*command, status=None)
            if done.returncode != 0:
                return " ".join((done.stderr.split("error: ")[-1] if done.returncode > 1 else done.stdout).split())[
                    -250:
                ]
    return None


def sweep_configs():
    outcomes = Counter()
    for path in cityscapes_configs():
        try:
            outcomes[without_model(path)] += 1
        except AssertionError as error:
            outcomes["wrong"] += 1
            print(f"{path.name}: {error}")
    print(f"{outcomes.total()} configs without --model: {dict(outcomes)}")
    return "wrong" not in outcomes


def sweep_architectures():
    """The first config in each architecture's folder."""
    first = {path.parent.name: path for path in reversed(cityscapes_configs())}
    names = sorted(first)
    planned = 0
    with ThreadPoolExecutor(2) as pool:
        for name, reason in zip(names, pool.map(why_not_planned, map(first.get, names)), strict=True):
            print(f"{name:<16}{reason or 'planned'}", flush=True)
            planned += reason is None
    print(f"{planned} of {len(names)} architectures plan for testing and for training")
    return planned >= LEAST_ARCHITECTURES


if __name__ == "__main__":
    sweeps = {"configs": sweep_configs, "architectures": sweep_architectures}
    sys.exit(0 if all([sweeps[name]() for name in sys.argv[1:] or sweeps]) else 1)
