"""Only the value that runs is edited, or nothing."""

import random
import sys
from pathlib import Path

import pytest
import yaml
from harness import SAMPLES, SMALL, case, codes, message, result, run, saved, unread
from readers import commands_run_by, executed, json_with_comments, objects_as_points_options, parsed

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # The same reader under its older name, which pytest brings.

QUICK = ("--cudnn", "none", "--no-advice")
S = ("--model", SMALL, "--gpu", "t4", *QUICK)
C = ("--model", "centernet-hourglass", *QUICK)


def corrected(path, *arguments):
    """Also holds that the corrected file passes the check as what was planned."""
    plan = result(*arguments, "--config", path, "--in-place")
    flags = [word for word in arguments if word != "--rescale"]
    if "--max-batch" not in flags:
        assert result("check", *flags, "--config", path)["chunk_sizes"] == plan["chunk_sizes"]
    return plan


def refused(path, *arguments):
    before = path.read_bytes()
    done = run(*arguments, "--config", path, "--in-place", status=2)
    assert path.read_bytes() == before
    return done.stderr


def test_no_key_is_guessed_from_its_start():
    script = case("input_is_a_path.sh")
    plan = corrected(script, *S, "--input", "224x224")
    options = parsed(commands_run_by(script)[0], batch_size=int, input=str)
    assert (options.batch_size, options.input) == (plan["batch_size"], "data/train")


def test_an_abbreviation_counts_only_where_argparse_would_take_it():
    script = saved("a.sh", "python main.py ctdet --arch hourglass --batch 9 --master 4 --gpu 0,1 --input 640 --test\n")
    plan = result(*C, "--gpu", "3090", "--config", script, "--in-place")
    size = plan["batch_size"]
    assert (
        script.read_text()
        == f"python main.py ctdet --arch hourglass --batch {size} --master {size} --gpu 0 --input 640 --test\n"
    )
    assert plan["input_size"] == [512, 512]


@pytest.mark.parametrize(("given", "wanted"), [("[3, 224, 224]", [3, 256, 320]), ("[224, 224, 1]", [256, 320, 1])])
def test_the_channels_stay(given, wanted):
    config = case("three_sizes.yaml")
    config.write_text(config.read_text().replace("[3, 224, 224]", given))
    assert result("check", *S, "--config", config)["input_size"] == [224, 224]
    corrected(config, *S, "--input", "256x320")
    assert yaml.safe_load(config.read_text())["input_size"] == wanted


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("two_batches.yaml", ["'batch_size' on line 1", "'train.batch_size' on line 3"]),
        ("argparse_and_local.py", ["'args.batch_size' on line 3", "'evaluate.batch_size' on line 7"]),
        ("train_then_test.sh", ["'train.py --bs' on line 2", "'test.py --batch_size' on line 3"]),
    ],
)
def test_several_batches_are_named_and_not_chosen_among(name, candidates):
    for error in (refused(case(name), *S), run("check", *S, "--config", name, status=2).stderr):
        assert [candidate for candidate in candidates if candidate not in error] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.sh", "python test.py --batch_size 1\n"),
        ("a.sh", 'N=8\nif [ -n "$BIG" ]; then N=64; fi\npython train.py --batch_size $N\n'),
        ("a.sh", "python train.py --batch_size 8 --opts TRAIN.BATCH_SIZE 64\n"),
        ("a.yaml", "val: {batch_size: 1}\n"),
        ("a.yaml", "batch_size: 8\nper_device_train_batch_size: 4\n"),
        ("a.yaml", "batch_size: &n 8\nworkers: *n\n"),
        ("a.py", "batch_size = 8\ntrain(model, batch_size=64)\n"),
        (
            "a.py",
            "cfg = dict(batch_size=8)\nprint(len(data) / cfg['batch_size'])\nsteps = 9 / cfg['batch_size']\ncfg['batch_size'] = 64\n",
        ),
        ("a.py", "p.add_argument('--batch-size', default=8)\np.set_defaults(batch_size=64)\n"),
        ("a.toml", "batch_size = 8\n[trainer]\nmicro_batch = 2\n"),
    ],
)
def test_a_match_that_may_not_be_the_one_that_runs_is_left_alone(name, text):
    assert f"{name}:" in refused(saved(name, text), *S)


