"""Holds plan against PyTorch on a real card.  Usage: python tests/gpu/run.py [--plan BINARY] [--output FOLDER]

It needs only the binary and PyTorch, and stops starting new cases after six minutes. It fails if a planned batch does
not train. The results are JSON files: training.json, engines.json, and the card's profile.
"""

import argparse
import itertools
import json
import subprocess
import sys
import time
from pathlib import Path

from networks import SIDE

HERE = Path(__file__).resolve().parent
CASES = [
    ("plain", "fp32", "off"),
    ("residual", "fp32", "on"),
    ("separable", "fp32", "off"),
    ("residual", "amp-fp16", "off"),
]
SECONDS_TO_START_CASES = 360

# One convolution for each entry: channels in and out, kernel, stride and dilation.
GRID = """format: 1
inputs: {x: "tensor([batch, 3, height, width])"}
network:
  - shapes = [[64, 64, 3, 1, 1], [64, 128, 3, 2, 1], [256, 64, 1, 1, 1], [16, 96, 1, 1, 1]]
  - shapes += [[128, 256, 1, 2, 1], [256, 256, 3, 1, 4], [32, 32, 5, 1, 1], [3, 64, 7, 2, 1]]
  - total = 0
  - for a, b, k, s, d in shapes:
      - total = total + (x -> conv(a) -> conv(b, k, s, d) -> mean)
  - return total
"""


class Trial:
    def __init__(self, options):
        self.options = options
        self.folder = Path(options.output)
        self.folder.mkdir(parents=True, exist_ok=True)

    def plan(self, *arguments):
        common = ["--python", sys.executable, "--device", "0", "--json", *self.options.plan_flags]
        done = subprocess.run([self.options.plan, *map(str, arguments), *common], stdout=subprocess.PIPE, text=True)
        if done.returncode not in (0, 1):
            sys.exit(f"plan {' '.join(map(str, arguments))} failed with status {done.returncode}")
        return json.loads(done.stdout)

    def pytorch(self, name, batch, precision, autotune):
        """In a new process, since a process that has run out of memory keeps other engines."""
        arguments = [name, self.options.device, batch, precision, autotune, self.options.limit_mib << 20]
        return json.loads(subprocess.check_output([sys.executable, HERE / "networks.py", *map(str, arguments)]))

    def training(self, name, precision, autotune):
        flags = f"--input {SIDE} --precision {precision} --autotune {autotune} --allocator-limit {self.options.limit_mib}MiB"
        plan = self.plan("--model", f"{HERE / 'networks.py'}:{name}", "--validation", "none", *flags.split())
        batch, gpu = plan["batch_size"], plan["gpus"][0]
        return {
            "network": name,
            "precision": precision,
            "autotune": autotune,
            "planned_batch": batch,
            "predicted": gpu,
            **self.pytorch(name, batch, precision, autotune),
            **self.pytorch(name, f"{batch}:{batch * 3 // 2}", precision, autotune),
        }

    def engines(self):
        """For the same shapes on the same card, with a live handle and without."""
        grid, profile = self.folder / "grid.yaml", self.folder / "profile.json"
        grid.write_text(GRID)
        rows = []
        for (batch, side), precision, layout in itertools.product(
            ((2, 28), (16, 56)), ("fp32", "fp16"), ("nchw", "nhwc")
        ):
            flags = ["--model", grid, "--batch", batch, "--input", side, "--precision", precision, "--layout", layout]
            live = self.plan("measure", *flags, "--output", profile, "--engines")["engines"]
            absent = self.plan("estimate", *flags, "--no-measure", "--engines")["engines"]
            for key in sorted(set(live) & set(absent)):
                rows.append({"layer": key, "live": live[key], "deviceless": absent[key]})
        return rows


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--plan", default=str(HERE.parents[1] / "build/plan"))
    parser.add_argument("--output", default="gpu-results")
    parser.add_argument(
        "--limit-mib", type=int, default=3072, help="the allocator's limit, which keeps batches small on any card"
    )
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu only exercises this script")
    parser.add_argument("--cases", type=int, default=len(CASES))
    options, options.plan_flags = parser.parse_known_args()
    started = time.monotonic()
    trial = Trial(options)

    engines = trial.engines()
    (trial.folder / "engines.json").write_text(json.dumps(engines, indent=1))
    same_first, same_list = (sum(row["live"][:n] == row["deviceless"][:n] for row in engines) for n in (1, None))
    print(
        f"Of {len(engines)} layers, live and deviceless agree on the first engine in {same_first}, and on all in {same_list}"
    )

    runs = []
    for case in CASES[: options.cases]:
        if time.monotonic() - started > SECONDS_TO_START_CASES:
            print("out of time, so not run:", *case)
            continue
        runs.append(run := trial.training(*case))
        (trial.folder / "training.json").write_text(json.dumps(runs, indent=1))
        print(
            *case,
            f"planned {run['planned_batch']}: {'trained' if run['trained'] else 'FAILED'}; true largest {run['largest_batch']}",
        )
        for figure in ("allocated_bytes", "reserved_bytes") if "reserved_bytes" in run else ():
            print(f"  {figure}: predicted {run['predicted']['peak_' + figure]}, real {run[figure]}")
    sys.exit(not (runs and all(run["trained"] for run in runs)))


if __name__ == "__main__":
    main()
