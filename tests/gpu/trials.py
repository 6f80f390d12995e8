"""Holds the simulated card against a real one.  Usage: python tests/gpu/trials.py [--plan BINARY] [--simulate CARD]

Each script is solved by `plan try` on the first visible card and on its simulation, and the simulation's answer is
then run on the card. It fails if that does not fit. The reports go to trials.json.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
JOBS = [
    ["whole_images.py", "{batch}"],
    ["classifier.py", "--batch={batch}"],
    ["gan.py", "{batch}"],
    ["detector.py", "fasterrcnn_resnet50_fpn", "{batch}"],
]


def plan(binary, *arguments):
    done = subprocess.run([binary, arguments[0], "--json", *map(str, arguments[1:])], stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):
        sys.exit(f"plan {' '.join(map(str, arguments))} failed with status {done.returncode}")
    return json.loads(done.stdout)


def side_by_side(options, card, script, *arguments):
    command = ["--", sys.executable, TESTS / "trial/jobs" / script, *arguments]
    common = ["try", f"--allocator-limit={options.limit_mib}MiB", f"--max-batch={options.max_batch}"]
    simulated = plan(options.plan, *common, f"--gpu={card}", *command)
    return {
        "script": script,
        "simulated": simulated,
        "real": plan(options.plan, *common, "--device=0", *command),
        "real_at_simulated_batch": plan(
            options.plan, *common[:2], "--device=0", f"--batch={simulated['batch_size']}", *command
        ),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--plan", default=str(TESTS.parent / "build/plan"))
    parser.add_argument("--output", type=Path, default="gpu-results")
    parser.add_argument("--simulate", help="the card's name for --gpu, if plan does not know the driver's")
    parser.add_argument("--limit-mib", type=int, default=4096, help="the allocator's limit, which keeps batches small")
    parser.add_argument("--max-batch", type=int, default=4096)
    parser.add_argument("--cases", type=int, default=len(JOBS))
    options = parser.parse_args()
    visible = plan(options.plan, "gpus")["visible"] or sys.exit("no GPU is visible")
    options.output.mkdir(parents=True, exist_ok=True)

    rows = []
    for job in JOBS[: options.cases]:
        rows.append(row := side_by_side(options, options.simulate or visible[0]["name"], *job))
        (options.output / "trials.json").write_text(json.dumps(rows, indent=1))
        simulated, checked = row["simulated"], row["real_at_simulated_batch"]
        print(f"{job[0]}: largest batch {simulated['batch_size']} simulated, {row['real']['batch_size']} on the card")
        for figure in ("peak_allocated_bytes", "peak_reserved_bytes", "context_bytes"):
            print(f"  {figure}: {simulated['gpus'][0][figure]} simulated, {checked['gpus'][0][figure]} on the card")
    sys.exit(not (rows and all(row["real_at_simulated_batch"]["fits"] for row in rows)))


if __name__ == "__main__":
    main()
