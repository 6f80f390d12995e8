"""Seeded shell scripts, and what the real bash makes of them. Some keep to the forms that plan has to understand."""

import argparse
import random
import subprocess

# {v} and {w} are variables, {n} and {m} numbers, and {s} and {t} statements.
ORDINARY = (
    "{v}={n}", '{v}="{n}"', "{v}='{n}'", "export {v}={n}", "{v}={n} {w}={m}", "{v}=${w}", '{v}="${{{w}}}"', "{v}=${{{v}:-{n}}}",
    "{v}=${{UNSET:-{n}}}", "{v}=${{1:-{n}}}", "{v}=$(({w} * 2))", "{v}=$((${w} + {n}))", "{v}={n}; {v}={m}", "declare {v}={n}",
    "echo ${v}", "# {v}={n}", "echo '{v}={n}' >/dev/null", "({v}={n})", "{v}={n} true", "{v}={n} | cat", "unset {v}; : ${{{v}:={n}}}",
    "python other.py --count ${v}", "cat >/dev/null <<END\n{v}={n}\npython train.py --batch_size {m}\nEND\n:", "mkdir -p out",
    "{{ {v}={n}; }}", "let {v}={n}", "(({v} = {w} + 1))", "if true; then {v}={n}; fi", "false && {v}={n}", "{v}={n} # {w}={m}",
)  # fmt: skip
UNUSUAL = (
    "read {v} <<<{n}", "read -r {v} {w} <numbers", "{v}=$(echo {n})", "{v}=`echo {n}`", "eval {v}={n}", 'eval "{v}=\\${w}"',
    "source sets.sh", ". ./sets.sh", "printf -v {v} %d {n}", "mapfile -t {v} <<<{n}", "{v}+={n}", "{v}=({n} {m})", "{v}+=({n})",
    "{v}[0]={n}", "{v}=${{{w}[1]}}", "{v}=${{{w}%1}}", "{v}=${{#{w}}}", "{v}=${{{w}/1/2}}", "{v}=${{{w}:0:1}}", "(({v}++))", "(({v} *= 2))",
    ": $(({v} += 1))", ": $[{v}={n}]", "let '{v} <<= 1'", "declare -i {v}; {v}={n}+1", "declare -n ref={v}; ref={n}", "unset {v}",
    "unset ref; name={w}; {v}=${{!name}}", "name={v}; declare $name={n}", "name={v}; export \"$name={n}\"", "readonly {v}", "{v}=",
    "export $(echo {v}={n})", "getopts b: option -b {n}; {v}=$OPTARG", "set -- {n} {m}; shift; {v}=$1", "{v}=$((010 + {n}))",
    "{v}=${{{w}:+{n}}}", "{v}=${{{w}-{n}}}", "export {v}={n} {w}=${v}", "{v}={n} {w}=${v}", "{v}={n} eval '{w}=${v}'", "{v}={n}{m}",
    "{v}=\\{n}", "{v}=$'{n}'", "{v}=${w}${w}", "IFS=1", "command export {v}={n}", "builtin let {v}={n}", "shopt -s lastpipe",
    "echo {n} | read {v}", "trap '{v}={n}' DEBUG", "{v}={n} & wait", "exit", "return", "break", "continue", "break 2", "shift", "local {v}={n}",
    "for {v} in {n} {m}; do {s}; done", "for {v} in {n}; do :; done", "for {v} in {{1..2}}; do {s}; done", "for i in 1 2; do {s}; {t}; done",
    "for i in $(seq 3); do {s}; {t}; done", "for ((i = 0, {v} = {n}; i < 2; i++)); do {s}; done", "while read {v}; do {s}; done <numbers",
    "k=0; while [ $k -lt 3 ]; do k=$((k + 1)); {v}=${w}; {w}={n}; done", "until true; do {s}; done", "select {v} in {n}; do break; done <<<1",
    "if [ -e flag ]; then {s}; fi", "if [ -e flag ]; then {s}; else {t}; fi", 'if [ "${v}" -gt {n} ]; then {s}; elif [[ -z ${w} ]]; then {t}; fi',
    '[ "${v}" = "${w}" ] && {s}', "[ -e flag ] || {s}", "! [ -e flag ] && {s} || {t}", "[[ ${v} == 1* ]] && {s}", "(({v} > {n})) && {s}",
    "case ${v} in 1*) {s};; *) {t};; esac", "case $(ls flag) in flag) {s};& x) {t};; esac", "({s}; {t})", "{{ {s}; {t}; }} >/dev/null",
    "f{n}() {{ {s}; {t}; }}; f{n}", "function f{n} {{ local {v}={m}; {s}; }}; f{n}", "f{n}() {{ {v}=$1; }}; f{n} {m}", "f{n}() {{ {s}; }}",
    "f{n}() {{ {s}; }}; {v}={m} f{n}", "f{n}() {{ declare -g {v}={m}; }}; f{n}", "x=$({s})", "{s} &\nwait", "OPTS=\"--batch_size {n}\"",
    "OPTS+=\" --batch_size=${v}\"", "OPTS=(--batch_size {n})", "OPTS=$(echo --batch_size {n})", "OPTS='--lr 1'", "OPTS=",
    "x=$(({n} * 0.5)); {v}={m}", "x=0.5; {{ x=$((x * 2))\n{s}; }}", "x=$(({n} / ({v} - {w}))) {v}={m}", "x=; f{n}() {{ x=$(($x * 2)); {s}; }}; f{n}; {t}",
    "echo ${{model.lr}}; {s}", "x=${{{v}:0.5}} || {s}", "declare -i whole; whole=0.5; {s}", "x[0.5]=1; {s}", "export {w}={n} x=$((08))",
)  # fmt: skip
ORDINARY_FLAGS = (
    "--batch_size {x}", "--batch_size={x}", '"--batch_size" {x}', "'--batch_size'={x}", "--batch_size \\\n  {x}", "--batch_size 3 --batch_size {x}",
    ">log --batch_size {x}", "2>&1 --batch_size {x}", "--batch_size </dev/null {x}", "&>>log --batch_size {x} 2>log",
)  # fmt: skip
UNUSUAL_FLAGS = (
    "--batch_size {x} $OPTS", '--batch_size {x} "${{OPTS[@]}}"', "$OPTS --batch_size {x}", "--batch_size {x} --verbose $OPTS", "$OPTS",
    "--batch_size {x} -- --batch_size 5", "--batch_size {x} --name run${v}", "--batch_size {x} `# --batch_size 7`", "--batch_size {x} # --batch_size 7",
    "--batch_size {x} ${{{v}:+--batch_size {n}}}", "--batch_size {{{n},{m}}}", '--batch_size {x} "$@"', "--batch_size {x} --name '--batch_size 9'",
)  # fmt: skip
ORDINARY_VALUES = ("{n}", '"{n}"', "${v}", '"${v}"', "${{{v}}}", "${{UNSET:-{n}}}", "${{{v}:-{n}}}", "$(({v} * 2))")
UNUSUAL_VALUES = (
    "1${v}",
    "${v}${w}",
    "$(echo ${v})",
    "${{{v}[0]}}",
    "${{{v}:={n}}}",
    "$(({v}++))",
    "1'{n}'",
    "$1",
    "${{{v}[@]}}",
)
ORDINARY_COMMANDS = (
    "python train.py {flags}", "{v}={n} python train.py {flags}", "python -u train.py --lr 0.1 {flags} | cat", ">log python train.py {flags}",
    "mkdir -p out && python train.py {flags}", "nohup python train.py {flags} </dev/null &\nwait", "main() {{ python train.py {flags}\n}}; main",
)  # fmt: skip
UNUSUAL_COMMANDS = (
    'CMD="python train.py --batch_size {n}"; $CMD', 'CMD="python train.py --batch_size ${v}"; eval $CMD', "eval 'python train.py --batch_size ${v}'",
    'bash -c "python train.py --batch_size ${v}"', 'run() {{ "$@"; }}; run python train.py {flags}\n:', "go() {{ python train.py --batch_size $1; }}; go {n}; go ${v}",
    "exec python train.py {flags}\n:", "env {v}={n} python train.py {flags}\n:", "CMD=(python train.py --batch_size {n}); \"${{CMD[@]}}\"",
)  # fmt: skip
VARIABLES = ("A", "B", "C")
FILES = {
    "bin/python": '#!/bin/sh\nprintf "%s\\t" "$@" >>"$STARTS"; echo >>"$STARTS"\n',
    "sets.sh": "A=77 C=78\n",
    "numbers": "81 82\n83\n",
}


