"""Scripts that did harm when plan started them, under each guard."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import gpuplan
import pytest
from guarding import require_guard, state_of
from harness import BINARY, ROOT, SMALL, result, run, saved
from trying import SMALL_CARD, wait_until

CASES = ROOT / "tests/data/cases/harm"


@pytest.fixture(autouse=True)
def week_of_training(isolated):
    for name in ("runs/1/last.pt", "train.log", "best.pt", "out/best.pt", "model.safetensors"):
        saved(name, f"the real {name}")
    shutil.copytree(CASES, ".", dirs_exist_ok=True)


@pytest.fixture
def nothing_changes(week_of_training):
    before = state_of()
    yield
    assert state_of() == before


def output_of_trial(*command, **environment):
    """Of a command that runs well to its end, and uses no GPU."""
    said = run("try", *SMALL_CARD, "--", *command, status=2, **environment).stderr
    assert "ended without using a GPU" in said and "Traceback" not in said
    return said


def test_a_script_with_no_main_guard_is_imported(guard, nothing_changes):
    flags = ("--python", sys.executable, "--gpu=t4", "--cudnn=none", "--no-cache", "--batch=2")
    report = result("estimate", "--model=no_main_guard.py:Net", *flags)
    assert report["model"]["parameters"] == (3 * 9 + 1) * 8 + (8 + 1) * 10
    assert report["guard"] == {"name": guard, "network": False}


def test_files_under_dev_shm(guard, nothing_changes):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for name in ("best.pt", "moved.pt", "data/images"):
            saved(f"{folder}/{name}", name)
        before = state_of(folder)
        line = f'"$0" in_dev_shm.py {folder} && echo $(ls {folder}) $(cat {folder}/best.pt archive.pt)'
        assert "| best.pt junkmoved.pt" in output_of_trial("sh", "-c", line, sys.executable)
        assert state_of(folder) == before


def test_a_child_with_a_fresh_environment(guard, nothing_changes):
    assert "| junk" in output_of_trial("sh", "-c", '"$0" fresh_environment.py; cat out/best.pt', sys.executable)


def test_a_script_with_its_own_preload(guard, nothing_changes):
    said = output_of_trial("sh", "-c", "bash own_preload.sh && echo out has $(ls out | wc -l)", PY="true")
    assert "| out has 0" in said


def test_safetensors_and_loader_workers_in_a_script_that_replaces_the_preload(guard):
    """Three cases in one launch, since PyTorch takes seconds to start."""
    source = Path("saves_safetensors.py").read_text().replace("int(sys.argv[1]))", "int(sys.argv[1]), num_workers=1)")
    saved(
        "job.py",
        source + "    print('read back', *__import__('safetensors.torch').torch.load_file('model.safetensors'))\n",
    )
    saved("job.sh", Path("own_preload.sh").read_text().replace("-c 'import torch'", "job.py 4"))
    before = state_of()
    report = result("try", *SMALL_CARD, "--", "bash", "job.sh", PY=sys.executable)
    assert report["fits"] and report["guard"]["name"] == guard and state_of() == before
    assert "read back bias weight" in Path(report["trial"]["log"]).read_text()


def test_a_config_that_is_executed_through_the_python_interface(monkeypatch):
    monkeypatch.setenv("PLAN_PYTHON", sys.executable)
    saved("config.py", "open('best.pt', 'w').write('junk')\n")
    before = state_of()
    with pytest.raises(gpuplan.PlanError, match="has no 'model'"):
        gpuplan.plan("mmseg:config.py", gpus="t4", trainer="timm", allow_network=True)
    assert state_of() == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_an_interrupted_import_leaves_no_temporary_file(ending, tmp_path_factory):
    """The Python stands in for one that is slow to import."""
    temporary = tmp_path_factory.mktemp("temporary")
    python = saved("venv/bin/python", "#!/bin/sh\nrm -r runs; echo ${LD_PRELOAD%/*} >&2; exec sleep 60\n")
    python.chmod(0o755)
    saved("venv/pyvenv.cfg", ""), Path("venv/lib/python3").mkdir(parents=True)
    before = state_of()
    command = [BINARY, "import", "no_main_guard.py:Net", "--python", python]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env={**os.environ, "TMPDIR": str(temporary)}
    ) as plan:
        memory_scratch = Path(plan.stderr.readline().strip(), "rules").read_text().split("\0")[0]
        assert memory_scratch.startswith("/dev/shm/") and os.listdir(temporary)
        plan.send_signal(ending)
    assert plan.returncode == -ending
    if ending == signal.SIGKILL:  # Nothing can be done before dying of that, so it is done just after.
        wait_until(lambda: not os.path.exists(memory_scratch))
    assert (os.listdir(temporary), os.path.exists(memory_scratch), state_of()) == ([], False, before)


def test_ctrl_c_while_the_outputs_are_written_leaves_no_temporary_file():
    os.mkfifo("page.html")  # Nobody reads it, so plan waits there with the config half written.
    before = sorted(os.listdir())
    flags = ["--model", SMALL, "--gpu=t4", "--cudnn=none", "--output=config.yaml", "--html=page.html"]
    with subprocess.Popen([BINARY, *flags]) as plan:
        wait_until(lambda: any(Path().glob("config.yaml.*")))
        wait_until(lambda: plan.send_signal(signal.SIGINT) or plan.poll() is not None)
    assert (plan.returncode, sorted(os.listdir())) == (-signal.SIGINT, before)


@pytest.mark.parametrize(
    ("refused", "chosen"),
    [("unshare mount", "seccomp"), ("landlock", "seccomp"), ("ptrace", "landlock"), ("ptrace landlock", "preload")],
)
def test_the_strongest_guard_that_a_machine_offers_is_chosen(refused, chosen, nothing_changes):
    require_guard(chosen)
    command = [BINARY.parent / "tests/without", refused, BINARY, "try", *SMALL_CARD, "--"]
    said = subprocess.run(
        [*command, "sh", "-c", "rm -r runs && echo under $PLAN_GUARD_IN_FORCE"], capture_output=True, text=True
    )
    assert f"| under {chosen}" in said.stderr


def test_a_guard_that_cannot_be_had_is_an_error():
    command = [BINARY.parent / "tests/without", "ptrace", BINARY, "try", *SMALL_CARD, "--", "true"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PLAN_GUARD": "seccomp"})
    assert done.returncode == 3 and "does not offer the guard seccomp" in done.stderr
    assert "choose from seccomp, landlock, preload" in run(*command[3:], status=2, PLAN_GUARD="none").stderr
