"""Each reader against its format's own: bash, Python, PyYAML, tomllib and Hydra."""

import configparser
import random
from pathlib import Path

import pytest
import random_scripts
import yaml
from against_interpreters import is_unknown, read_by_plan, sweep
from against_tomllib import differences
from harness import saved
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf


@pytest.mark.parametrize(("kind", "count"), [("shell", 400), ("python", 1500), ("merged", 1500)])
def test_the_value_that_runs_is_named_or_none_and_an_edit_runs(kind, count):
    counts, faults = sweep(kind, range(count))
    assert list(faults.values())[:3] == []
    assert counts["edited"] > count / 2 and counts["unknown"] > count / 10


@pytest.mark.parametrize(
    "text",
    [
        "A=34\nreadonly B=1\n{ B=2; A=35; }\npython train.py --batch_size $A\n",
        'A=34\nif [ -e flag ]; then declare -n ref=A; ref=35; fi\nrun() { "$@"; }\nrun python train.py --batch_size $A\n',
        'C="python train.py --batch_size 34"\n[ -e flag ] && source other.sh\n$C\n',
        'C="python train.py --batch_size 34"\n[ -e flag ] && source other.sh\neval $C\n',
        'C="python train.py --batch_size 34"\n[ -e flag ] && source other.sh\nbash -c "$C"\n',
    ],
)
def test_a_way_through_a_script_that_cannot_be_followed_is_not_left_out(text):
    (fields,) = read_by_plan([saved("a.sh", text)], "999")
    assert is_unknown(fields)


REFUSED = (
    "C=$((HALF * 2))", "C=$(($EMPTY * 2))", "C=$((1 / EMPTY))", "C=$((08))", "C=${model.lr}", "C=${}", "C=${!EMPTY}",
    "C=${LIST[HALF]}", "C=${HALF:HALF}", "C=${HALF:1:-9}", "C=${HALF:}", "C=${#HALF%5}", "C=${1:=3}", "LIST[HALF]=1",
    "LIST=([HALF]=1)", "declare -i C; C=0.5", "declare -i C=0.5", "shopt -s failglob; echo no*such", "shift 1 2",
    ": >$((HALF))", "C=$((HALF)) true", "for C in $((HALF)); do :; done", "case $((HALF)) in *) ;; esac",
    "C=$((8 / $(echo 0)))", "C=$(echo 1); C=$((8 % (C - 1)))", "C=$((8 / NEVER_SET))", "C=${HALF:1:0-9}", "LIST[0-9]=1",
)  # fmt: skip
ACCEPTED = (
    "C=$((RANDOM % 100 + 1))", "C=$(($(nproc) / 2))", "((C = HALF))", "let C=HALF", "C=$(echo $((HALF)))", "(C=$((HALF)))",
    "C=${HALF%.*}", "C=${HALF:0:1}", "C=${@:2}", "C=${LIST[@]:1}", "C=${LIST[$RANDOM % 2]}", "C=${!LIST[@]}",
    "C=${BASH_SOURCE[0]}", "LIST[1]=1", "declare -i C=4", "C=$(($(nproc) * 8 / 2 + 4 / A))",
)  # fmt: skip


@pytest.mark.parametrize("form", ["{}; A=2", "if true; then\n{}\nA=2\nfi", "f() {{\n{}\nA=2\n}}\nf"])
def test_what_bash_skips_after_an_error_is_not_taken_to_run(form):
    random_scripts.prepare(Path())
    for command in REFUSED + ACCEPTED:
        text = f"A=1 EMPTY= HALF=0.5 LIST=(1 2)\n{form.format(command)}\npython train.py --batch_size $A\n"
        script = Path(saved("a.sh", text)).resolve()
        (fields,) = read_by_plan([script], "999")
        is_accepted = command in ACCEPTED
        assert random_scripts.outcome(script)[0] == ["2" if is_accepted else "1"], command
        assert fields[:2] == ["2", "0"] if is_accepted else is_unknown(fields), command


def test_the_line_after_an_error_runs():
    script = saved("a.sh", "A=1\nC=$((0.5)); # Refused.\nA=2\npython train.py --batch_size $A --name $((0.5))\n")
    assert read_by_plan([script], "999") == [["2", "0", "edited"]]


