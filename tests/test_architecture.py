"""The rules of docs/development.md on what may include what."""

import re

import pytest
from harness import ROOT

PLANNER = ROOT / "planner"
FOLDERS = "base os model gpu schedule memory rehearse solve trial config explain workflow report cli carried".split()
VALUES = "answer/answer.hpp answer/goal.hpp config/bind/bound_config.hpp config/correct/correction.hpp explain/diagnosis.hpp workflow/question.hpp workflow/outcome.hpp workflow/workflow.hpp report/report.hpp".split()


def includes(name):
    return re.findall(r'^#include "(.*)"', (PLANNER / name).read_text(), re.MULTILINE)


def reached(name):
    return {name}.union(*map(reached, includes(name)))


def sources(folder):
    return [str(path.relative_to(PLANNER)) for path in (PLANNER / folder).rglob("*.?pp")]


def test_a_folder_uses_only_those_above_it():
    assert {path.name for path in PLANNER.iterdir()} == set(FOLDERS)
    for floor, folder in enumerate(FOLDERS):
        for source in sources(folder):
            assert [name for name in includes(source) if FOLDERS.index(name.split("/")[0]) > floor] == [], source


@pytest.mark.parametrize("name", [*VALUES, *sources("cli")])
def test_values_and_the_command_line_reach_neither_the_searches_nor_cuda(name):
    machinery = {"solve/job.hpp", "memory/replay.hpp", "model/tape.hpp", "engines/abi.hpp", "os/staged_file.hpp"}
    assert reached(name) & machinery == set()


def test_only_the_list_of_files_writes_them():
    writers = {name for folder in FOLDERS[2:] for name in sources(folder) if "os/staged_file.hpp" in includes(name)}
    assert writers == {"workflow/run_files.cpp"}


def test_processes_start_in_one_place():
    starts = re.compile(r"::(v?fork|system|popen|posix_spawnp?|exec[lv]p?e?)\(")
    starters = {name for folder in FOLDERS for name in sources(folder) if starts.search((PLANNER / name).read_text())}
    assert starters == {"os/process.cpp", "os/keeper.cpp"}


def test_the_preloaded_library_uses_nothing_else_of_plan():
    used = set().union(*map(reached, sources("os/view") + sources("carried")))
    assert [name for name in used if not name.startswith(("os/view/", "carried/"))] == []
