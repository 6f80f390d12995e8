"""No file is lost: what a run reads is never written, and what it replaces is kept."""

import json
import os
import random
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, ROOT, SAMPLES, SMALL, STAND_IN, on_stand_in, result, run
from warming import warm_python

QUICK = ("--cudnn", "none", "--no-advice")
S = ("--model", SMALL, "--gpu", "t4", *QUICK)
CONFIG = "batch_size: 4  # Mine.\n"


def everything():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(*arguments, status=2, **environment):
    """Gives the message, having seen that no file changed."""
    before = everything()
    done = run(*arguments, status=status, **environment)
    assert everything() == before
    return done.stderr


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.fixture
def config():
    Path("train.yaml").write_text(CONFIG)
    return ("--config", "train.yaml")


@pytest.mark.parametrize("command", [("import", "net.py:build"), ("--gpu", "t4", "--model", "net.py:build")])
def test_the_source_of_an_import_is_not_overwritten(command):
    Path("net.py").write_text("def build(): ...\n")
    assert "the module's source" in refused(*command, "--python", warm_python(), "--output", "net.py")


@pytest.mark.parametrize("flag", ["--output", "--html"])
@pytest.mark.parametrize(
    ("target", "role"),
    [
        ("net.yaml", "the description"),
        ("inner.yaml", "the description includes"),
        ("pspnet_base.py", "the config inherits from"),
        ("first.json", "a profile"),
        ("second.json", "a profile"),
        ("symbolic", "the config inherits from"),
        ("hard", "the description includes"),
        ("missing/../net.yaml", "the description"),
    ],
)
def test_a_file_that_was_read_is_not_written(flag, target, role):
    Path("net.yaml").write_text("format: 1\ninclude: outer.yaml\n")
    Path("outer.yaml").write_text("format: 1\ninclude: inner.yaml\n")
    Path("inner.yaml").write_text("format: 1\ninclude: pspnet\n")
    for name in ("pspnet.py", "pspnet_base.py"):
        shutil.copy(SAMPLES / name, name)
    for name in ("first.json", "second.json"):
        shutil.copy(ROOT / "tests/data/profile.json", name)
    Path("symbolic").symlink_to("pspnet_base.py")
    os.link("inner.yaml", "hard")
    inputs = "--model net.yaml --config pspnet.py --profile first.json --profile second.json".split()
    assert role in refused(*inputs, *QUICK, flag, target)


def test_only_its_correction_may_replace_the_config(config):
    assert "the config" in refused(*S, *config, "--html", "train.yaml")
    measure = ("measure", "--model", SMALL, "--cudnn", STAND_IN, *config)
    assert "the config" in refused(*measure, "--output", "train.yaml", **on_stand_in())
    assert result(*S, *config, "--output", "./train.yaml")["files"][0]["backup"] == "./train.yaml.bak"


def test_a_file_that_is_replaced_has_a_backup_that_the_report_names():
    Path("mine.yaml").write_text(CONFIG)
    Path("mine.html").write_text("Notes")
    text = run(*S, "--output", "mine.yaml", "--html", "mine.html").stdout
    assert "Wrote mine.yaml; the old one is mine.yaml.bak.\nWrote mine.html; the old one is mine.html.bak." in text
    assert (Path("mine.yaml.bak").read_text(), Path("mine.html.bak").read_text()) == (CONFIG, "Notes")
    # The same bytes again need no backup, and a later backup never replaces an earlier one.
    assert result(*S, "--output", "mine.yaml")["files"] == [{"path": "mine.yaml", "backup": None}]
    assert result(*S, "--batch", 2, "--output", "mine.yaml")["files"][0]["backup"] == "mine.yaml.bak.1"
    assert Path("mine.yaml.bak").read_text() == CONFIG


def test_profiles_and_imports_keep_a_backup_too():
    large = random.Random(1).randbytes(5 << 20)  # Past the limit on files that are read.
    Path("card.json").write_bytes(large)
    assert (
        "card.json.bak"
        in run("measure", "--model", SMALL, "--cudnn", STAND_IN, "--output", "card.json", **on_stand_in()).stdout
    )
    assert Path("card.json.bak").read_bytes() == large
    Path("python").write_text(f"#!/bin/sh\ncat {SMALL}\n")
    Path("python").chmod(0o755)
    Path("net.yaml").write_text("Edited")
    assert "net.yaml.bak" in run("import", "timm:any", "--python", "./python", "--output", "net.yaml").stdout
    assert Path("net.yaml.bak").read_text() == "Edited"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--output x --html x", "the same place"),
        ("--output x --html folder/../x", "the same place"),
        ("--output x --html dangling", "the same place"),
        ("--output x --html x/report.html", "the same place"),
        ("--in-place --html folder", "Is a directory"),
        ("--in-place --html new/", "Is a directory"),
        ("--in-place --html locked/report.html", "Not a directory"),
        ("--in-place --html locked", "read-only"),
        ("--in-place --html /proc/report.html", "cannot write it"),
        ("--output folder --html report.html", "Is a directory"),
        ("--output train.json", "does not convert"),
    ],
)
def test_outputs_that_cannot_all_be_written_are_refused_before_any_is(config, flags, words):
    Path("folder").mkdir()
    Path("dangling").symlink_to("x")
    Path("locked").touch(0o444)
    stderr = refused(*S, *config, *flags.split())
    assert words in stderr
    assert "Nothing was changed" in stderr


