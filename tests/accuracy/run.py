"""Holds `plan` against published runs on real GPUs.  Usage: python tests/accuracy/run.py [--cudnn PATH|none] [SOURCE ...]"""

import argparse
import re
import statistics
import sys

from runs import SOURCES, TABLE, card_of, driver_reserve_mib, read_rows
from scoring import CUDNN, evaluate, scored, summary


def label(row):
    keys = ("source", "model", "batch", "height", "precision", "optimizer", "gpu", "quality")
    return " ".join(row[key] for key in keys) + (" tf32 off" if "tf32 off" in row["notes"] else "")


def print_errors(rows):
    print(
        "| Source | Rows | plan | Tensors only | Overhead fitted (default), MiB | Assumed |\n|---|---|---|---|---|---|"
    )
    for name, source in SOURCES.items():
        if chosen := scored(rows, name):
            errors = [
                "{:.2f} / {:.1f}%".format(*summary(r[f"{c}_error"] for r in chosen)) for c in ("predicted", "tensors")
            ]
            overheads = {
                f"{card_of(r)} {r['predicted_overhead'] - driver_reserve_mib(r):.0f} ({r['default_context']:.0f})"
                for r in chosen
                if r["predicted_overhead"]
            }
            print(
                f"| {name} | {len(chosen)} | {' | '.join(errors)} | {', '.join(sorted(overheads)) or 'none'} | {source.assumption} |"
            )
    for peer in ("xmem", "dnnmem", "schedtune") if scored(rows, "xmem") else ():
        errors = [
            int(re.search(rf"{peer}=(\d+)", r["notes"]).group(1)) / r["measured"] - 1 for r in scored(rows, "xmem")
        ]
        print("On the xmem rows, the estimator {}: {:.2f} / {:.1f}%".format(peer, *summary(errors)))
    ratios = [1 / (1 + row["predicted_error"]) for name in SOURCES for row in scored(rows, name)]
    if len(ratios) > 1:
        cuts = statistics.quantiles(ratios, n=20, method="inclusive")
        print(f"Measured over predicted: {cuts[0]:.3f} to {cuts[-1]:.3f} (5th to 95th percentile)")


def print_verdicts(rows):
    verdicts = [row for row in rows if row["metric"] == "fits"]
    for kind, chosen in (
        ("observed", lambda r: r["quality"] != "inferred"),
        ("inferred", lambda r: r["quality"] == "inferred"),
    ):
        failed = [row for row in verdicts if row["oom"] == "1" and chosen(row)]
        print(
            f"Default settings: {sum(row['fits_by_default'] for row in failed)} of {len(failed)} {kind} failures are called a fit"
        )
    ran = [row for row in verdicts if row["oom"] == "0"]
    print(
        f"Default settings: {sum(not row['fits_by_default'] for row in ran)} of {len(ran)} runs that fitted are refused"
    )
    wrong = [row for row in verdicts if row["fits_without_margin"] != (row["oom"] == "0")]
    print(f"With --margin 0: {len(verdicts) - len(wrong)} of {len(verdicts)} verdicts agree")
    for row in wrong:
        print(
            "  ",
            "false fit" if row["oom"] == "1" else "false refusal",
            label(row),
            row["cap_mib"],
            "(also by default)" * (row["oom"] == "1" and row["fits_by_default"]),
        )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--worst", type=int, default=3, help="how many rows to list for each source")
    parser.add_argument("--cudnn", default=CUDNN, help="as plan's own flag; none scores the formulas")
    options = parser.parse_args()
    if not TABLE.exists():
        sys.exit(f"The published measurements are not at {TABLE}")
    wanted = [row for row in read_rows() if row["source"] in (options.sources or SOURCES)]
    rows = evaluate(wanted, options.cudnn)
    print(f"{len(rows)} rows; {len(wanted) - len(rows)} more are of models that nothing here expresses\n")
    print_errors(rows)
    print_verdicts(rows)
    print("Worst rows (MiB):")
    for name in SOURCES:
        for row in sorted(scored(rows, name), key=lambda r: -abs(r["predicted_error"]))[: options.worst]:
            print(
                f"   {row['predicted_error']:+.1%} {label(row)}: {row['predicted'] + row['predicted_overhead']:.0f} for {row['measured']:.0f}"
            )


if __name__ == "__main__":
    main()