@pytest.mark.parametrize(
    "later", ["source other.sh", 'eval "B=\\$C"', "declare -n B=C", "n=C; B=${!n}", "n=C; B=$((n))"]
)
def test_a_variable_that_unseen_code_may_read_keeps_its_value(later):
    script = saved("a.sh", f"C=40\npython train.py --batch_size $C\n{later}\n")
    assert read_by_plan([script], "999") == [["40", "0", "edited"]]
    assert Path("a.sh.edited").read_text() == f"C=40\npython train.py --batch_size 999\n{later}\n"


@pytest.mark.parametrize(
    ("lines", "is_known"),
    [
        ("alias = cfg.copy()\nalias['train']['batch_size'] = 36\nchange(cfg)\n", False),
        ("one = other = cfg['train']\none['batch_size'] = 36\nchange(other)\n", False),
        ("def later():\n    cfg['train']['batch_size'] = 36\n", False),
        ("change(cfg)\nalias = cfg.copy()\nalias['train']['batch_size'] = 36\n", True),
        ("own = helpers.Node()\nown.batch_size = 36\nown.model = helpers.Node()\n", True),
    ],
)
def test_a_value_that_is_put_into_an_object_from_elsewhere(lines, is_known):
    (fields,) = read_by_plan([saved("a.py", "import helpers\ncfg = {'train': helpers.settings}\n" + lines)], "999")
    assert (fields[:2] == ["36", "0"]) == is_known


def test_a_class_may_call_its_own_functions_and_extend_its_other_attributes():
    text = """class Options(Base):
    def __init__(self):
        self.batch_size = 36
        self.parts = ["nose"]
        self.parts += ["neck"]
        self.left = Options.first(self.parts)

    @staticmethod
    def first(parts):
        return parts[0]


kinds = {"usual": Options}
options = kinds[name]()
"""
    assert read_by_plan([saved("a.py", text)], "999")[0][:2] == ["36", "0"]
    changing = text + "\n    @classmethod\n    def tune(cls):\n        change(cls)\n\n\nOptions.tune()\n"
    assert read_by_plan([saved("a.py", changing)], "999")[0][:2] != ["36", "0"]


def test_a_number_is_never_joined_to_the_name_before_it():
    script = saved("a.sh", "B=\nC=5\npython train.py --batch_size $B$C\npython other.py $C\n")
    assert read_by_plan([script], "999")[0][:2] == ["5", "0"] and not Path("a.sh.edited").exists()


def entries_of(path):
    """Each key's number, or else its text."""
    (line,) = read_by_plan([path], "--entries")
    assert not line[0].startswith("error"), line[0]
    rows = [entry.split(",") for entry in line[:-1]]
    return {
        bytes.fromhex(row[0]).decode(): float(row[5]) if row[5] else bytes.fromhex(row[6]).decode()
        for row in rows
        if row[1] != "3"
    }


def test_yaml_scalars_mean_what_they_do_to_pyyaml():
    scalars = "010 0x1F 0b101 1_000 +12 1:30 1:00:00 0 00 0.5 1.0e+3 yes No ON off True yEs y 12:61 0o17x".split()
    text = "".join(
        f"plain{i}: {scalar}\nshared{i}: &a{i} {scalar}\nalias{i}: *a{i}\n" for i, scalar in enumerate(scalars)
    )
    read = entries_of(saved("a.yaml", text + "quoted: '010'\n"))
    assert read.pop("quoted") == 10  # As int() takes it.
    for key, value in yaml.safe_load(text).items():
        assert (read[key].lower() if isinstance(value, bool) else read[key]) == (
            str(value).lower() if isinstance(value, bool) else value
        ), key