def test_the_last_of_two_assignments_is_the_one_edited():
    config = case("updated_later.py")
    assert corrected(config, *S)["batch_size"] == executed(config)["cfg"]["batch_size"]


def test_a_candidate_that_is_named_is_the_only_one_edited():
    script = case("train_then_test.sh")
    assert "no command here has 'trian.py'" in refused(script, *S, "--bind", "batch=trian.py --bs")
    plan = corrected(script, *S, "--bind", "batch=train.py --bs")
    assert [words[-1] for words in commands_run_by(script)] == [str(plan["batch_size"]), "1"]


def test_a_batch_for_validation_is_no_rival_but_is_reported():
    config = saved("a.yaml", "train: {batch_size: 8}\nval: {batch_size: 512}\n")
    assert ["val.batch_size" in text for text in unread(result("check", *S, "--config", config, status=4))] == [True]
    plan = corrected(config, *S)
    assert yaml.safe_load(config.read_text()) == {
        "train": {"batch_size": plan["batch_size"]},
        "val": {"batch_size": 512},
    }
    assert plan["batch_size"] >= 512 and unread(plan) == []  # Validation is planned on a training batch.


@pytest.mark.parametrize(
    "launcher", ["torchrun --nproc_per_node=4", "python -m torch.distributed.launch --nproc_per_node 4"]
)
def test_each_process_gets_its_share(launcher):
    script = case("torchrun.sh")
    script.write_text(script.read_text().replace("torchrun --nproc_per_node=4", launcher))
    plan = corrected(script, "--model", SMALL, "--gpu", "2xt4", "--parallel", "ddp", *QUICK)
    options = parsed(commands_run_by(script)[0], nproc_per_node=int, batch_size=int)
    assert [options.batch_size] * options.nproc_per_node == plan["chunk_sizes"] == [plan["batch_size"] // 2] * 2


def test_slurm_starts_a_process_for_each_gpu_too():
    script = saved("a.sh", "srun --ntasks=4 python train.py --batch_size 8\n")
    plan = corrected(script, "--model", SMALL, "--gpu", "2xt4", *QUICK)
    assert script.read_text() == f"srun --ntasks=2 python train.py --batch_size {plan['batch_size'] // 2}\n"


def test_taking_a_batch_for_the_total_is_said():
    arguments = ("check", "--model", SMALL, "--config", saved("a.yaml", "batch_size: 8\n"), *QUICK, "--gpu")
    assert "'batch_size' is the total over 2 GPUs" in run(*arguments, "2xt4").stdout
    assert "is the total" not in run(*arguments, "t4").stdout


def test_a_yacs_setting_on_the_command_line():
    script = saved("a.sh", "python train.py --resume SOLVER.IMS_PER_BATCH 16 SOLVER.BASE_LR 0.02\n")
    bound = ("--bind", "batch=train.py SOLVER.IMS_PER_BATCH", "--bind", "learning_rate=SOLVER.BASE_LR")
    run(*S, "--config", script, *bound, "--batch", 4, "--rescale", "--in-place")
    assert commands_run_by(script)[0][2:] == ["--resume", "SOLVER.IMS_PER_BATCH", "4", "SOLVER.BASE_LR", "0.005"]
    assert result("check", *S, "--config", script)["batch_size"] == 4


@pytest.mark.parametrize(
    ("statement", "is_reported"),
    [
        ("cfg.update(load(path))", True),
        ("cfg.update(**more)", True),
        ("cfg.merge_from_file(path)", True),
        ("setattr(cfg, name, 64)", True),
        ("adjust(cfg)", True),
        ("print(cfg)", False),
        ("cfg.update(lr=1)", False),
        ("cfg.update({'lr': 1})", False),
        ("other.update(load(path))", False),
    ],
)
def test_a_later_change_that_cannot_be_seen_is_reported(statement, is_reported):
    report = result(
        "check", *S, "--config", saved("a.py", f"cfg = dict(batch_size=8)\n{statement}\n"), status=4 * is_reported
    )
    assert [text.split(": ")[0] for text in unread(report)] == ["a.py:2"] * is_reported


def test_a_launcher_that_starts_one_process_is_judged_on_one_gpu():
    script = saved("a.sh", "torchrun train.py --batch_size 8\n")
    two = ("--model", SMALL, "--gpu", "2xt4", *QUICK)
    assert result("check", *two, "--config", script)["chunk_sizes"] == [8]
    assert "Type 2 there yourself" in refused(script, *two)


def test_without_its_gpus_flag_the_trainer_takes_one():
    report = result("check", *C, "--gpu", "4x3090", "--config", case("no_gpus_flag.sh"), status=1)
    assert (report["chunk_sizes"], report["obstacle"]) == ([48], "memory")


def test_without_its_batch_flag_the_trainer_takes_its_default():
    script = saved("a.sh", "python main.py ctdet --arch hourglass\n")
    assert result("check", *C, "--gpu", "3090", "--config", script, status=1)["batch_size"] == 32
    size = corrected(script, *C, "--gpu", "3090", "--rescale")["batch_size"]
    options = objects_as_points_options(script)
    assert (options.batch_size, options.lr) == (size, pytest.approx(1.25e-4 * size / 32, rel=1e-5))


def test_flags_in_a_variable_are_read_and_edited():
    script = case("flags_in_variable.sh")
    assert corrected(script, *C, "--gpu", "3090")["input_size"] == [1024, 1024]
    corrected(script, *C, "--gpu", "3090", "--input", 768)
    assert objects_as_points_options(script).input_res == 768


def test_a_variable_that_testing_shares_is_left_to_it():
    script = saved("a.sh", "N=64\npython main.py ctdet --arch hourglass --batch_size $N\npython test.py ctdet --K $N\n")
    plan = corrected(script, *C, "--gpu", "3090")
    assert [words[-1] for words in commands_run_by(script)] == [str(plan["batch_size"]), "64"]


def test_flags_that_cannot_be_seen_are_reported():
    script = saved("a.sh", 'python main.py ctdet --arch hourglass --batch_size 2 --not_cuda_benchmark "$@"\n')
    report = result("check", *C, "--gpu", "3090", "--config", script, status=4)
    assert (["$@" in text for text in unread(report)], report["assumed"]["autotune"]) == ([True], False)


def test_only_a_command_that_runs_the_script_is_edited():
    script = case("copies_the_script.sh")
    script.write_text(script.read_text().replace("--batch_size", "ctdet --arch hourglass --batch_size"))
    assert "--bind 'batch=train_wrapper.py --batch_size'" in refused(script, *C, "--gpu", "3090")
    plan = corrected(script, *C, "--gpu", "2x3090", "--bind", "batch=train_wrapper.py --batch_size")
    assert "\ncp main.py backup/\n" in script.read_text()
    options = parsed(commands_run_by(script)[0], batch_size=int, gpus=str)
    assert (options.batch_size, options.gpus) == (plan["batch_size"], "0,1")


def test_two_commands_that_train_are_not_taken_for_one():
    script = saved(
        "a.sh",
        "python main.py ctdet --arch hourglass --batch_size 4\npython main.py ctdet --exp_id b --input_res 1024\n",
    )
    assert "a.sh:2: this command trains, and so does the one on line 1" in refused(script, *C, "--gpu", "3090")


def test_toml_stays_valid():
    config = case("long_array.toml")
    size = corrected(config, *S)["batch_size"]
    assert tomllib.loads(config.read_text()) == {"train": {"batch_size": size, "chunk_sizes": [size]}}


def test_toml_with_its_own_kinds_of_value():
    text = (
        'when = 2024-05-27T07:32:00Z\npath = \'C:\\data\\\'\nnote = """\nbatch_size = 1\n"""\nbig = 1_000\n'
        '[[stage]]\nname = "a"\n[train]\ndata."batch_size" = 8  # Why.\nsize = {input_size = [64, 64], x = inf}\n'
    )
    config = saved("a.toml", text)
    size = corrected(config, *S, "--input", "96x128")["batch_size"]
    expected = tomllib.loads(text)
    expected["train"]["data"]["batch_size"], expected["train"]["size"]["input_size"] = size, [96, 128]
    assert tomllib.loads(config.read_text()) == expected


def test_a_no_break_space_in_toml_is_named():
    assert "a.toml:1: a no-break space" in refused(saved("a.toml", "batch_size =\u00a08\n"), *S)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ini", "[train]\nbatch_size = 2\ninput_size = {}\n"),
        ("a.yaml", "batch_size: 2\ninput_size: {}\n"),
        ("a.json", '{{"batch_size": 2, "input_size": "{}"}}'),
        ("a.sh", "python train.py --batch_size 2 --input_size {}\n"),
    ],
)
def test_a_size_with_a_character_from_a_web_page_is_named_and_not_passed_over(name, text):
    for size in ("\u00a02048", "2048\u00a0", "2048,\u00a02048", "2048\u00d71024"):
        done = run("check", "--config", saved(name, text.format(size)), *S, status=2)
        assert "input_size' must hold numbers" in done.stderr
        assert ("<no-break space>" in done.stderr) == ("\u00a0" in size)


