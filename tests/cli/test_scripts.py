"""A script or a Python config is judged by the value that runs, or gets no verdict."""

import pytest
from harness import SMALL, case, codes, doubts, message, result, run, saved
from readers import commands_run_by, executed, objects_as_points_options, parsed

QUICK = ("--cudnn", "none", "--no-advice")
S = ("--model", SMALL, "--gpu", "t4", *QUICK)


def checked(config, *flags, status=0, **environment):
    return result("check", *(flags or S), "--config", config, status=status, **environment)


def test_a_flag_after_a_redirection():
    script, card = case("redirect.sh"), ("--gpu", "t4", *QUICK)
    assert checked(script, *card, status=1)["batch_size"] == 128
    batch = result(*card, "--config", script, "--in-place")["batch_size"]
    assert objects_as_points_options(script).batch_size == batch and script.read_text().count("--batch_size") == 1


def test_a_loops_variable_is_judged_at_its_largest_and_never_edited():
    script = case("loop_variable.sh")
    before = script.read_text()
    report = checked(script, "--gpu", "h100", "--framework", "pytorch-2.10", *QUICK, status=4)
    assert report["batch_size"] == 128
    assert message(report, "unknown-value").startswith("loop_variable.sh:3: ") and "64 or 128" in doubts(report)[0]
    assert checked(script, "--gpu", "t4", *QUICK, status=1)["batch_size"] == 128
    run("--gpu", "t4", *QUICK, "--config", script, "--in-place", status=2)
    assert script.read_text() == before


def test_a_chained_assignment_replaces_the_one_before():
    config = case("rebound.py")
    assert checked(config)["batch_size"] == 128
    assert result(*S, "--config", config, "--in-place")["batch_size"] == executed(config)["batch_size"]


@pytest.mark.parametrize(
    "words",
    [
        "train.py -b1024",
        "train.py '-b' \"1024\"",
        "train.py -b 8 -b=1024",
        "train.py -b ${N:-1024}",
        "train.py -b $((N = 4, 9)) -b $((256 * 4))",
        "train.py --data <path/to/data> -b 1024",
    ],
)
def test_the_ordinary_spellings_of_a_flag(words):
    script, flags = saved("a.sh", f"python {words}\n"), (*S, "--bind=batch=-b")
    assert checked(script, *flags, status=1)["batch_size"] == 1024
    batch = result(*flags, "--config", script, "--in-place")["batch_size"]
    script.write_text(script.read_text().replace("<path/to/data>", "data"))
    assert (
        parsed(
            [
                word.replace("-b", "--b=").replace("==", "=") if word != "-b" else "--b"
                for word in commands_run_by(script)[0]
            ],
            b=int,
        ).b
        == batch
    )


def test_a_default_is_taken_unless_the_environment_has_the_variable():
    script = saved("a.sh", "python train.py --batch_size ${IMAGES:-8}\n")
    assert "IMAGES" in message(checked(script), "default-taken")
    assert "unknown-value" in codes(checked(script, status=4, IMAGES="4096"))
    batch = result(*S, "--config", script, "--in-place")["batch_size"]
    assert script.read_text() == f"python train.py --batch_size ${{IMAGES:-{batch}}}\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(
            ("a.sh", f"N=8\n{line}\npython train.py --batch_size $N\n")
            for line in (
                "read N",
                "source more.sh",
                'eval "$MORE"',
                "N=$(cat n)",
                "((N <<= 2))",
                "while more; do N=9; done",
            )
        ),
        *(
            ("a.py", f"batch_size = 8\n{line}\n")
            for line in (
                "batch_size *= 2",
                "for batch_size in sizes: pass",
                "from more import batch_size",
                "if big: batch_size = 9",
            )
        ),
    ],
)
def test_what_cannot_be_followed_is_a_doubt_at_its_line_which_only_a_value_settles(name, text):
    config = saved(name, text)
    report = checked(config, status=4)
    assert doubts(report) == [message(report, "unknown-value")] and doubts(report)[0].startswith(f"{name}:2: ")
    assert checked(config, *S, "--batch", 16)["batch_size"] == 16
    if "while" not in text:
        checked(config, *S, "--ignore", "batch_size", status=4)
    run(*S, "--config", config, "--in-place", status=2)
    assert config.read_text() == text


def test_an_unknown_size_is_a_doubt_that_stops_the_writing():
    script = saved("a.sh", "python train.py --batch_size 8 --input_size $SIDE\n")
    assert "--input" in message(result(*S, "--config", script, "--in-place", status=4), "unknown-value")
    assert "8" in script.read_text() and checked(script, *S, "--input", 64)["input_size"] == [64, 64]


