"""Seeded Python configs, and what the real Python makes of them. Some keep to the forms that plan has to understand."""

import contextlib
import io
import random
import sys
import types

# Where the batch lives: how it starts, the expression for it, and statements that set it. {n} and {m} are numbers.
SCALAR = {
    "key": "batch_size",
    "start": ("batch_size = {n}",),
    "ordinary": (
        "batch_size = {n}", "other = batch_size = {n}", "batch_size = other = {n}", "batch_size: int = {n}", "other, batch_size = {m}, {n}",
        "batch_size = {m}; batch_size = {n}", "batch_size = \\\n    {n}", "batch_size = 0x1{n}", "batch_size = 1_{n}", "print(batch_size)",
        "with open('/dev/null'):\n    batch_size = {n}", "(other, batch_size) = ({m}, {n})",
    ),
    "unusual": (
        "batch_size += {n}", "batch_size //= 2", "batch_size <<= 1", "batch_size **= 2", "batch_size |= {n}", "batch_size = batch_size * 2", "batch_size = other",
        "for batch_size in ({n}, {m}): pass", "for other, (batch_size, _) in [(1, ({n}, 2))]: pass", "(batch_size := {n})", "print(batch_size := {n})",
        "[(batch_size := x) for x in [{n}]]", "print(f'{{(batch_size := {n})}}')", "other, batch_size = batch_size, other", "*_, batch_size = 1, 2, {n}",
        "[other, batch_size] = [{m}, {n}]", "with helpers.giving({n}) as batch_size: pass", "with helpers.giving((1, {n})) as (_, batch_size): pass",
        "from helpers import batch_size", "from helpers import number as batch_size", "from helpers import *", "exec('batch_size = {n}')",
        "globals()['batch_size'] = {n}", "globals().update(helpers.settings)", "locals().update(helpers.settings)", "vars().update(helpers.settings)",
        "import sys; sys.modules[__name__].batch_size = {n}", "import sys; setattr(sys.modules[__name__], 'batch' + '_size', {n})",
        "def change():\n    global batch_size\n    batch_size = {n}\nchange()", "match {n}:\n    case batch_size:\n        pass",
        "match [1, {n}]:\n    case [_, batch_size]: pass", "batch_size = {n} if other > 20 else {m}", "batch_size = int('{n}')", "batch_size = {n}.0.__int__()",
        "batch_size = (lambda: {n})()", "if other > 20: batch_size = {n}", "other = batch_size", "batch_size, = {n},", "batch_size = -~{n}",
    ),
}  # fmt: skip
IN_A_DICT = {
    "key": "cfg.train.batch_size",
    "start": ("cfg = dict(train=dict(batch_size={n}), lr=1)", "cfg = {{'train': {{'batch_size': {n}}}}}"),
    "ordinary": (
        "cfg['train']['batch_size'] = {n}", "cfg['train'].update(batch_size={n})", "cfg['train'].update({{'batch_size': {n}}})", "cfg['lr'] = {n}",
        "cfg['train'] = dict(batch_size={n})", "cfg = dict(train=dict(batch_size={n}))", "cfg.update(train=dict(batch_size={n}))", "print(cfg)",
        "other = cfg['train']['batch_size'] = {n}", "cfg['train'].update(lr={n})", "cfg['train'] = {{'batch_size': {m}, 'batch_size': {n}}}",
    ),
    "unusual": (
        "cfg['train']['batch_size'] *= 2", "cfg['train']['batch' + '_size'] = {n}", "cfg['train'][helpers.key] = {n}", "cfg['train'] |= helpers.settings",
        "cfg['train'].update(helpers.settings)", "cfg['train'].update(**helpers.settings)", "cfg['train'].update([(helpers.key, {n})])", "helpers.change(cfg)",
        "helpers.change_part(cfg['train'])", "helpers.change(cfg=cfg)", "helpers.change(*[cfg])", "other = helpers.change(cfg)", "helpers.Changer(cfg)",
        "alias = cfg\nalias['train'][helpers.key] = {n}", "alias = cfg['train']\nalias['batch_size'] = {n}", "alias = cfg['train']\nalias.update(helpers.settings)",
        "alias = [cfg]\nhelpers.change(alias[0])", "alias = dict(inner=cfg)\nalias['inner']['train']['batch_size'] = {n}", "alias = dict(cfg)\nhelpers.change(alias)",
        "alias = cfg.copy()\nalias['train']['batch_size'] = {n}", "cfg.get('train')['batch_size'] = {n}", "cfg.get('train').update(batch_size={n})",
        "(cfg)['train']['batch_size'] = {n}", "[cfg][0]['train'].update(helpers.settings)", "for part in [cfg['train']]: part['batch_size'] = {n}",
        "for name, part in cfg.items():\n    if name == 'train': part[helpers.key] = {n}", "[part.update(helpers.settings) for part in [cfg['train']]]",
        "def change():\n    cfg['train']['batch_size'] = {n}\nchange()", "def change(part):\n    part['batch_size'] = {n}\nchange(cfg['train'])",
        "def change(part=cfg['train']):\n    part[helpers.key] = {n}\nchange()", "def part():\n    return cfg['train']\npart()['batch_size'] = {n}",
        "(lambda: helpers.change(cfg))()", "part = lambda: cfg['train']\npart()[helpers.key] = {n}", "cfg['train'].__setitem__(helpers.key, {n})",
        "dict.update(cfg['train'], helpers.settings)", "cfg['train'].pop('batch_size'); cfg['train'].setdefault(helpers.key, {n})", "alias = cfg = dict(train=dict(batch_size={m}))\nhelpers.change(alias)",
        "cfg['train'] = {{'batch_size': {n}, **helpers.settings}}", "cfg['train'] = {{**helpers.settings, 'batch_size': {n}}}", "cfg['train'] = dict(batch_size={n}) | helpers.settings",
        "cfg['train'] = {{'batch_size': {n}, helpers.key: {m}}}", "key = helpers.key\ncfg['train'] = {{'batch_size': {n}, key: {m}}}", "cfg['train'] = helpers.settings.copy()",
        "cfg['train'] = helpers.changed(dict(batch_size={n}))", "cfg['train'] = dict(helpers.settings, batch_size={n})", "from helpers import cfg", "method = cfg['train'].update\nmethod(helpers.settings)",
        "with helpers.giving(cfg) as alias: helpers.change(alias)", "print(helpers.change(cfg))", "print(f'{{helpers.change(cfg)}}')", "class Holder: part = cfg['train']\nHolder.part[helpers.key] = {n}",
        "if (alias := cfg['train']): alias[helpers.key] = {n}", "match cfg:\n    case {{'train': part}}: part[helpers.key] = {n}", "alias = []\nalias.append(cfg)\nhelpers.change(alias[0])",
        "cfg['train'] = dict(batch_size=other)", "part = dict(batch_size={n})\ncfg['train'] = part\npart['batch_size'] = {m}", "cfg['train'] = dict(batch_size={n}) if other > 20 else helpers.settings",
        "alias, other = cfg['train'], 1\nalias[helpers.key] = {n}", "alias = cfg or None\nalias['train']['batch_size'] = {n}", "cfg['train']['batch_size'], other = other, {n}",
    ),
}  # fmt: skip
IN_A_CLASS = {
    "key": "Options.batch_size",
    "start": ("class Options:\n    batch_size = {n}", "class Options:\n    def __init__(self):\n        self.batch_size = {n}"),
    "ordinary": ("other = Options()", "print(Options)"),
    "unusual": (
        "Options.batch_size = {n}", "setattr(Options, helpers.key, {n})", "helpers.change_class(Options)", "alias = Options\nsetattr(alias, helpers.key, {n})",
        "class Options:\n    batch_size = {n}\n    batch_size += 1", "class Options:\n    batch_size = {n}\n    batch_size = {m}", "from helpers import Options",
        "class Options:\n    def __init__(self):\n        self.batch_size = {n}\n        self.__dict__.update(helpers.settings)",
        "class Options:\n    def __init__(self):\n        self.batch_size = {n}\n        setattr(self, helpers.key, {m})",
        "class Options:\n    def __init__(self):\n        self.batch_size = {n}\n        self.more()\n    def more(self):\n        self.batch_size = {m}",
        "class Options:\n    def more(self):\n        self.batch_size = {m}\n    def __init__(self):\n        self.batch_size = {n}\n        self.more()",
        "class Options:\n    def __init__(self):\n        self.batch_size = {n}\n        helpers.change_part(vars(self))", "@helpers.change_class\nclass Options:\n    batch_size = {n}",
        "class Options:\n    batch_size = {n}\n    locals().update(helpers.settings)", "Options = helpers.Options",
    ),
}  # fmt: skip
HARMLESS = (
    "other = {n}",
    "# batch_size = {n}",
    "'''\nbatch_size = {n}\n'''",
    "name = 'batch_size = {n}'",
    "import os",
    "def unused(x):\n    return x",
)
BLOCKS = (
    "if other > 20:\n{s}", "if other > 20:\n{s}\nelse:\n{t}", "for _ in range(2):\n{s}\n{t}", "try:\n{s}\n    1 / 0\n{t}\nexcept Exception:\n    pass",
    "if __name__ == '__main__':\n{s}", "while other < 3:\n    other += 1\n{s}", "def later():\n{s}", "if False:\n    pass\nelif True:\n{s}",
)  # fmt: skip
HELPERS = """
import contextlib
key, number, batch_size, settings = "batch_size", 71, 72, {"batch_size": 73}
cfg = {"train": {"batch_size": 74}}
class Options: batch_size = 75
def change_part(part): part[key] = 76
def change(cfg): change_part(cfg["train"])
def changed(part): return {**part, key: 77}
def change_class(kind): return setattr(kind, key, 78) or kind
def Changer(cfg): change(cfg)
giving = contextlib.nullcontext
"""
_HELPERS = compile(HELPERS, "helpers.py", "exec")


