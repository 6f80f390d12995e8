"""Holds plan's peak for a seeded sample of torchvision's and timm's models against the simulated card's.

Usage: python tests/differential/sweep_models.py [--seed N] [--gpu CARD] [SOURCE ...]
"""

import argparse
import functools
import hashlib
import multiprocessing
import random
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / folder) for folder in ("python", "tests", "tests/trial")]

import timm  # noqa: E402
import torchvision  # noqa: E402
from comparison import Card  # noqa: E402
from jobs import SETTINGS, Job  # noqa: E402

FROM_EACH_LIBRARY = 30
BATCH = 32


def sample(seed):
    """Of timm, one model from each of 30 families."""
    rng = random.Random(seed)
    names = torchvision.models.list_models(torchvision.models)
    families = [members for family in sorted(timm.list_modules()) if (members := timm.list_models(module=family))]
    return [f"torchvision:{name}" for name in rng.sample(names, FROM_EACH_LIBRARY)] + [
        f"timm:{rng.choice(members)}" for members in rng.sample(families, FROM_EACH_LIBRARY)
    ]


def usual_size(source):
    library, name = source.split(":")
    if library == "torchvision":
        return (299, 299) if name == "inception_v3" else (224, 224)
    return tuple((timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()).input_size[1:])


@functools.cache
def own_card(gpu):
    """Descriptions are kept under build/, for as long as the importer stays the same."""
    card = Card(gpu)
    importer = b"".join(path.read_bytes() for path in sorted(ROOT.glob("python/gpuplan/importer/*.py")))
    card.descriptions = ROOT / "build/differential" / hashlib.sha256(importer).hexdigest()[:12]
    card.descriptions.mkdir(parents=True, exist_ok=True)
    return card


def errors_of(source, gpu):
    """The batch is halved until the run takes no more than half the card, so that every layer gets its first engine."""
    card, size, batch = own_card(gpu), usual_size(source), BATCH
    try:
        while batch > 2:
            memory = card.predict(Job(source, batch, size), status=None)["gpus"][0]
            if memory["expected_bytes"] < memory["budget_bytes"] / 2:
                break
            batch //= 2
        return source, [card.error(Job(source, batch, size, options=options)) for options in SETTINGS.values()]
    except Exception as error:
        return source, " ".join(str(error).split())[-300:]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gpu", default="a100-80gb")
    parser.add_argument("sources", nargs="*")
    options = parser.parse_args()
    errors, failures = [], 0
    print(f"{'':48}", *SETTINGS, sep=" | ")
    with multiprocessing.Pool() as pool:
        compare = functools.partial(errors_of, gpu=options.gpu)
        for source, outcome in pool.imap_unordered(compare, options.sources or sample(options.seed)):
            if isinstance(outcome, str):
                failures += 1
                print(f"{source:48} was not compared: {outcome}", flush=True)
            else:
                errors += outcome
                print(f"{source:48}", *(f"{error:+8.2%}" for error in outcome), flush=True)
    close = sum(abs(error) <= 0.01 for error in errors)
    runs = len(errors) + failures * len(SETTINGS)
    print(f"{close} of {runs} runs are within 1%. The errors run from {min(errors):+.2%} to {max(errors):+.2%}.")
    sys.exit(close < 0.95 * runs or min(errors) < -0.01)


if __name__ == "__main__":
    main()