def test_a_full_disk_for_the_page_leaves_the_config_alone(config):
    assert "Nothing was changed" in refused(*S, *config, "--in-place", "--html", "/dev/full", status=3)


def test_the_backup_avoids_the_other_outputs(config):
    run(*S, *config, "--in-place", "--html", "train.yaml.bak")
    assert Path("train.yaml.bak.1").read_text() == CONFIG


@pytest.mark.parametrize("edited", ["pspnet.py", "pspnet_base.py"])
@pytest.mark.parametrize("flags", ["--in-place", "--output child.py"])
def test_a_config_saved_by_someone_else_during_the_solve_is_left_alone(edited, flags):
    for name in ("pspnet.py", "pspnet_base.py"):
        shutil.copy(SAMPLES / name, name)
    # plan asks this Python for its packages after it has read the config. The edit keeps the size and the time.
    Path("python").write_text(
        f"#!/bin/sh\ncp -p {edited} old\nsed -i s/config/CONFIG/ {edited}\ntouch -r old {edited}\n"
    )
    Path("python").chmod(0o755)
    done = run(
        *"--model pspnet --config pspnet.py --gpu 3090 --python ./python".split(), *QUICK, *flags.split(), status=2
    )
    assert f"{edited}: this file was changed while plan was working" in done.stderr
    assert Path(edited).read_text() == (SAMPLES / edited).read_text().replace("config", "CONFIG", 1)
    assert set(everything()) == {"pspnet.py", "pspnet_base.py", "python", "old"}


@pytest.mark.parametrize(("source", "written"), [(0o755, 0o755), (0o600, 0o600), (0o555, 0o755)])
def test_a_corrected_copy_has_the_mode_of_its_source(source, written):
    shutil.copy(SAMPLES / "scnn.sh", "train.sh")
    Path("train.sh").chmod(source)
    run("--model", "scnn", "--gpu", "t4", "--config", "train.sh", "--output", "out/train.sh", "--html", "page.html")
    assert mode("out/train.sh") == written
    assert not mode("page.html") & 0o111


def test_a_read_only_config_that_needs_no_change_is_no_error(config):
    Path("train.yaml").chmod(0o444)
    assert result(*S, *config, "--batch", 4, "--in-place")["written"] is None
    assert "read-only" in refused(*S, *config, "--batch", 5, "--in-place")


def test_a_plan_file_is_json_where_its_name_says_so():
    Path("net.yaml").write_text(SMALL.read_text().replace("name: small", r"""name: 'a "b" \c'"""))
    common = ("--model", "net.yaml", "--gpu", "t4", "--gpu", "3060", *QUICK)
    plan = result(*common, "--output", "plan.JSON")
    assert json.loads(Path("plan.JSON").read_text()) == {
        "format": 1,
        "model": r'a "b" \c',
        "framework": "pytorch-2.10",
        "batch_size": plan["batch_size"],
        "chunk_sizes": plan["chunk_sizes"],
        "input_size": [192, 192],
    }
    run("--model", "hourglass", "--gpu", "t4", *QUICK, "--batch", 3, "--output", "plan.json")
    assert result("check", "--model", "hourglass", "--gpu", "t4", *QUICK, "--config", "plan.json")["batch_size"] == 3
    assert "is YAML, whatever its name says" in run(*S, "--output", "plan.py").stderr


def test_pipes_serve_as_config_and_output():
    done = run(*S, "--batch", 6, "--config", "/dev/stdin", "--output", "/dev/stderr", stdin=CONFIG)
    assert done.stderr.startswith(CONFIG.replace("4", "6"))


def test_whatever_the_paths_the_bytes_of_every_file_survive():
    dice = random.Random(11)
    names = ["net.yaml", "train.yaml", "other.yaml", "train.yaml.bak", "link.yaml", "new.yaml", "sub", "sub/new.yaml"]
    statuses = set()
    for case in range(60):
        folder = Path(str(case))
        (folder / "sub").mkdir(parents=True)
        shutil.copy(SMALL, folder / "net.yaml")
        for name in names[1:4]:
            (folder / name).write_text(f"batch_size: 4  # {name}\n")
        (folder / "link.yaml").symlink_to(dice.choice(names[:4] + names[5:]))
        flags = ["--config", dice.choice(names[1:3])] if dice.random() < 0.7 else []
        flags += ["--in-place"] if flags and dice.random() < 0.4 else ["--output", dice.choice(names)]
        flags += ["--html", dice.choice(names)] if dice.random() < 0.6 else []
        before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        command = [BINARY, "--model", "net.yaml", "--gpu", "t4", "--batch", "2", *QUICK, *flags]
        status = subprocess.run(command, cwd=folder, capture_output=True).returncode
        after = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        assert set(before.values()) <= set(after.values()), flags
        assert after[folder / "net.yaml"] == SMALL.read_bytes(), flags
        assert status == 0 or after == before, flags
        statuses.add(status)
    assert statuses == {0, 2}