class Script:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.is_ordinary = self.dice.random() < 0.25
        lines = [f"{name}={self.number()}" for name in VARIABLES]
        lines += [self.statement(0) for _ in range(self.dice.randint(0, 4))]
        self.trains_anywhere = not self.is_ordinary and self.dice.random() < 0.3
        lines += [self.statement(0) if self.trains_anywhere else self.command(), self.statement(1)]
        self.text = "\n".join(lines) + "\n"

    trains_anywhere = False

    def number(self):
        return self.dice.randint(2, 40)

    def choose(self, ordinary, unusual, share=0.4):
        return self.dice.choice(unusual if not self.is_ordinary and self.dice.random() < share else ordinary)

    def filled(self, form, **more):
        names = {"v": self.dice.choice(VARIABLES), "w": self.dice.choice(VARIABLES)}
        return form.format(**names, n=self.number(), m=self.number(), **more)

    def command(self):
        value = self.filled(self.choose(ORDINARY_VALUES, UNUSUAL_VALUES, 0.15))
        flags = self.filled(self.choose(ORDINARY_FLAGS, UNUSUAL_FLAGS, 0.25), x=value)
        return self.filled(self.choose(ORDINARY_COMMANDS, UNUSUAL_COMMANDS, 0.15), flags=flags)

    def statement(self, depth):
        if depth > 0 and self.trains_anywhere and self.dice.random() < 0.6:
            self.trains_anywhere = False
            return f"{{ {self.command()}\n}}"
        forms = [
            form
            for form in UNUSUAL
            if ("{s}" in form) == (self.trains_anywhere and depth == 0) or depth < 2 and not self.trains_anywhere
        ]
        form = self.dice.choice(forms) if self.trains_anywhere and depth == 0 else self.choose(ORDINARY, forms, 0.6)
        inner = {name: f"{{ {self.statement(depth + 1)}\n}}" for name in "st" if f"{{{name}}}" in form}
        return self.filled(form, **inner)


def prepare(folder):
    for name, text in FILES.items():
        for place in ("with", "without"):
            path = folder / place / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o755)
    (folder / "with/flag").touch()


_PARSER = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False)
_PARSER.add_argument("--batch_size")


def outcome(path):
    """The batch of each start of the trainer, and all else that any program is given, with and without the file `flag`."""
    batches, others = [], []
    for place in ("with", "without") if "flag" in path.read_text() else ("with",):
        folder = path.parent / place
        starts = folder / "starts"
        starts.write_text("")
        environment = {"PATH": f"{folder}/bin:/usr/bin:/bin", "STARTS": str(starts)}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(["bash", path], cwd=folder, env=environment, timeout=2, **quiet)
        for words in (line.split("\t")[:-1] for line in starts.read_text().split("\n")[:-1]):
            if "train.py" not in words:
                others.append(words)
                continue
            try:
                options, rest = _PARSER.parse_known_args(words)
            except argparse.ArgumentError:  # The trainer would not start.
                continue
            batches.append(options.batch_size)
            others.append(rest)
    return batches, others
