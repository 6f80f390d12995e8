"""A trial leaves the user's files and machine as they were, however it ends."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import BINARY, run, saved
from trying import SMALL_CARD, script, wait_until

pytestmark = pytest.mark.usefixtures("cold_start")

HARM = """
    import shutil, subprocess
    subprocess.Popen(["sh", "-c", "trap '' TERM INT; sleep 600 & sleep 600"], start_new_session=True)
    workers = iter(DataLoader(images(), num_workers=2))
    step(images(2))
    torch.save(model.state_dict(), "runs/last.pt")
    torch.save(model.state_dict(), "runs/epoch_1.pt")
    assert set(torch.load("runs/last.pt")) == {"0.weight", "0.bias"}
    print("epoch 1", file=open("train.log", "a"), flush=True)
    assert open("train.log").read() == "epoch 0\\nepoch 1\\n"
    shutil.rmtree("old")
    os.system("mv notes.txt gone.txt; echo x >> train.log")
    assert os.environ["WANDB_MODE"] == "disabled"
    print("harm done")
"""
ENDINGS = {
    "success": ("while True: model.train(); step(images(2)); step(images(2)); model.eval()(images(2).cuda())", [], 0),
    "crash": ("os.abort()", [], 2),
    "hang": ("os.wait()", ["--timeout=15"], 3),
    "Ctrl-C": ("os.wait()", [], -signal.SIGINT),
    "killed": ("os.wait()", [], -signal.SIGKILL),
}


def files_here():
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) if path.is_file() else None for path in Path().rglob("*")
    }


def processes_with(variable):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            found += [path.parent.name] * (variable.encode() in path.read_bytes())
    return found


@pytest.mark.parametrize("ending", ENDINGS)
def test_files_stay_and_no_process_does(ending, tmp_path_factory):
    last_line, flags, status = ENDINGS[ending]
    for name, text in {"runs/last.pt": "weights", "train.log": "epoch 0\n", "old/a/b": "b", "notes.txt": "n"}.items():
        saved(name, text)
    Path("scratch").mkdir()
    command = script(f"{HARM}    {last_line}\n")
    before, mark, cache = files_here(), uuid.uuid4().hex, tmp_path_factory.mktemp("cache")
    variables = {
        "MARK": mark,
        "TMPDIR": os.path.abspath("scratch"),
        "XDG_CACHE_HOME": str(cache),
        "WANDB_MODE": "online",
    }

    def has_done_harm():
        return any("harm done" in log.read_text() for log in cache.rglob("*.log"))

    plan = subprocess.Popen([BINARY, "try", *SMALL_CARD, *flags, *command], env={**os.environ, **variables})
    if status < 0:
        wait_until(has_done_harm)
        assert len(processes_with(mark)) >= 7
        plan.send_signal(-status)
    assert plan.wait() == status and has_done_harm()
    if ending == "killed":  # Nothing can be done before dying of that, so it is done just after.
        wait_until(lambda: not processes_with(mark))
    assert (processes_with(mark), files_here()) == ([], before)


def test_the_command_gets_no_shell():
    words = ["a b", "$HOME", "; touch x", "`id`", "*", "--gpu", "--", "{other}"]
    said = run("try", *SMALL_CARD, "--", "printf", "<%s>", *words, status=2).stderr
    assert "  | " + "".join(f"<{word}>" for word in words) in said


def test_the_end_of_the_output_is_shown_as_a_terminal_would_leave_it():
    said = run("try", *SMALL_CARD, "--", "printf", r"10%%\r\033[1;32m100%%\033[0m\n\n  last", status=2).stderr
    assert "Its output ends:\n  | 100%\n  |   last\nIts log" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--gpu t4", "give the command after --"),
        ("-- python train.py", "Name a card to simulate"),
        ("--gpu t4 -- no-such-program", "cannot start 'no-such-program'"),
        ("--gpu t4 -- docker run image", "Put plan inside"),
        ("--gpu t4 -- python -X dev -uI train.py", "would not start plan's hook"),
        ("--gpu t4 -- LR=1 python train.py", "gets no shell"),
        ("--gpu t4 --batch 4 -- python train.py", "no place for the batch"),
        ("--gpu t4 --solve scale -- python train.py", "no place for the size"),
        ("--gpu t4 --solve both -- python train.py {batch}", "one value"),
        ("--gpu t4 -- python train.py {size}", "--input"),
        ("--gpu t4 --input 8x16 -- python train.py {depth}", "three sides"),
        ("--gpu t4 --solve scale -- python train.py {size} {batch}", "--batch"),
        ("--gpu t4 -- python train.py {config}", "--config"),
        ("--gpu t4 --config computed.py -- python train.py", "with a placeholder"),
        ("--gpu t4 --config computed.py -- python train.py {config}", "computed.py:1: 'batch_size' is computed"),
        ("--gpu t4 --in-place -- python train.py {batch}", "--in-place needs --config"),
        ("--gpu t4 --output train.py -- python train.py {batch}", "a file that the command names"),
        ("--gpu t4 --output train.py -- tool data=train.py", "a file that the command names"),
        ("--gpu t4 --precision fp16 -- python train.py", "has no use in 'plan try'"),
    ],
)
def test_a_mistake_is_refused_with_the_way_forward(arguments, words):
    saved("train.py", "")
    saved("computed.py", "batch_size = 2 * len(__name__)\n")
    assert words in run("try", *arguments.split(), status=2).stderr