TOML = (
    "a = 0b1000\nb = 0o17\nc = 0xdead_BEEF\nd = +1_0\ne = -0.0\nf = 6.626e-34\ng = nan\n",
    'a = """two quotes at the end"""""\nb = \'\'\'it\'s\'\'\'\'\nc = """\\\n  """\nd = "\\u00e9\\t"\n',
    'a = """\\\n  §é"""\n',
    '"é ü" = { "日本" = [1, 2], b.c = 3 }  # ü\n\'\' = 4\n3.14 = 5\n',
    "[[a]]\nb = 1\n[a.c]\nd = 2\n[[a.e]]\nf = 3\n[[a]]\n[[a.e]]\nf = 4\n[ x . 'y' ]\nz = [[1, 2], [{ n = 1 }], ]\n",
    "when = 1979-05-27 07:32:00Z\r\nday = 1979-05-27\r\nat = 07:32:00.5\r\nlist = [  # Why.\r\n  1,\r\n]",
)


def test_toml_has_the_keys_values_and_places_that_tomllib_finds():
    paths = [Path(f"{number}.toml") for number in range(len(TOML))]
    for path, text in zip(paths, TOML, strict=True):
        path.write_bytes(text.encode())
    assert differences(paths) == ({}, len(TOML))


def test_an_ini_key_ends_where_it_does_for_configparser():
    text = "[train]\nbatch_size\u00a0= 48\n"
    parser = configparser.ConfigParser()
    parser.read_string(text)
    assert entries_of(saved("a.ini", text)) == {"train.batch_size": parser.getint("train", "batch_size")}


def leaves(value, prefix=""):
    for name, item in value.items():
        yield from leaves(item, f"{prefix}{name}.") if isinstance(item, dict) else [(f"{prefix}{name}", item)]


def hydra_project(dice):
    """Saves its configs, and gives the overrides of its command."""

    def values():
        return "".join(f"{key}: {dice.randint(1, 999)}\n" for key in dice.sample(["n", "m", "k"], 2))

    def listing(lines):
        if dice.random() < 0.7:
            lines.insert(dice.randint(0, len(lines)), "_self_")
        return "defaults:\n" + "".join(
            f"  - {line}\n" for line in sorted(lines, key=lambda line: line.startswith("override"))
        )

    for group in ("data", "net"):
        saved(f"conf/{group}/a.yaml", values())
        saved(f"conf/{group}/b.yaml", listing(["a"]) + values())
        saved(f"conf/{group}/c.yaml", dice.choice(["# @package _global_\n", "# @package moved.here\n", ""]) + values())
    saved("conf/net/d.yaml", listing([f"head: {dice.choice('ab')}", "/data@feed: a"]) + values() + "same: ${top}\n")
    for option in "ab":
        saved(f"conf/net/head/{option}.yaml", values())
    saved("conf/extra.yaml", f"data: {{n: {dice.randint(1, 999)}}}\n")
    saved(
        "conf/trial/x.yaml",
        "# @package _global_\n" + listing(["override /data: " + dice.choice("abc")]) + "data: {m: 7}\n",
    )
    lines = [
        f"data: {dice.choice('abc')}",
        f"net: {dice.choice('abcd')}",
        *dice.sample(["extra", "optional local: none", "data@second: b"], 2),
    ]
    has_trial = dice.random() < 0.5
    saved(
        "conf/main.yaml",
        listing(lines + ["trial: null"] * has_trial) + f"top: 3\ndata: {{k: {dice.randint(1, 999)}}}\n",
    )
    choices = [
        f"data={dice.choice('abc')}",
        f"net={dice.choice('abcd')}",
        "top=4",
        "++data.n=11",
        "+fresh.key=12",
        "trial=x" if has_trial else "+trial=x",
    ]
    return dice.sample(choices, dice.randint(0, 3))


@pytest.mark.filterwarnings("ignore:.*_self_")
def test_configs_are_composed_as_hydra_composes_them():
    saved("train.py", '@hydra.main(version_base="1.3", config_path="conf", config_name="main")\ndef main(cfg): ...\n')
    for seed in range(40):
        overrides = hydra_project(random.Random(seed))
        with initialize_config_dir(str(Path("conf").resolve()), version_base="1.3"):
            expected = dict(leaves(OmegaConf.to_container(compose("main", overrides), resolve=True)))
        read = entries_of(saved("run.sh", f"python train.py {' '.join(overrides)}\n"))
        assert {key: value for key, value in read.items() if key not in ("data", "net", "trial")} == expected, seed
