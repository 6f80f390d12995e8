import ast
import configparser
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SAMPLES, SHARED, codes, message, result, run

QUICK = ("--cudnn", "none", "--no-advice")
CENTERNET = ("--model", "centernet-104", *QUICK)
SAMPLE = (SAMPLES / "CenterNet-104.json").read_text()


def centernet_config(system=None, db=None):
    config = json.loads(SAMPLE)
    config["system"].update(system or {})
    config["db"].update(db or {})
    Path("CenterNet-104.json").write_text(json.dumps(config, indent=1))
    return ("--config", "CenterNet-104.json")


def corrected(sample, *arguments):
    """Corrects a sample, and checks that planning again from the result changes nothing."""
    source = SAMPLES / sample
    out, again = Path("out") / source.name, Path("out") / f"again-{source.name}"
    plan = result(*arguments, *QUICK, "--config", source, "--output", out)
    assert plan["changes"]
    assert result(*arguments, *QUICK, "--config", out, "--output", again)["changes"] == []
    assert again.read_bytes() == out.read_bytes()
    if out.suffix == ".sh":
        subprocess.run(["bash", "-n", out], check=True)
    return plan, out.read_text()


def executed(source):
    names = {}
    exec(source, names)
    return names


@pytest.mark.parametrize("card", ["1080ti", "3090"])
@pytest.mark.parametrize("folder", [SAMPLES, SHARED / "configs/Duankaiwen-CenterNet"], ids=["sample", "upstream"])
def test_centernet_gets_one_chunk_and_no_other_byte_changes(folder, card):
    if not folder.exists():
        pytest.skip("the upstream configs are other people's files, and are not there")
    source = folder / "CenterNet-104.json"
    batch = result("--model", "centernet-104", "--config", source, "--gpu", card, "--output", "out/CenterNet-104.json")[
        "batch_size"
    ]
    expected = re.sub(rb"\[6(, ?6)+\]", b"[%d]" % batch, source.read_bytes().replace(b": 48,", b": %d," % batch))
    assert Path("out/CenterNet-104.json").read_bytes() == expected
    assert (
        2 <= batch <= {"1080ti": 3, "3090": 9}[card]
    )  # PyTorch counts 7.1 GiB of tensors at 2, and 2.36 GiB for each more.


def test_when_nothing_fits_nothing_is_written():
    text = " ".join(
        run(*CENTERNET, *centernet_config(), "--gpu", "980ti", "--output", "out.json", status=1).stdout.split()
    )
    assert re.search(r"smallest batch that this job can take is 2.* [\d.]+ GiB is missing", text)
    assert not Path("out.json").exists()


def test_renaming_is_warned_of_and_in_place_keeps_a_backup():
    config = centernet_config()
    before = Path(config[1]).read_bytes()
    assert "by the config's file name" in run(*CENTERNET, *config, "--gpu", "3090", "--output", "one-gpu.json").stderr
    run(*CENTERNET, *config, "--gpu", "3090", "--in-place")
    assert Path("CenterNet-104.json.bak").read_bytes() == before
    assert Path(config[1]).read_bytes() == Path("one-gpu.json").read_bytes()
    run("check", *CENTERNET, *config, "--gpu", "3090")


def test_the_rate_and_schedule_are_written_only_on_request():
    common = (*CENTERNET, *centernet_config(), "--gpu", "3090", "--batch", 6, "--output", "out.json")
    assert "3.125e-05" in message(result(*common), "batch-changed")
    assert json.loads(Path("out.json").read_text())["system"]["learning_rate"] == 0.00025
    run(*common, "--rescale")
    system = json.loads(Path("out.json").read_text())["system"]
    assert (system["learning_rate"], system["max_iter"], system["stepsize"]) == (0.00025 / 8, 8 * 480000, 8 * 450000)


def test_dependent_values_move_together():
    config = centernet_config(db={"test_scales": [0.6, 1.2]})
    run(*CENTERNET, *config, "--gpu", "3090", "--input", "383x639", "--output", "out.json")
    db = json.loads(Path("out.json").read_text())["db"]
    assert (db["input_size"], db["output_sizes"], db["test_scales"]) == ([383, 639], [[96, 160]], [0.6, 1, 1.2])


def test_the_configs_own_settings_feed_the_plan():
    def estimate(**changes):
        return result("estimate", *CENTERNET, *centernet_config(**changes), "--gpu", "3090", "--batch", 2)

    usual = estimate()
    # Each class is one filter of 256 weights and a bias, in three heads of two stacks.
    assert usual["model"]["parameters"] - estimate(db={"categories": 1})["model"]["parameters"] == 79 * 257 * 6
    assert estimate(system={"opt_algo": "sgd"})["assumed"]["optimizer"] == "sgd-momentum"