class Script:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.is_ordinary = self.dice.random() < 0.25
        self.forms = self.dice.choice([SCALAR, SCALAR, IN_A_DICT, IN_A_DICT, IN_A_DICT, IN_A_CLASS])
        lines = ["import helpers", self.filled(("other = {n}",)), self.filled(self.forms["start"])]
        self.text = "\n".join(lines + [self.statement(0) for _ in range(self.dice.randint(0, 3))]) + "\n"

    def filled(self, forms, **more):
        return self.dice.choice(forms).format(n=self.dice.randint(2, 40), m=self.dice.randint(2, 40), **more)

    def statement(self, depth):
        roll = self.dice.random()
        if roll < 0.2:
            return self.filled(HARMLESS)
        if self.is_ordinary or roll < 0.55:
            return self.filled(self.forms["ordinary"])
        if roll < 0.85 or depth > 1:
            return self.filled(self.forms["unusual"])
        return self.filled(
            BLOCKS, **{name: "    " + self.statement(depth + 1).replace("\n", "\n    ") for name in "st"}
        )


def prepare(_folder):
    """The helpers are made anew for each run, since a config may change them."""


def outcome(path):
    """The batch that a trainer would find after importing the config, and nothing else."""
    helpers, config = types.ModuleType("helpers"), types.ModuleType("random_config")
    exec(_HELPERS, vars(helpers))
    sys.modules.update(helpers=helpers, random_config=config)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(path.read_text(), vars(config))
        start = path.read_text().split("\n")[2]
        batch = (
            config.cfg["train"]["batch_size"]
            if "cfg" in start
            else config.Options().batch_size
            if "class" in start
            else config.batch_size
        )
    except Exception:  # The trainer would not start.
        return [], []
    finally:
        del sys.modules["helpers"], sys.modules["random_config"]
    return [str(batch)], []
