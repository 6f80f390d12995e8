"""Predicts published runs with `plan estimate`, and scores a column of predictions against them."""

import concurrent.futures
import hashlib
import json
import os
import statistics
import subprocess
import sys
import warnings
from collections import defaultdict
from pathlib import Path

from runs import MIB, built_in, card_of, flags_for

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("PLAN_BINARY", str(ROOT / "build/plan"))
CUDNN = Path.home() / ".local/share/plan"  # 9.10.2: of the builds that answer without a card, nearest to these runs.
sys.path.insert(0, str(ROOT / "python"))


def imported(row):
    """Descriptions are kept under build/, for as long as the importer stays the same."""
    version = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(ROOT.glob("python/gpuplan/importer/*.py"))))
    name = "-".join(row[key] for key in ("library", "model", "classes", "height"))
    path = ROOT / "build/accuracy" / version.hexdigest()[:12] / f"{name}.yaml"
    if not path.exists():
        from gpuplan.importer.describe import describe
        from gpuplan.importer.sources import load

        size = (int(row["height"]), int(row["width"]))
        text = describe(load(f"{row['library']}:{row['model']}", {"classes": row["classes"]}, size), print)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return ["--model", str(path)]


def estimate(row, *extra):
    command = [
        BINARY,
        "estimate",
        *row["model_flags"],
        *flags_for(row),
        f"--cudnn={row['cudnn']}",
        "--json",
        "--no-advice",
        *extra,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 1), (command, done.stderr)
    return json.loads(done.stdout)


def predict(row):
    result = estimate(row)
    gpu = result["gpus"][0]
    if row["metric"] == "fits":
        row["fits_by_default"], row["fits_without_margin"] = result["fits"], estimate(row, "--margin=0")["fits"]
        return
    row["predicted"] = gpu["peak_allocated_bytes" if row["metric"] == "max_allocated" else "peak_reserved_bytes"] / MIB
    row["tensors"] = gpu["peak_tensor_bytes"] / MIB
    row["default_context"] = gpu["context_bytes"] / MIB
    row["budget"] = gpu["budget_bytes"] / MIB
    row["measured"] = float(row["value_mib"])


def add_errors(rows, column):
    """nvidia-smi's figures get one overhead for each source and card: the median of what is left unexplained."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["source"], card_of(row)].append(row)
    for group in groups.values():
        clean = [row for row in group if row["quality"] == "ok"] or group
        overhead = (
            statistics.median(row["measured"] - row[column] for row in clean)
            if group[0]["metric"] == "nvml_used"
            else 0
        )
        for row in group:
            row[f"{column}_overhead"] = overhead
            row[f"{column}_error"] = (row[column] + overhead) / row["measured"] - 1


def summary(errors):
    """The median and the 90th percentile of the absolute errors, in percent."""
    sizes = sorted(100 * abs(error) for error in errors)
    deciles = statistics.quantiles(sizes, n=10, method="inclusive") if len(sizes) > 1 else sizes
    return statistics.median(sizes), deciles[-1]


def scored(rows, source):
    """xMem's own figure is over all its rows; elsewhere only those of quality `ok` count."""
    return [
        r
        for r in rows
        if r["source"] == source and r["metric"] != "fits" and (r["quality"] == "ok" or source == "xmem")
    ]


def evaluate(rows, cudnn=CUDNN):
    warnings.simplefilter("ignore")
    for row in rows:
        row["cudnn"] = cudnn
        flags = built_in(row)
        row["model_flags"] = imported(row) if flags is None else flags
    rows = [row for row in rows if row["model_flags"]]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(predict, rows))
    for column in ("predicted", "tensors"):
        add_errors([row for row in rows if row["metric"] != "fits"], column)
    return rows
