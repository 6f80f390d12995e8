import json
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import ROOT, SAMPLES, SHARED
from trying import SMALL_CARD, script

pytestmark = pytest.mark.usefixtures("cold_start")


def do_the_first_uses(environment):
    """On upstream's own configs, which MMSegmentation ships. CenterNet's is the sample where ../shared is absent."""

    def answer(*arguments):
        return json.loads(subprocess.check_output(["env/bin/plan", *arguments, "--json"], env=environment))

    assert answer("--model", "hourglass.yaml", "--gpu=3090")["batch_size"] > 16
    upstream = SHARED / "configs/Duankaiwen-CenterNet/CenterNet-104.json"
    config = upstream if upstream.exists() else SAMPLES / "CenterNet-104.json"
    batch = answer("--config", config, "--gpu=3090", "--output=CenterNet-104.json")["batch_size"]
    system = json.loads(Path("CenterNet-104.json").read_text())["system"]
    assert 1 < batch < 48 and (system["batch_size"], system["chunk_sizes"]) == (batch, [batch])
    stock = Path(find_spec("mmseg").origin).parent / ".mim/configs/pspnet/pspnet_r50-d8_4xb2-40k_cityscapes-512x1024.py"
    scales = answer("--config", stock, "--image=1024x2048", "--gpu=1060")["scales"]
    assert scales[:3] == [0.5, 0.75, 1] and 1.75 not in scales


def install_and_use(requirement):
    """In a new environment without PyTorch. Gives the binary."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PLAN_")}
    # With the usual cache folder and CMake's own name for the compiler, ccache has the objects already.
    building = {"CXX": "c++", **environment}
    del building["XDG_CACHE_HOME"]
    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    subprocess.run(["env/bin/pip", "install", "--quiet", requirement], check=True, env=building)
    survey = subprocess.check_output(["env/bin/plan", "--model", "hourglass.yaml", "--json"], env=environment)
    assert len(json.loads(survey)["cards"]) == 6
    program = "import gpuplan; assert gpuplan.plan('hourglass', gpus='3090')['batch_size'] > 16"
    subprocess.run(["env/bin/python", "-c", program], check=True, env=environment)
    tried = subprocess.check_output(
        ["env/bin/plan", "try", *SMALL_CARD, *script("train()")], env=environment, text=True
    )
    assert tried.startswith("Fits: batch 2 at 256x256")
    do_the_first_uses(environment)
    (binary,) = Path().glob("env/lib/*/site-packages/gpuplan/bin/plan")
    needs = subprocess.check_output(["objdump", "-p", binary], text=True)
    assert set(re.findall(r"NEEDED +(\w+)", needs)) <= {"libc", "libm", "libdl", "libpthread", "ld"}
    return binary


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="it installs from the git repository")
def test_pip_install_from_git_gives_a_plan_that_runs_without_pytorch():
    """pip builds the wheel from the last commit."""
    install_and_use(f"git+{ROOT.as_uri()}")


@pytest.mark.skipif(not os.environ.get("PLAN_BUILD_WHEEL"), reason="PLAN_BUILD_WHEEL=1 runs it")
def test_the_manylinux_wheel_runs_and_needs_no_newer_glibc_than_its_tag():
    wheel = subprocess.check_output([ROOT / "scripts/build-wheel"], text=True).strip()
    assert wheel.endswith("manylinux_2_28_x86_64.whl")
    binary = install_and_use(ROOT / wheel)
    # These also cover the two libraries that the binary carries inside itself, which auditwheel does not see.
    assert b"toolchain/lib\0" not in binary.read_bytes()
    assert max(map(int, re.findall(rb"GLIBC_2\.(\d+)", binary.read_bytes()))) <= 28
