"""The rules of docs/development.md on what may include what."""

import collections
import re

import pytest
from harness import ROOT

PLANNER = ROOT / "planner"
FOLDERS = "base os model card engines device schedule memory timing rehearse answer solve trial config explain workflow report cli carried".split()
# Within a folder too, a part uses only those before it.
PARTS = {"config": ["syntax", "bind", "correct"], "workflow": ["resolve", "finish"]}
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


@pytest.mark.parametrize("folder", PARTS)
def test_a_part_uses_only_those_before_it(folder):
    for place, part in enumerate(PARTS[folder]):
        later = tuple(f"{folder}/{name}/" for name in PARTS[folder][place + 1 :])
        assert [
            name for source in sources(f"{folder}/{part}") for name in includes(source) if name.startswith(later)
        ] == []


def test_only_the_device_loads_the_driver():
    users = {name for folder in FOLDERS for name in sources(folder) if "device/driver.hpp" in includes(name)}
    assert {name.split("/")[0] for name in users} == {"device"}


def test_only_the_judge_gives_a_verdict():
    gives = re.compile(r"\.verdict = |return [^;]*[?:] Verdict::|return Verdict::")
    assert [name for folder in FOLDERS for name in sources(folder) if gives.search((PLANNER / name).read_text())] == [
        "answer/judge.cpp"
    ]


def test_each_type_of_finding_has_one_wording_and_a_test():
    def text_of(pattern):
        return "".join(path.read_text() for path in ROOT.glob(pattern))

    structs = re.findall(r"^struct (\w+) {(.*?)^};", text_of("planner/answer/findings/*"), re.MULTILINE | re.DOTALL)
    facts = sorted(name for name, body in structs if "bearing()" in body)
    assert facts and sorted(re.findall(r"book\.add<(\w+)>", text_of("planner/report/findings/*"))) == facts
    assert set(facts) - set(re.findall(r"(\w+)\{", text_of("tests/report/finding_words_test.cpp"))) == set()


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


def test_the_preloaded_libraries_use_nothing_else_of_plan_but_nvidias_declarations():
    used = set().union(*map(reached, sources("os/view") + sources("carried")))
    assert [name for name in used if not name.startswith(("os/view/", "carried/"))] == ["engines/abi.hpp"]


def test_no_two_headers_define_a_type_of_one_name():
    """The linker would silently give both the same destructor."""
    places = collections.defaultdict(list)
    for path in (ROOT / "planner").rglob("*.hpp"):
        text = path.read_text()
        namespace = re.search(r"^namespace ([\w:]+)", text, re.MULTILINE)
        for name in re.findall(r"^(?:struct|class|enum class) (\w+)[^;{]*\{", text, re.MULTILINE):
            places[namespace and namespace[1], name].append(path.name)
    assert {name: files for name, files in places.items() if len(files) > 1} == {}
