"""Runs every command that the manual shows, and compares the lines of output that are shown with it."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import BINARY, ROOT, STAND_IN, on_stand_in, run
from warming import warm_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
PROSE = re.sub(r"```.*?```", "", MANUAL, flags=re.DOTALL)
PYTHON_FIRST = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])

# These start the tests or need their own machine, so each is run by the file beside it.
RUN_BY = {
    "scripts/setup": ("scripts/test", "scripts/setup"),
    "scripts/test": (".ci/run", "scripts/test"),
    "scripts/lint": (".ci/run", "scripts/lint"),
    "scripts/sanitize": (".ci/run", "scripts/sanitize"),
    "scripts/build-wheel": ("tests/python/test_wheel.py", "scripts/build-wheel"),
    "python tests/gpu/run.py": ("tests/gpu/test_on_cpu.py", '"run.py"'),
}
LONG_RUNS = re.findall(r"^\| `(.*?)`", MANUAL.split("## Long runs")[1].split("\n## ")[0], re.MULTILINE)
INSTALLATIONS = ["pip install .", "conda env create -f environment.yml"]
on_request = pytest.mark.skipif(not os.environ.get("PLAN_LONG_RUNS"), reason="PLAN_LONG_RUNS=1 runs it")


def blocks(language, text=MANUAL):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def examples(page):
    for gpu, block in blocks("console( gpu)?", page.read_text()):
        for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            yield command, [line for line in shown if line.strip() != "..."], bool(gpu)


def lay_out(page):
    """The folder from which the page's commands are typed."""
    for folder in ("configs", "examples", "tests", "models"):
        Path(folder).symlink_to(ROOT / folder)
    Path("mmsegmentation").symlink_to(Path(find_spec("mmseg").origin).parent / ".mim")
    for name, text in blocks(r"\w+ title=(\S+)", page.read_text()):
        Path(name).write_text(text)


def run_example(command, needs_gpu):
    environment = {**os.environ, **(on_stand_in() if needs_gpu else {})}
    if re.search(r"torchvision:|timm:|mmseg:|\.py:", command):
        environment["PLAN_PYTHON"] = warm_python()
    if command.startswith("plan try"):
        environment["PATH"] = os.pathsep.join([os.path.dirname(warm_python()), PYTHON_FIRST])
    # The manual shows what the cuDNN from scripts/setup answers.
    cudnn = STAND_IN if needs_gpu else "~/.local/share/plan"
    prelude = f'plan() {{ case $1 in explain|import|gpus|models|try) "{BINARY}" "$@";; *) "{BINARY}" "$@" --cudnn {cudnn};; esac; }}; '
    return subprocess.run(["bash", "-c", prelude + command], capture_output=True, text=True, env=environment)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page):
    lay_out(page)
    for command, shown, needs_gpu in examples(page):
        done = run_example(command, needs_gpu)
        status = (
            2
            if "fault [manual-edit" in done.stdout
            else 1
            if "fault [" in done.stdout
            else 4 * ("doubt [" in done.stdout)
        )
        assert done.returncode == status, f"{command}\n{done.stderr}"
        assert [line for line in shown if line not in done.stdout.splitlines()] == [], f"{command}\n{done.stdout}"


def test_the_python_example_runs(capsys, monkeypatch):
    monkeypatch.setenv("PLAN_PYTHON", sys.executable)
    (program,) = blocks("python")
    exec(program, {})
    batch, needed_bytes = map(int, capsys.readouterr().out.split())
    assert batch > 256 and 12 << 30 < needed_bytes < 24 << 30


def other_commands():
    """Those in the text, and in blocks that show no output."""
    lines = [line.split("#")[0] for block in blocks("sh") for line in block.splitlines()]
    spans = re.findall(r"`((?:\w+=\S+ )?(?:plan |python |pip |conda |cmake |scripts/)[^`]*)`", PROSE)
    return {command.strip().removeprefix("build/") for line in lines + spans for command in line.split("&&")}


def test_every_other_command_is_run_here_or_by_the_checks():
    for command in other_commands() - {*LONG_RUNS, *INSTALLATIONS}:
        program, *words = command.split()
        if program == "plan":
            assert run(*words, *["--help"] * (len(words) == 1)).stdout
        else:
            runner, call = RUN_BY[command]
            assert call in (ROOT / runner).read_text()


@on_request
@pytest.mark.parametrize("command", LONG_RUNS)
def test_a_long_run(command):
    environment = {**os.environ, "PATH": PYTHON_FIRST, "PLAN_PYTHON": sys.executable}
    done = subprocess.run(command, shell=True, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done


@on_request
@pytest.mark.parametrize("command", INSTALLATIONS)
def test_an_installation(command, tmp_path):
    program, *words = command.split()
    if program == "pip":
        subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
        subprocess.run([tmp_path / "bin/pip", *words], cwd=ROOT, check=True)
        subprocess.run([tmp_path / "bin/plan", "--model", "hourglass"], check=True)
    else:
        conda = shutil.which("conda") or shutil.which("mamba") or shutil.which("micromamba")
        subprocess.run([conda, *words, "--yes", "--prefix", tmp_path / "plan"], cwd=ROOT, check=True)
        assert (tmp_path / "plan/bin/cmake").exists()
