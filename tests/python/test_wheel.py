import json
import os
import subprocess
import sys

import pytest
from harness import ROOT
from trying import SMALL_CARD, script


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it installs from the git repository")
def test_pip_install_from_git_gives_a_plan_that_runs_without_pytorch(tmp_path):
    """pip builds the wheel from the last commit, and installs it into a new environment."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLAN_")}
    # With the usual cache folder and CMake's own name for the compiler, ccache has the objects already.
    building = {"CXX": "c++", **environment}
    del building["XDG_CACHE_HOME"]
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", f"git+{ROOT.as_uri()}"], check=True, env=building)
    done = subprocess.run(
        ["env/bin/plan", "--model", "hourglass.yaml", "--json"], capture_output=True, env=environment, check=True
    )
    assert len(json.loads(done.stdout)["cards"]) == 6
    program = "import gpuplan; assert gpuplan.plan('hourglass', gpus='3090')['batch_size'] > 16"
    subprocess.run(["env/bin/python", "-c", program], check=True, env=environment)
    tried = subprocess.check_output(
        ["env/bin/plan", "try", *SMALL_CARD, *script("train()")], env=environment, text=True
    )
    assert tried.startswith("Fits: batch 2 at 256x256")
    (binary,) = tmp_path.glob("env/lib/*/site-packages/gpuplan/bin/plan")
    needed = subprocess.run(["objdump", "-p", binary], capture_output=True, text=True, check=True).stdout
    libraries = {line.split()[1].split(".")[0].split("-")[0] for line in needed.splitlines() if "NEEDED" in line}
    assert libraries <= {"libc", "libm", "libdl", "libpthread", "ld"}
