"""What plan leaves in its reports and its cache."""

import os
import sys
from pathlib import Path

import pytest
from harness import MIB, SMALL, run, saved
from trying import SMALL_CARD, script

pytestmark = pytest.mark.usefixtures("cold_start")

SECRETS = ("k3y-of-the-user", "t0ken-of-the-user", "pa55word", "in-the-environment")


@pytest.fixture(autouse=True)
def own_cache(isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def leaks(*outputs):
    files = [path.read_text() for path in [*Path("cache").rglob("*.*"), *Path().glob("*.html")]]
    return [secret for secret in SECRETS if any(secret in text for text in [*files, *outputs])]


def test_secrets_of_a_trial_reach_only_its_command():
    body = f"""
        given = repr(sys.argv + [os.environ[name] for name in ("HF_TOKEN", "WANDB_API_KEY")])
        assert all(secret in given for secret in {SECRETS})
        for letter in given:
            print(end=letter)
        train()
    """
    _, python, job = script(body)
    command = (
        "--",
        "env",
        f"HF_TOKEN={SECRETS[1]}",
        python,
        job,
        2,
        "--api-key",
        SECRETS[0],
        f"--data=https://me:{SECRETS[2]}@host/set",
    )
    done = run("try", *SMALL_CARD, "--json", "--html=page.html", *command, WANDB_API_KEY=SECRETS[3])
    assert leaks(done.stdout, done.stderr) == [] and "https://me:***@host/set" in done.stdout
    assert "'--api-key', '***'" in next(Path("cache").rglob("*.log")).read_text()


@pytest.mark.parametrize(
    "command", [(f"HF_TOKEN={SECRETS[1]}", "python"), ("sh", "-c", f"echo {SECRETS[0]} --api-key {SECRETS[0]}")]
)
def test_an_error_has_no_secret(command):
    said = run("try", *SMALL_CARD, "--", *command, status=2).stderr
    assert "***" in said and leaks(said) == []


def test_an_import_keeps_no_secret():
    saved("net.py", "import torch\ndef build(token):\n    print(token)\n    return torch.nn.Conv2d(3, 3, 1)\n")
    flags = ("--python", sys.executable, "--gpu=t4", "--cudnn=none", "--html=page.html", "--output=plan.yaml")
    done = run("--model=net.py:build", f"--set=token={SECRETS[1]}", *flags)
    assert "***" in done.stderr and leaks(done.stdout, done.stderr, Path("plan.yaml").read_text()) == []


def test_a_corrected_script_keeps_its_secret_and_the_report_does_not():
    saved("run.sh", f"python train.py --batch-size 100000 --api-key {SECRETS[0]}\n")
    done = run("--model", SMALL, "--gpu=t4:1GiB", "--cudnn=none", "--config=run.sh", "--in-place", "--html=page.html")
    assert "--api-key ***" in done.stdout and leaks(done.stdout) == [] and SECRETS[0] in Path("run.sh").read_text()


def test_the_cache_drops_what_was_used_longest_ago():
    question = ("--model", SMALL, "--gpu=t4", "--cudnn=none")
    run(*question)
    used = list(Path("cache/plan").iterdir())
    others = ["trials/plan-trial-1-1.log", "0123456789abcdef.txt", "1123456789abcdef.txt", "2123456789abcdef.txt"]
    for name in ["notes.txt", *others]:
        os.truncate(saved(f"cache/plan/{name}", ""), 100 * MIB)
    for seconds, path in enumerate([*used, *(Path("cache/plan", name) for name in ["notes.txt", *others])]):
        os.utime(path, (seconds, seconds))
    run(*question)
    left = {path.name for path in Path("cache/plan").rglob("*.*")}
    assert used and left == {*(path.name for path in used), "notes.txt", *others[2:]}


def test_a_log_keeps_the_end_of_an_endless_output():
    said = run("try", *SMALL_CARD, "--", "sh", "-c", f"yes | head -c {40 * MIB}; echo the end", status=2).stderr
    log = next(Path("cache").rglob("*.log"))
    assert "| the end" in said and log.stat().st_size <= 32 * MIB and log.read_text().endswith("y\nthe end\n")
