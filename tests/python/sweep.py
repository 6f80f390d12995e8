"""Imports every torchvision classification and segmentation model and a seeded sample of timm, and holds each against
PyTorch's own count at another batch and size.  Usage: python tests/python/sweep.py [SOURCE ...]"""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))

import timm  # noqa: E402
import torch  # noqa: E402
import torchvision  # noqa: E402
from gpuplan.importer.describe import describe  # noqa: E402
from gpuplan.importer.sources import load  # noqa: E402
from reference import training_peak  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

BINARY = os.environ.get("PLAN_BINARY", str(ROOT / "build/plan"))
BATCH = 24
TOLERANCE = 0.02


def timm_sample(count=150, seed=0):
    """One model from each family in turn, so that large families do not crowd out the rest."""
    rng = random.Random(seed)
    families = [timm.list_models(module=family) for family in sorted(timm.list_modules())]
    for members in families:
        rng.shuffle(members)
    return [members[turn] for turn in range(count) for members in families if turn < len(members)][:count]


def compare(source):
    """Gives plan's peak over PyTorch's, and the size they were compared at."""
    subject = load(source, {}, None)
    text = describe(subject, lambda _note: None)
    height, width = subject.size
    if "fixed: true" not in text:
        multiple = int(text.split("{multiple: ")[1].split(",")[0])
        height, width = height + max(32, multiple), width + 3 * max(32, multiple)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(text)
        file.flush()
        flags = (
            f"--gpu h200:9000GiB --cudnn none --framework pytorch-2.10 --json --batch {BATCH} --input {height}x{width}"
        )
        done = subprocess.run(
            [BINARY, "estimate", "--model", file.name, *flags.split()], capture_output=True, text=True
        )
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert result["input_size"] == [height, width], result["findings"]
    model = load(source, {}, None).module.train()
    assert result["model"]["parameters"] == sum(weight.numel() for weight in model.parameters())
    scores = tree_leaves(model.to("meta")(torch.empty(2, 3, height, width, device="meta")))[0]
    peak = training_peak(model, (BATCH, 3, height, width), (BATCH, *scores.shape[2:]))
    return result["gpus"][0]["peak_tensor_bytes"] / peak, "fixed size" if "fixed: true" in text else f"{height}x{width}"


def attempt(source):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    try:
        ratio, size = compare(source)
    except Exception as error:
        return source, False, f"{type(error).__name__}: {str(error)[:300]}"
    return source, abs(ratio - 1) <= TOLERANCE, f"{ratio:.4f} at {size}"


def main():
    models = torchvision.models
    sources = sys.argv[1:] or [
        *(f"torchvision:{name}" for name in models.list_models(models) + models.list_models(models.segmentation)),
        *(f"timm:{name}" for name in timm_sample()),
    ]
    outcomes = {"torchvision": [], "timm": []}
    with multiprocessing.Pool() as pool:
        for source, passed, detail in pool.imap_unordered(attempt, sources):
            print("ok  " if passed else "FAIL", source, detail, flush=True)
            outcomes[source.split(":")[0]].append(passed)
    for library, results in outcomes.items():
        print(f"{library}: {sum(results)} of {len(results)} within {TOLERANCE:.0%}")
    sys.exit(not all(outcomes["torchvision"]) or sum(outcomes["timm"]) < 0.95 * len(outcomes["timm"]))


if __name__ == "__main__":
    main()
