"""The manual explains every flag, key and code that the program has."""

import re

import pytest
from harness import ROOT, SAMPLES, result, run

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def unexplained(names, page):
    assert names
    spans = re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", (ROOT / "docs" / page).read_text(), flags=re.DOTALL))
    return set(names) - {word for span in spans for word in re.findall(r"[\w-]+", span)}


def keys_in(value):
    if isinstance(value, list):
        return set().union(*map(keys_in, value))
    if not isinstance(value, dict):
        return set()
    has_free_keys = ("assumed", "settings", "parameters")
    return set(value).union(*(keys_in(item) for key, item in value.items() if key not in has_free_keys))


def test_every_flag():
    commands = re.findall(r"^  plan (\w+)", run("--help").stdout, re.MULTILINE)
    flags = {
        flag
        for command in commands
        for flag in re.findall(r"^ +(?:-h,)?(--[\w-]+)", run(command, "--help").stdout, re.MULTILINE)
    }
    # A run option is listed under its name as a key.
    assert (
        unexplained([flag[2:].replace("-", "_") for flag in unexplained(flags, "commands.md")], "commands.md") == set()
    )


def test_every_key_of_the_json():
    config = ("--config", SAMPLES / "CenterNet-52.json", "--output", "CenterNet-52.json")
    reports = [
        result(*config, "--gpu", "1060", "--advise", "--html", "page.html", "--cudnn", "none"),
        result("--model", "ademxapp", "--image", "1024x2048", "--cudnn", "none"),
        result("gpus"),
        result("models"),
    ]
    assert unexplained(keys_in(reports), "json.md") == set()


def test_every_code_of_a_finding():
    source = "".join(path.read_text() for path in ROOT.glob("planner/answer/findings/*"))
    codes = re.findall(r'Bearing::\w+\(\s*"([\w-]+)"', source)
    codes += re.findall(r"\n +code: ([\w-]+)", (ROOT / "data/signatures.yaml").read_text())
    assert unexplained(codes, "report.md") == set()


def test_every_key_of_a_trainer():
    source = "".join((ROOT / f"planner/model/trainer/{name}.cpp").read_text() for name in ("trainer", "config_rule"))
    assert unexplained(re.findall(r'(?:\{|key == )"([a-z_]+)"', source), "trainers.md") == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], file
