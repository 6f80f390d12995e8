"""Files that users stored with a release open whole in every later one. The figures are that release's own."""

import json
import shutil
from pathlib import Path

import pytest
from harness import MIB, SHARED, result

FILES = Path(__file__).parent / "files"
STORED = FILES / "4f2bb14"
DESCRIPTIONS = json.loads((Path(__file__).parent / "descriptions.json").read_text())
LATER = FILES / "5879af8"
LATER_DESCRIPTIONS = json.loads((Path(__file__).parent / "descriptions_5879af8.json").read_text())
LATER_CONFIGS = {
    "CenterNet-52.json": ["--gpu", "8xh200"],
    "objects_as_points.sh": ["--gpu", "8xh200"],
    "pspnet.py": ["--gpu", "h200"],
    "job.yaml": ["--gpu", "h200", "--model", STORED / "small.yaml", "--trainer", LATER / "my-trainer.yaml"],
}


def names_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def what_it_states(report):
    assumed = report["assumed"]
    loop = [assumed[name] for name in ("optimizer", "zero_grad", "validation", "autotune", "parallel")]
    return [report["model"]["parameters"], len(report["layers"]), report["input_size"], report["framework"], *loop]


@pytest.mark.parametrize("name", DESCRIPTIONS)
def test_descriptions(name):
    common = ("estimate", "--model", STORED / name, "--gpu", "v100-32gb", "--batch", 2, "--cudnn", "none")
    assert what_it_states(result(*common)) == DESCRIPTIONS[name]
    assert result(*common, "--scales", 512 if "ademxapp" in name else 1)["fits"]


def test_the_profile():
    report = result("estimate", "--model", STORED / "small.yaml", "--profile", STORED / "profile.json", "--batch", 2)
    (gpu,) = report["gpus"]
    stem = next(layer for layer in report["layers"] if layer["name"] == "stem")
    assert (gpu["name"], gpu["budget_bytes"], gpu["context_bytes"]) == ("Made-up card", 1024 * MIB, 200 * MIB)
    assert (stem["workspace_bytes"]["forward"], stem["measured_bytes"]) == (1769472, 7374528)


@pytest.mark.parametrize(
    ("name", "model", "chunks", "side"),
    [
        ("written.yaml", "hourglass", [38], 256),
        ("pose.py", "hourglass", [16], 256),
        ("CenterNet-104.json", "centernet-104", [6] * 8, 511),
    ],
)
def test_configs_are_read_and_corrected(name, model, chunks, side):
    shutil.copy(STORED / name, name)
    common = ("--model", STORED / f"models/{model}.yaml", "--config", name, "--cudnn", "none")
    report = result("check", *common, "--gpu", f"{len(chunks)}xh200")
    assert (report["chunk_sizes"], report["input_size"]) == (chunks, [side, side])
    result(*common, "--gpu", "h200", "--batch", 4, "--in-place")
    assert result("check", *common, "--gpu", "h200")["chunk_sizes"] == [4]


def test_every_stored_file_is_opened_above():
    opened = {*DESCRIPTIONS, "profile.json", "written.yaml", "pose.py", "CenterNet-104.json"}
    assert {name for name in names_under(STORED) if "/parts/" not in name} == opened


def test_the_copies_here_are_all_the_released_samples():
    released = SHARED.parent / "released"
    if not released.exists():
        pytest.skip("the folder of released samples is not there")
    for name in names_under(FILES):
        assert (FILES / name).read_bytes() == (released / name).read_bytes()
    assert names_under(released) - {"README.md"} == names_under(FILES)


@pytest.mark.parametrize("model", sorted(path.name for path in (LATER / "models").glob("*.yaml")))
def test_the_descriptions_of_5879af8_are_the_networks_that_they_were(model):
    common = ("estimate", "--gpu", "h200", "--batch", 2, "--cudnn", "none", "--framework", "pytorch-2.10", "--model")
    assert what_it_states(result(*common, LATER / "models" / model)) == LATER_DESCRIPTIONS[model]


@pytest.mark.parametrize("trainer", sorted(path.name for path in (LATER / "models/trainers").glob("*.yaml")))
def test_the_trainers_of_5879af8(trainer):
    flags = ("--model", STORED / "small.yaml", "--gpu", "h200", "--batch", 2, "--input", 64, "--cudnn", "none")
    report = result("estimate", *flags, "--framework", "pytorch-2.10", "--trainer", LATER / "models/trainers" / trainer)
    assert what_it_states(report) == LATER_DESCRIPTIONS[f"trainers/{trainer}"]


@pytest.mark.parametrize("name", LATER_CONFIGS)
def test_the_configs_of_5879af8(name):
    report = result("check", "--config", LATER / name, *LATER_CONFIGS[name], "--cudnn", "none", "--no-advice")
    assert [*what_it_states(report), report["chunk_sizes"]] == LATER_DESCRIPTIONS[name]


@pytest.mark.parametrize(
    ("name", "usual", "in_config", "assumed"), [("optimizer", "sgd", "adam", "adam"), ("autotune", 0, 1, True)]
)
def test_a_key_bound_to_a_parameter_also_sets_the_setting_of_that_name(name, usual, in_config, assumed):
    bound = f"parameters: {{{name}: {usual}}}\nconfig: {{settings: {{{name}: key, batch: n}}}}\n"
    Path("net.yaml").write_text((STORED / "small.yaml").read_text() + bound)
    Path("train.yaml").write_text(f"key: {in_config}\nn: 4\n")
    report = result("check", "--model", "net.yaml", "--config", "train.yaml", "--gpu", "h200", "--cudnn", "none")
    assert report["assumed"][name] == assumed
