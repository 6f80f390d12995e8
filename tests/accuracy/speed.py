"""Holds the estimate of time against published speeds, with each card left out of its own fit.

Usage: python tests/accuracy/speed.py [--write]
"""

import argparse
import csv
import itertools
import json
import statistics
import subprocess
import sys
from collections import defaultdict

from runs import TABLE
from scoring import ROOT, imported

SPEEDS = TABLE.with_name("throughput.csv")
CONSTANTS = ROOT / "data/efficiencies.csv"
MOST_MEDIAN_ERROR = 0.15
LEAST_SHARE_OF_BEST_SPLIT = 0.95
OPTIMIZERS = {"timm-train": "sgd-momentum"}
# ryujaehun's runs do not log theirs, but their cuDNN is that of PyTorch 1.7.
UNLOGGED_VERSION = "1.7"


def job_of(row):
    """A run with no optimizer is planned with plain SGD, which is the nearest that plan has."""
    options = {
        "precision": row["precision"].replace("tf32", "fp32").replace("_", "-"),
        "tf32": "off" if row["precision"] == "fp32" else "on",
        "tf32_products": "on" if row["precision"] == "tf32" else "off",
        "layout": "nchw" if row["layout"] == "nchw" else "nhwc",
        "autotune": "on" if row["autotune"] == "1" else "off",
        "optimizer": OPTIMIZERS.get(row["source"], "sgd"),
    }
    return {
        "model": imported({**row, "classes": "1000"})[1],
        "gpu": row["gpu"],
        "mode": "infer" if row["mode"] == "infer" else "train",
        "framework": "pytorch-" + ".".join((row["torch_version"] or UNLOGGED_VERSION).split(".")[:2]),
        "batch": int(row["batch"]),
        "input": f"{row['height']}x{row['width']}",
        "options": options,
        "seconds": int(row["batch"]) / float(row["images_per_second"]),
    }


def fit(jobs):
    program = ROOT / "build/tests/fit_efficiencies"
    return json.loads(
        subprocess.run([program], input=json.dumps(jobs), stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def share_of_best_split(rates, predicted_rates):
    """Chunks go by the predicted rates, time is linear in the chunk, and a step waits for its slowest card."""
    seconds_for_an_image = max(
        guess / sum(predicted_rates) / rate for rate, guess in zip(rates, predicted_rates, strict=True)
    )
    return 1 / seconds_for_an_image / sum(rates)


def same_job(row):
    return tuple(row[key] for key in ("source", "model", "layout", "precision", "batch"))


def like_job(row):
    """The batch may differ, and so may TF32 where the script left it to each card."""
    return row["source"], row["model"], row["layout"], row["source"] == "ryujaehun" or row["precision"]


def shares_of_pairs(rows, job_key):
    """Where a card ran a job at several batches, the largest stands for it."""
    jobs = defaultdict(dict)
    for row in sorted(rows, key=lambda row: int(row["batch"])):
        jobs[job_key(row)][row["gpu"]] = row
    return [
        share_of_best_split([row["rate"] for row in pair], [row["predicted_rate"] for row in pair])
        for cards in jobs.values()
        for pair in itertools.combinations(cards.values(), 2)
    ]


def print_errors(rows):
    print("| Card | Runs | Median error | Median of estimated over published time |\n|---|---|---|---|")
    for card in sorted({row["gpu"] for row in rows}):
        errors = [row["error"] for row in rows if row["gpu"] == card]
        ratio = statistics.median(1 / (1 + error) for error in errors)
        print(f"| {card} | {len(errors)} | {statistics.median(map(abs, errors)):.0%} | {ratio:.2f} |")
    for row in sorted(rows, key=lambda row: -abs(row["error"]))[:5]:
        print(f"{row['error']:+.0%}", *(row[key] for key in ("model", "precision", "layout", "batch", "gpu")))


def write_constants(constants):
    lines = [line.split(",") for line in CONSTANTS.read_text().splitlines()]
    for fields in lines:
        if fields[0] in constants:
            fields[1] = f"{constants[fields[0]]:.3g}"
    CONSTANTS.write_text("".join(",".join(fields) + "\n" for fields in lines))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help=f"put the fit to all the runs into {CONSTANTS.name}")
    options = parser.parse_args()
    if not SPEEDS.exists():
        sys.exit(f"The published speeds are not at {SPEEDS}")
    with open(SPEEDS, newline="") as file:
        rows = list(csv.DictReader(file))
    fitted = fit([job_of(row) for row in rows])
    for row, seconds in zip(rows, fitted["seconds"], strict=True):
        row["rate"], row["predicted_rate"] = float(row["images_per_second"]), int(row["batch"]) / seconds
        row["error"] = row["predicted_rate"] / row["rate"] - 1
    print_errors(rows)
    errors = [abs(row["error"]) for row in rows]
    shares, looser = shares_of_pairs(rows, same_job), shares_of_pairs(rows, like_job)
    error, share = statistics.median(errors), statistics.median(shares)
    print(f"Median error in images a second, over {len(rows)} runs: {error:.1%}", end="")
    print(f" (90th percentile {statistics.quantiles(errors, n=10)[-1]:.0%})")
    print(f"Median share of the best split's speed, over {len(shares)} pairs that differ only in the card: {share:.1%}")
    print(
        f"The same over {len(looser)} pairs that may also differ in the batch or in TF32: {statistics.median(looser):.1%}"
    )
    if options.write:
        write_constants(fitted["constants"])
    sys.exit(error > MOST_MEDIAN_ERROR or share < LEAST_SHARE_OF_BEST_SPLIT)


if __name__ == "__main__":
    main()
