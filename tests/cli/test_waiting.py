"""Using several cores changes no answer, and slow work shows progress."""

import os
import re
import subprocess

import pytest
from harness import BINARY, SMALL, result, run, saved


@pytest.mark.parametrize(
    "flags",
    [
        f"--model {SMALL} --gpu 3090:2GiB --gpu t4:1GiB --autotune on --solve both --max-batch 300",
        f"--model {SMALL} --gpu t4:1GiB --batch 400",
        f"--model {SMALL} --gpu t4:1GiB --cudnn none --advise",
        f"--model {SMALL}",
    ],
)
def test_one_core_gives_the_same_report_as_all(flags):
    command = [BINARY, *flags.split(), "--json", "--no-cache"]
    core = {min(os.sched_getaffinity(0))}
    alone = subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, core))
    assert "batch_size" in alone.stdout
    assert run(*command[1:], status=alone.returncode).stdout == alone.stdout


def test_a_cards_answer_does_not_depend_on_the_cards_asked_about_before_it():
    flags = ("--model", SMALL, "--framework", "pytorch-2.10", "--no-cache")
    for card in result(*flags)["cards"]:
        assert card["gpus"] == result(*flags, "--gpu", card["gpus"][0]["name"])["gpus"]


def start_on_a_pipe(stderr):
    """plan waits for its description, for as long as the test likes."""
    os.mkfifo("net.yaml")
    command = [BINARY, "--model", "net.yaml", "--gpu", "t4:1GiB", "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env={**os.environ, "TERM": "xterm"})


def test_on_a_terminal_slow_work_is_named_and_the_line_is_wiped():
    ours, theirs = os.openpty()
    process = start_on_a_pipe(theirs)
    shown = os.read(ours, 999)
    assert re.fullmatch(rb"(\x1b\[K\[[1-9]\d* s\] reading the network\r)+", shown)
    saved("net.yaml", SMALL.read_text())
    assert process.communicate()[0].startswith(b"{")
    assert os.read(ours, 9999).endswith(b"\r\x1b[K\r")


def test_in_a_pipe_slow_work_prints_nothing():
    process = start_on_a_pipe(subprocess.PIPE)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1.5)
    saved("net.yaml", SMALL.read_text())
    assert process.communicate()[1] == b""
