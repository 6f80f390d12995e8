"""Runs jobs in PyTorch's CUDA build, one for each line of standard input. It shares no code with plan."""

import contextlib
import copy
import ctypes
import gc
import importlib
import itertools
import json
import os
import sys
import traceback
import warnings
from pathlib import Path

for library in filter(None, os.environ.get("CUDNN_LIBRARIES", "").split(":")):
    ctypes.CDLL(library)  # PyTorch takes the one that is already there.

import torch  # noqa: E402
from jobs import Job  # noqa: E402
from torch.nn import functional  # noqa: E402
from torch.utils._pytree import tree_leaves  # noqa: E402

OPTIMIZERS = {
    "sgd": torch.optim.SGD,
    "sgd-momentum": lambda weights, **others: torch.optim.SGD(weights, momentum=0.9, **others),
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "amsgrad": lambda weights, **others: torch.optim.Adam(weights, amsgrad=True, **others),
    "rmsprop": torch.optim.RMSprop,
    "adagrad": torch.optim.Adagrad,
}
STEPS = {"foreach": {}, "loop": {"foreach": False}, "fused": {"fused": True}}
AUTOCASTS = {"amp-fp16": torch.float16, "amp-bf16": torch.bfloat16}


def classify(outputs, labels):
    losses = [functional.cross_entropy(scores, labels) for scores in tree_leaves(outputs) if scores is not None]
    return sum(losses[1:], losses[0])


def build(job):
    """Gives the module and its loss, which is None where the module computes its own."""
    origin, name = job.source.rsplit(":", 1)
    if origin.endswith(".py"):
        sys.path.insert(0, str(Path(origin).parent))
        made = getattr(importlib.import_module(Path(origin).stem), name)(**job.arguments)
        return made if isinstance(made, tuple) else (made, None)
    library = importlib.import_module(origin)
    arguments = dict(job.arguments)
    checkpoints = arguments.pop("grad_checkpointing", False)
    with torch.device("meta"), contextlib.suppress(NotImplementedError, RuntimeError):
        model = None
        model = (library.create_model if origin == "timm" else library.models.get_model)(name, **arguments)
    if model is None:  # Its constructor reads values.
        model = (library.create_model if origin == "timm" else library.models.get_model)(name, **arguments)
    if checkpoints:
        model.set_grad_checkpointing()
    return model, classify


class Loop:
    """The loop that plan assumes for an imported module."""

    def __init__(self, job):
        self.job, options = job, job.options
        self.model, self.loss = build(job)
        self.batches = None
        exec(job.lines, {"model": self.model})
        channels_last = torch.channels_last_3d if len(job.size) == 3 else torch.channels_last
        self.layout = channels_last if options.get("layout") == "nhwc" else torch.contiguous_format
        self.dtype = {"fp16": torch.float16, "bf16": torch.bfloat16}.get(options.get("precision"), torch.float32)
        self.model._apply(self.placed)
        convolutions = (m for m in self.model.modules() if isinstance(m, torch.nn.modules.conv._ConvNd))
        self.shape = (job.batch, next(convolutions).in_channels if ".py:" in job.source else 3, *job.size)
        self.autocast = AUTOCASTS.get(options.get("precision"))
        torch.backends.cudnn.benchmark = options.get("autotune") == "on"
        torch.use_deterministic_algorithms(options.get("deterministic") == "on", warn_only=True)

    def placed(self, tensor):
        layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(tensor.dim())
        if self.layout == torch.contiguous_format or layout is None:
            layout = torch.contiguous_format
        dtype = self.dtype if tensor.dtype == torch.float32 else tensor.dtype
        return torch.empty(tensor.shape, dtype=dtype, device="cuda", memory_format=layout)

    def prefetched(self):
        """As timm's train.py takes a batch from its own loader."""
        from timm.data.loader import PrefetchLoader

        if self.batches is None:
            batch = torch.empty(self.shape, dtype=torch.uint8), torch.empty(0)
            self.batches = iter(PrefetchLoader(itertools.repeat(batch)))
        return (next(self.batches)[0].contiguous(memory_format=self.layout),)

    def feeds(self, with_labels=True):
        if self.job.options.get("prefetch") == "on":
            return self.prefetched()
        images = torch.empty(self.shape, dtype=self.dtype, device="cuda", memory_format=self.layout)
        if self.loss is None or not with_labels:
            return (images,)
        places = self.job.size if ".py:" in self.job.source else ()
        return images, torch.empty(self.job.batch, *places, dtype=torch.int64, device="cuda")

    def precision(self):
        return torch.autocast("cuda", self.autocast) if self.autocast else contextlib.nullcontext()

    def loss_of(self, outputs, feeds):
        return outputs if self.loss is None else self.loss(outputs, feeds[1])

    def validate(self):
        self.batches = None
        feeds = self.feeds()
        with torch.no_grad(), self.precision():
            self.loss_of(self.model.eval()(feeds[0]), feeds)
        self.batches = None

    def train(self):
        options = self.job.options
        weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        how = STEPS[options.get("optimizer-step", "foreach")]
        optimizer = OPTIMIZERS[options.get("optimizer", "adam")](weights, lr=0.1, **how)
        averaged = copy.deepcopy(self.model) if options.get("ema") == "on" else None
        for step in range(3):
            self.model.train()
            for part in range(int(options.get("accumulate", 1))):
                feeds = self.feeds()
                if part == 0:
                    optimizer.zero_grad()
                with self.precision():
                    outputs = self.model(feeds[0])
                    loss = self.loss_of(outputs, feeds)
                loss.backward()
            optimizer.step()
            if step == 1:
                self.validate()
        del averaged

    def infer(self):
        for _ in range(2):
            feeds = self.feeds(with_labels=False)
            with torch.no_grad(), self.precision():
                self.model.eval()(feeds[0])
            del feeds


def peaks_of(job):
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.memory_allocated() == 0, "an earlier job left something on the card"
    loop = Loop(job)
    loop.infer() if job.options.get("mode") == "infer" else loop.train()
    return {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}


def main():
    warnings.simplefilter("ignore")
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    torch.cuda.init()
    for line in sys.stdin:
        gc.freeze()  # What is there stays, and looking through it again would take most of the time.
        try:
            reply = peaks_of(Job(**json.loads(line)))
        except Exception:
            reply = {"error": traceback.format_exc()}
        gc.collect()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