@pytest.mark.parametrize(
    ("system", "db", "expected", "key"),
    [
        (
            {"batch_size": 8, "chunk_sizes": [1] * 8},
            {},
            {"chunk-count", "chunk-too-small", "out-of-memory"},
            "chunk_sizes",
        ),
        ({"batch_size": 2, "chunk_sizes": [3]}, {}, {"chunk-sum"}, "chunk_sizes"),
        ({"batch_size": 16, "chunk_sizes": [16]}, {}, {"out-of-memory"}, "batch_size"),
        (
            {"batch_size": 2, "chunk_sizes": [2]},
            {"input_size": [1023, 1023]},
            {"output-size", "out-of-memory"},
            "output_sizes",
        ),
        ({"batch_size": 2, "chunk_sizes": [2]}, {"input_size": [415, 415]}, {"input-size"}, "input_size"),
        (
            {"batch_size": 2, "chunk_sizes": [2]},
            {"test_scales": [2, 8]},
            {"test-scales", "out-of-memory"},
            "test_scales",
        ),
    ],
)
def test_check_names_every_fault_with_its_line(system, db, expected, key):
    report = result("check", *CENTERNET, *centernet_config(system, db), "--gpu", "1080ti", status=1)
    assert expected <= codes(report)
    assert key in Path("CenterNet-104.json").read_text().splitlines()[report["findings"][0]["line"] - 1]


def test_check_finds_contradictions_without_any_gpu():
    assert codes(result("check", *CENTERNET, *centernet_config({"batch_size": 2}), status=1)) == {"chunk-sum"}


def test_hourglass_python_dict():
    plan, text = corrected("pose.py", "--model", "hourglass", "--gpu", "1080ti", "--input", 192)
    train = executed(text)["__config__"]["train"]
    assert (train["batchsize"], train["input_res"], train["output_res"]) == (plan["batch_size"], 192, 48)


def test_body_parts_class_is_per_gpu_or_total():
    for bn, key in (("true", "batch_per_gpu"), ("false", "batch_size")):
        plan, text = corrected(
            "body_parts.py", "--model", "improved-body-parts", "--set", f"bn={bn}", "--gpu", "2x3090"
        )
        assert executed(text)["TrainingOpt"].batch_size == plan[key]


def test_body_parts_ini_keeps_a_lone_scale_a_list():
    plan, text = corrected(
        "body_parts.ini",
        "--model",
        "improved-body-parts",
        "--gpu",
        "t4:2000MiB",
        "--framework",
        "pytorch-2.10",
        "--image",
        "480x960",
    )
    parser = configparser.ConfigParser(inline_comment_prefixes="#")
    parser.read_string(text)
    assert (plan["scales"], parser["param"]["scale_search"]) == ([0.5], "0.5,")


def test_quoted_items_of_an_ini_list_are_read_and_keep_their_quotes():
    Path("test.ini").write_text('[param]\nscale_search = "0.5", "1", "4"\n')
    run(
        "--model",
        "improved-body-parts",
        *QUICK,
        "--config",
        "test.ini",
        "--gpu",
        "t4:4GiB",
        "--image",
        "480x960",
        "--in-place",
    )
    assert Path("test.ini").read_text() == '[param]\nscale_search = "0.5", "1"\n'


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.ini", "[param]\nSCALE_SEARCH = 1\n", "a.ini:2: 'param.SCALE_SEARCH' must be written"),
        ("a.ini", "[param]\nscale_search =\u00a01\n", "not '<no-break space>1'"),
        ("a.yaml", "a:\u00a01\nb: 2\n", "a.yaml:1: a no-break space"),
    ],
)
def test_what_cannot_be_seen_is_named(name, text, cause):
    Path(name).write_text(text, encoding="utf-8")
    assert cause in run("check", "--model", "improved-body-parts", "--config", name, "--gpu", "t4", status=2).stderr


def test_upstream_body_parts_ini():
    source = SHARED / "configs/hellojialee-Improved-Body-Parts/config"
    if not source.exists():
        pytest.skip("the upstream configs are other people's files, and are not there")
    run(
        "--model",
        "improved-body-parts",
        *QUICK,
        "--config",
        source,
        "--gpu",
        "3090",
        "--scales",
        "0.5",
        "--output",
        "config",
    )
    assert Path("config").read_bytes() == source.read_bytes().replace(b"scale_search = 1 ", b"scale_search = 0.5, ")


def test_shell_scripts():
    plan, text = corrected("scnn.sh", "--model", "scnn", "--gpu", "980ti")
    assert f"-nGPU 1 \\\n  -batchSize {plan['batch_size']} \\\n" in text
    plan, text = corrected("ademxapp.sh", "--model", "ademxapp", "--gpu", "2x1080ti")
    assert f"--gpus 0,1 --split train --batch-images {plan['batch_size']} " in text
    assert "--gpus 0 --split val" in text
    plan, text = corrected(
        "objects_as_points.sh", "--model", "centernet-hourglass", "--gpu", "2x1080ti", "--input", "384x512"
    )
    assert (
        f"--batch_size {plan['batch_size']} --master_batch {plan['chunk_sizes'][0]} --lr 2.5e-4 --input_h 384 --input_w 512\n"
        in text
    )