@pytest.mark.parametrize(
    "line",
    [
        "source venv/bin/activate",
        'eval "$(conda shell.bash hook)"',
        "if [ -e last.pt ]; then RESUME='--resume last.pt'; else RESUME=; fi",
        "(N=9); echo $N | read N",
        "LOG=logs/$(date +%F)-$N",
    ],
)
def test_what_leaves_the_batch_alone_raises_no_doubt(line):
    assert checked(saved("a.sh", f"N=8 RESUME=\n{line}\npython train.py --batch_size $N $RESUME\n"))["batch_size"] == 8


def test_a_command_that_cannot_be_read_is_not_passed_over():
    script = saved("a.sh", "python train.py --batch_size 8\neval 'python train.py --batch_size 4096 >log'\n")
    assert doubts(checked(script, status=4))[0].startswith("a.sh:2: ")


def test_a_variable_that_nothing_reads_is_not_the_batch():
    assert (
        "cannot find the batch"
        in run("check", *S, "--config", saved("a.sh", "batch_size=8\npython train.py\n"), status=2).stderr
    )
    assert checked(saved("settings.sh", "batch_size=8\n"))["batch_size"] == 8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("if true; then\n  python train.py\n", "a.sh:1: what starts here has no 'fi'"),
        ("python train.py\ndone\n", "a.sh:2: the shell would not expect 'done' here"),
        ("A=1\n" + 'A="$A$A"\n' * 60, "past the limit"),
        ("f() { f; f; f; f; f; f; f; f; }; f\n", "past the limit"),
        ("(" * 5000, "past the limit"),
    ],
    ids=range(5),
)
def test_a_script_that_is_broken_or_endless_is_refused(text, cause):
    assert cause in run("check", *S, "--config", saved("a.sh", text), status=2).stderr


def test_yaml_is_read_as_pyyaml_reads_it():
    assert checked(saved("a.yaml", "batch_size: 010\n"))["batch_size"] == 8
    assert "as text" in run("check", *S, "--config", saved("a.yaml", "batch_size: 1e2\n"), status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "model", "sign"),
    [
        ("tracker.sh", "", "centernet-dla-34", "argument 1 is 'mot'"),
        ("a.sh", "python main.py --batch_size 6\n", "centernet-dla-34", "no argument 1"),
        ("a.sh", "python main.py ctdet --batch_size 6 --reid_dim 128\n", "centernet-dla-34", "--reid_dim"),
        ("grouping_pose.py", "", "hourglass", "train.loss"),
        (
            "a.py",
            "c = {'inference': {'nstack': 4, 'oup_dim': 68, 'num_parts': 17}, 'train': {'batchsize': 2}}",
            "hourglass",
            "num_parts",
        ),
    ],
)
def test_a_look_alike_is_another_network(name, text, model, sign):
    config = saved(name, text) if text else case(name)
    assert sign in message(checked(config, "--model", model, "--gpu", "t4", *QUICK, status=2), "other-network")
    run("check", "--config", config, "--gpu", "t4", *QUICK, status=2)


def test_binding_a_look_alikes_batch_does_not_make_it_the_network():
    flags = ("--model", "centernet-dla-34", "--bind", "batch=train.py --batch_size", "--gpu", "t4", *QUICK)
    assert "other-network" in codes(checked(case("tracker.sh"), *flags, status=2))


def test_a_model_that_takes_no_images_has_no_image_size():
    model = saved(
        "table.yaml", "format: 1\ninputs:\n  rows: tensor([batch, 300])\nnetwork:\n  - return linear(rows, 10)\n"
    )
    config, flags = saved("a.yaml", "batch_size: 8\ninput_size: 300\n"), ("--model", model, "--gpu", "t4", *QUICK)
    assert "width of a layer" in doubts(checked(config, *flags, status=4))[0]
    run(*flags, "--config", config, "--ignore=input_size", "--input", 64, "--max-batch", 16, "--in-place")
    assert config.read_text() == "batch_size: 16\ninput_size: 300\n"


def test_a_letter_that_another_program_takes_is_no_setting():
    assert checked(saved("a.sh", "uname -a\npython train.py --batch-size 8\n"))["batch_size"] == 8
    assert "'-a'" in doubts(checked(saved("a.sh", "python train.py -a vgg16 --batch-size 8\n"), status=4))[0]


def test_the_batch_for_sampling_is_no_rival_but_may_be_a_doubt():
    line = "python train.py --train_batch_size=4 --sample_batch_size={}\n"
    assert checked(saved("a.sh", line.format(4)))["batch_size"] == 4
    assert "--sample_batch_size" in doubts(checked(saved("a.sh", line.format(64)), status=4))[0]