def test_gpus_have_one_numbering():
    script = case("gpu_left_out.sh")
    plan = result(
        "--model", "ademxapp", "--gpu", "1080ti:500MiB", "--gpu", "2x1080ti", "--config", script, "--in-place"
    )
    assert parsed(commands_run_by(script)[0], gpus=str).gpus == "1,2"
    assert plan["cuda_visible_devices"] is None
    assert "CUDA_VISIBLE_DEVICES" not in message(plan, "gpu-left-out")


def test_rescale_says_what_it_did():
    config = case("nothing_to_rescale.yaml")
    plan = corrected(config, *S, "--rescale")
    assert yaml.safe_load(config.read_text()) == {"batch_size": plan["batch_size"], "lr": 0.1, "max_iter": 1000}
    assert "--rescale --bind learning_rate=lr" in message(plan, "batch-changed")
    assert "--bind learning_rate=KEY" in message(plan, "unused-flag")


def test_accumulation_that_keeps_the_images_of_a_step_keeps_the_rate():
    config = saved("a.yaml", "batch_size: 32\nlr: 0.5\npasses: 1\n")
    bound = ("--bind=learning_rate=lr", "--bind=accumulate=passes")
    run(*S, "--config", config, *bound, "--batch", 8, "--accumulate", 4, "--rescale", "--in-place")
    assert yaml.safe_load(config.read_text()) == {"batch_size": 8, "lr": 0.5, "passes": 4}
    assert result("check", *S, "--config", config, *bound)["assumed"]["accumulate"] == 4