def test_a_trainer_driven_by_flags_gets_them_printed():
    plan = result("--model", "ademxapp", "--gpu", "2x1080ti")
    assert plan["flags"] == f"--batch-images {plan['batch_size']} --gpus 0,1"


def test_mmsegmentation_gets_a_child_config():
    plan, text = corrected(
        "pspnet.py", "--model", "pspnet", "--gpu", "3090", "--batch", 4, "--input", "512x512", "--rescale"
    )
    child = executed(text)
    assert plan["model"]["parameters"] > 60e6  # The parent's depth of 101.
    assert (Path("out") / child["_base_"][0]).resolve() == SAMPLES / "pspnet.py"
    assert child["train_dataloader"] == {
        "batch_size": 4,
        "dataset": {"pipeline": [{"type": "RandomCrop", "crop_size": (512, 512)}]},
    }
    assert (child["optim_wrapper"]["optimizer"]["lr"], child["param_scheduler"][0]["end"]) == (0.02, 20000)
    plan, text = corrected("pspnet.py", "--model", "pspnet", "--gpu", "1060", "--image", "1024x2048")
    assert [step["scale_factor"] for step in executed(text)["tta_pipeline"][0]["transforms"][0]] == plan["scales"]


def test_any_other_file_through_bind():
    bound = (
        "--bind=batch_per_gpu=TRAIN.BATCH_SIZE_PER_GPU",
        "--bind=gpu_list=GPUS",
        "--bind=input_size_wh=TRAIN.IMAGE_SIZE",
    )
    plan, text = corrected("yacs.yaml", "--model", "fcn", "--gpu", "3090", "--input", "512x768", *bound)
    assert ast.literal_eval(re.search(r"GPUS: (.*)", text)[1]) == (0,)
    assert f"  - 768\n  - 512\n  BATCH_SIZE_PER_GPU: {plan['batch_size']}\n" in text


def test_plans_own_yaml_reads_back():
    plan = result(*CENTERNET, "--gpu", "3090", "--gpu", "t4", "--output", "plan.yaml")
    assert (
        result("check", *CENTERNET, "--gpu", "3090", "--gpu", "t4", "--config", "plan.yaml")["chunk_sizes"]
        == plan["chunk_sizes"]
    )


def test_a_computed_value_is_not_guessed_or_run():
    Path("pose.py").write_text((SAMPLES / "pose.py").read_text().replace('e": 16,', 'e": len(open("ran", "w").name),'))
    done = run(
        "--model",
        "hourglass",
        *QUICK,
        "--config",
        "pose.py",
        "--gpu",
        "t4",
        "--max-batch",
        7,
        "--output",
        "out.py",
        status=2,
    )
    assert re.search(r"pose.py:5: .* is computed .* Type 7 there", done.stderr)
    assert [path.name for path in Path().iterdir()] == ["pose.py"]


SAVED = {
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace("  ", "\t").encode(),
    "quoted": lambda text: re.sub(r'(size": )(\d+),', r'\1"\2",', text).encode(),
    "trailing-comma": lambda text: text.replace("\n  }", ",\n  }").encode(),
    "latin-1-comment": lambda text: text.replace("{\n", "{ // café\n", 1).encode("latin-1"),
    "no-last-newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("kind", SAVED)
def test_files_as_people_save_them(kind):
    common = ("--model", "centernet-52", *QUICK, "--gpu", "1080ti")
    run(*common, "--config", SAMPLES / "CenterNet-52.json", "--output", "clean.json")
    Path("saved.json").write_bytes(SAVED[kind](SAMPLE))
    run(*common, "--config", "saved.json", "--in-place")
    assert Path("saved.json").read_bytes() == SAVED[kind](Path("clean.json").read_text())


def test_a_key_in_the_wrong_case_is_named():
    Path("c.json").write_text(SAMPLE.replace("batch_size", "Batch_Size"))
    assert (
        "'system.Batch_Size' must be written 'system.batch_size'"
        in run(*CENTERNET, "--config", "c.json", "--gpu", "3090", status=2).stderr
    )


def test_the_single_gpu_configs_are_current():
    subprocess.run([shutil.which("bash"), ROOT / "scripts/regenerate-configs", Path.cwd()], check=True)
    made = sorted(Path().glob("centernet-*/*.json"))
    assert len(made) == 6
    assert [path.read_bytes() for path in made] == [(ROOT / "configs" / path).read_bytes() for path in made]
