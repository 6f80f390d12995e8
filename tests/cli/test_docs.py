"""Runs every `plan` command in the manual's console blocks, and compares the lines of output that are shown."""

import os
import re
import subprocess
import sys

import pytest
from harness import BINARY, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.DOTALL):
        for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            yield command, [line for line in shown if line.strip() != "..."]


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_commands_run_and_print_what_is_shown(page, tmp_path):
    for folder in ("configs", "tests", "models"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    for name, text in re.findall(r"```\w+ title=(\S+)\n(.*?)```", page.read_text(), re.DOTALL):
        (tmp_path / name).write_text(text)
    # The manual shows what the cuDNN from scripts/setup answers.
    prelude = f'plan() {{ case $1 in explain|import|gpus|models|try) "{BINARY}" "$@";; *) "{BINARY}" "$@" --cudnn ~/.local/share/plan;; esac; }}; '
    for command, shown in examples(page):
        imports = re.search(r"torchvision:|timm:|\.py:", command)
        environment = {**os.environ, **({"PLAN_PYTHON": sys.executable} if imports else {})}
        if command.startswith("plan try"):
            environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        done = subprocess.run(["bash", "-c", prelude + command], capture_output=True, text=True, env=environment)
        assert done.returncode in (0, 1), f"{command}\n{done.stderr}"
        assert [line for line in shown if line not in done.stdout.splitlines()] == [], f"{command}\n{done.stdout}"


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