def test_a_float_stays_a_float():
    config = saved("a.yaml", "batch_size: 8\nlr: 0.5\nsteps: 100\n")
    run(
        *S,
        "--config",
        config,
        "--batch",
        16,
        "--rescale",
        "--bind=learning_rate=lr",
        "--bind=schedule=steps",
        "--in-place",
    )
    assert [repr(value) for value in yaml.safe_load(config.read_text()).values()] == ["16", "1.0", "50"]


def test_a_list_at_the_end_of_a_line_grows_before_flags_are_added():
    script = case("list_at_line_end.sh")
    plan = corrected(script, *C, "--gpu", "4x3090")
    options = objects_as_points_options(script)
    assert (options.gpus, options.batch_size, options.master_batch_size) == (
        "0,1,2,3",
        plan["batch_size"],
        plan["chunk_sizes"][0],
    )


def test_a_key_that_overrides_a_merged_one_is_the_one_edited():
    config = case("merge_key.yaml")
    size = corrected(config, *S, "--bind", "batch=train.batch_size", "--ignore=defaults")["batch_size"]
    assert yaml.safe_load(config.read_text()) == {
        "defaults": {"batch_size": 8, "lr": 0.1},
        "train": {"batch_size": size, "lr": 0.1},
    }


def test_json_after_a_comment():
    config = case("leading_comment.jsonc")
    assert corrected(config, *S)["batch_size"] == json_with_comments(config)["batch_size"]


