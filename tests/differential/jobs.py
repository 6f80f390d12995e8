"""A job that plan predicts and that PyTorch runs on the simulated card, with all that the two must agree on."""

from dataclasses import dataclass, field

SETTINGS = {
    "fp32": {},
    "amp": {"precision": "amp-fp16"},
    "channels-last": {"layout": "nhwc"},
    "amp, channels-last": {"precision": "amp-fp16", "layout": "nhwc"},
}


@dataclass(frozen=True)
class Job:
    source: str  # As --model takes it.
    batch: int
    size: tuple
    arguments: dict = field(default_factory=dict)  # For the constructor.
    options: dict = field(default_factory=dict)  # Run options, as plan spells them.
    lines: str = ""  # Python that is run on `model` before it trains.

    def __str__(self):
        words = [self.source.rsplit("/", 1)[-1], *self.arguments.values(), *self.options.values()]
        return " ".join(map(str, words))
