"""Scores torch-preflight and plan alike, on those published runs whose model is in torch-preflight's own table."""

import json
import subprocess
import sys
from pathlib import Path

import peers

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "accuracy"))
import scoring
from runs import MIB, SOURCES, TABLE, read_rows

MODELS = {
    **{name: name for name in "resnet18 resnet34 resnet50 resnet101 resnet152 vgg16 vgg19 densenet121".split()},
    **{name: name for name in "mobilenet_v2 efficientnet_b0 convnext_tiny".split()},
    "mobilenetv2_100": "mobilenet_v2",
    "vit_b_16": "vit-base-patch16-224",
    "vit_l_16": "vit-large-patch16-224",
    "vit_base_patch16_224": "vit-base-patch16-224",
    "vit_large_patch16_224": "vit-large-patch16-224",
}
NUMBER_FORMATS = {"fp32": "fp32", "amp_fp16": "amp", "amp_bf16": "amp", "fp16": "pure-fp16", "bf16": "pure-bf16"}


def predict_mib(row):
    """The part of its estimate that the row measured. The context is fitted afterwards, as it is for plan."""
    flags = {
        "model": MODELS[row["model"]],
        "gpu-memory": "1000GiB",
        "batch-size": row["batch"],
        "image-size": row["height"],
        "dtype": NUMBER_FORMATS[row["precision"]],
        "optimizer": row["optimizer"].replace("_", "-"),
    }
    command = [*peers.PREFLIGHT, *(f"--{name}={value}" for name, value in flags.items())]
    # All these runs had PyTorch's fused attention.
    report = json.loads(subprocess.run([*command, "--flash"], capture_output=True, text=True, check=True).stdout)
    parts = report["breakdown"]
    assert parts["activations"] > 0, report
    left_out = parts["CUDA_context"] + parts["fragmentation"] * (row["metric"] == "max_allocated")
    return (report["total_bytes"] - left_out) / MIB


def print_table():
    if not TABLE.exists():
        print(f"\nThe errors are not compared, since the published measurements are not at {TABLE}")
        return
    known = [row for row in read_rows() if row["model"] in MODELS and row["metric"] != "fits"]
    rows = scoring.evaluate([row for row in known if row["height"] == row["width"]])
    for row in rows:
        row["preflight"] = predict_mib(row)
    scoring.add_errors(rows, "preflight")
    groups = {name: scoring.scored(rows, name) for name in SOURCES}
    groups["All"] = [row for group in groups.values() for row in group]
    print("\n| Source | Rows | plan | torch-preflight |\n|---|---|---|---|")
    for name, group in groups.items():
        if group:
            errors = [scoring.summary(row[f"{tool}_error"] for row in group) for tool in ("predicted", "preflight")]
            print(
                f"| {name} | {len(group)} | " + " | ".join("{:.1f} / {:.1f}%".format(*each) for each in errors) + " |"
            )