def test_a_constructors_keyword():
    config = case("easydict.py")
    assert corrected(config, *S)["batch_size"] == executed(config, EasyDict=dict)["cfg"]["batch_size"]


def test_an_argparse_default(monkeypatch):
    config = case("argparse_and_local.py")
    config.write_text(config.read_text().split("def evaluate")[0])
    size = corrected(config, *S)["batch_size"]
    monkeypatch.setattr(sys, "argv", ["train.py"])
    assert executed(config, DataLoader=lambda _, batch_size: batch_size, ds=None)["loader"] == size


def test_a_flag_that_overrides_a_bound_key_is_written_too():
    config = saved("pose.py", (SAMPLES / "pose.py").read_text())
    plan = corrected(config, "--model", "hourglass", "--gpu", "3090", "--set", "stacks=2", *QUICK)
    written = executed(config)["__config__"]
    assert (written["inference"]["nstack"], written["train"]["batchsize"]) == (2, plan["batch_size"])


def test_a_switch_is_added_and_removed():
    script = saved("a.sh", "python main.py ctdet --arch hourglass --batch_size 4\n")
    for autotune in ("off", "on"):
        corrected(script, *C, "--gpu", "3090", "--autotune", autotune)
        assert objects_as_points_options(script).not_cuda_benchmark == (autotune == "off")


def test_an_override_that_cannot_be_written_stops_the_writing():
    script = saved("a.sh", "python main.py ctdet --arch res_18 --batch_size 4\n")
    assert "'--arch' says otherwise" in refused(
        script, "--model", "centernet-res", "--set", "depth=50", "--gpu", "t4", *QUICK
    )


@pytest.mark.parametrize("seed", range(12))
def test_keys_added_to_a_yacs_child_leave_the_rest_of_it_alone(seed):
    dice = random.Random(seed)
    saved("base.yaml", "SOLVER:\n  IMS_PER_BATCH: 16\n  BASE_LR: 0.02\n  STEPS: (600, 800)\n")
    sections = {"MODEL": {"MASK_ON": True}, "SOLVER": {"GAMMA": 0.1, "AMP": {"X": 1}}, "VERSION": 2}
    own = {"_BASE_": "base.yaml", **dict(dice.sample(sorted(sections.items()), dice.randint(0, 3)))}
    text = yaml.safe_dump(own, indent=dice.choice([2, 4]), sort_keys=False)
    config = Path("child.yaml")
    config.write_bytes(text.rstrip("\n" * dice.randint(0, 1)).replace("\n", dice.choice(["\n", "\r\n"])).encode())
    run(
        *S,
        "--config",
        config,
        "--batch",
        8,
        "--rescale",
        "--precision",
        "amp-fp16",
        "--in-place",
        "--ignore=GeneralizedRCNN",
    )
    solver = own.setdefault("SOLVER", {})
    solver.update(IMS_PER_BATCH=8, BASE_LR=0.01, STEPS="(1200, 1600)", AMP={**solver.get("AMP", {}), "ENABLED": True})
    assert yaml.safe_load(config.read_text()) == own


def test_a_yacs_child_follows_its_base():
    config = case("detectron_child.yaml")
    bound = (*S, "--bind", "batch=SOLVER.IMS_PER_BATCH", "--config")
    assert result("check", *bound, config)["batch_size"] == 16
    plan = result(*bound, config, "--output", "out/mine.yaml")
    expected = {"_BASE_": "../detectron_child.yaml", "SOLVER": {"IMS_PER_BATCH": plan["batch_size"]}}
    assert yaml.safe_load(Path("out/mine.yaml").read_text()) == expected
    assert "unread-setting" not in codes(plan)
