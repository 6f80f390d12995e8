"""The two sides of the differential test: plan's replay, and PyTorch's own CUDA code on the simulated card."""

import dataclasses
import hashlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

from gpuplan.importer import sources
from gpuplan.importer.describe import describe
from harness import result
from trying import visible_card

CUDNN = Path.home() / ".local/share/plan/nvidia/cudnn/lib"  # 9.10.2, which is also that of the tests' PyTorch.


def subject_for(source, settings, size):
    """The importer compiles a file afresh each time, which would take longer than describing one operator."""
    with mock.patch.object(sources, "_run_file", _run_file_once):
        return sources.load(source, settings, size)


def _run_file_once(path, run_file=sources._run_file):
    return importlib.import_module(Path(path).stem) if Path(path).parent == Path(__file__).parent else run_file(path)


class Card:
    """A PyTorch that stays running on a simulated card. `packages` is a folder with another release."""

    def __init__(self, gpu="a100-80gb", framework="pytorch-2.10", packages=None, cudnn=CUDNN, **environment):
        self.flags = ("--gpu", gpu, "--framework", framework, "--cudnn", cudnn)
        self.environment = environment
        self.folder = tempfile.TemporaryDirectory()
        variables = {**os.environ, **visible_card(gpu, self.folder.name), **environment}
        if packages:
            parts = sorted(
                cudnn.glob("libcudnn_*.so.9"), key=lambda path: ("graph" not in path.name, "ops" not in path.name)
            )
            variables["PYTHONPATH"] = str(packages)
            variables["CUDNN_LIBRARIES"] = ":".join(map(str, [*parts, cudnn / "libcudnn.so.9"]))
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("on_card.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=variables,
        )
        self.descriptions = Path(self.folder.name)

    def close(self):
        self.process.communicate()
        self.folder.cleanup()

    def simulate(self, job):
        """The peaks `allocated` and `reserved`, in bytes."""
        print(json.dumps(dataclasses.asdict(job)), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline() or '{"error": "PyTorch has ended"}')
        assert "error" not in reply, f"{job}\n{reply['error']}"
        return reply

    def description(self, job):
        key = str((job.source, job.arguments, job.size))
        path = self.descriptions / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.yaml"
        if not path.exists():
            settings = {name: str(value) for name, value in job.arguments.items()}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                path.write_text(describe(subject_for(job.source, settings, job.size), lambda _note: None))
        return path

    def predict(self, job, *flags, model=None, status=0):
        """plan's report. `model` is a description to use in place of an import."""
        options = [f"--{name}={value}" for name, value in job.options.items()]
        sizes = ("--batch", job.batch, "--input", "x".join(map(str, job.size)))
        words = ("estimate", "--model", model or self.description(job), *sizes, *self.flags, *options, *flags)
        return result(*words, "--no-advice", status=status, **self.environment)

    def error(self, job, *flags, model=None):
        """By what share plan's peak allocated is above PyTorch's."""
        predicted = self.predict(job, *flags, model=model)["gpus"][0]["peak_allocated_bytes"]
        return predicted / self.simulate(job)["allocated"] - 1
