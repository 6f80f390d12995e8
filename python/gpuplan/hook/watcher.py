"""Follows a script through PyTorch's modules, autograd and optimizers, and ends the trial."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing.util
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from . import channel, options, places, trainers, unsimulated, values
from .course import LEAST_STEPS, Call, Course, Epoch
from .layers import CONVOLUTION, Layers
from .ledger import Ledger, Stretch
from .loaders import Loaders
from .patching import wrap
from .sizes import DataDependence
from .summary import Summary
from .unreached import UnreachedValidation

_WEIGHTED = (CONVOLUTION, torch.nn.Linear)
# How cuDNN, cuBLAS and the driver say that memory ran out. cuDNN says the same of a layer that it cannot run.
# The assertion is what PyTorch raises instead on MIG and Jetson.
_OUT_OF_MEMORY = ("out of memory", "_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED", "NVML_SUCCESS == r INTERNAL ASSERT")
_NO_ENGINE = "unable to find an engine"
_INDEX_LIMIT = ("32BitIndexMath", "32-bit index", "INT_MAX", "integer out of range")
_MOST_SHAPES = 4


def _tensors_in(value: Any, depth: int = 3) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif depth > 0 and isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item, depth - 1)


def _images_in(inputs: list[Any]) -> int:
    """Detectors take a list of images, and other networks a batch."""
    if inputs and isinstance(inputs[0], list) and all(getattr(item, "ndim", 0) == 3 for item in inputs[0]):
        return len(inputs[0])
    largest = max(_tensors_in(inputs), key=lambda tensor: tensor.numel(), default=None)
    return len(largest) if largest is not None and largest.dim() > 0 else 0


class Watcher:
    def __init__(self) -> None:
        request = channel.request()
        self._is_simulated = channel.is_simulated()
        self._course = Course(request["batches"], request["awaits_validation"], request["patience_seconds"])
        self._unreached = UnreachedValidation(self._course)
        self._ledger = Ledger()
        self._layers = Layers(self._ledger)
        self._loaders = Loaders(self._course, request["batches"], self._on_fetch)
        self._dependence = DataDependence(values.stand_in if self._is_simulated else None)
        self._process = 0  # The one that started CUDA. Its forked workers report nothing.
        self._lock = threading.RLock()
        self._root: Any = None
        self._loading: list[Stretch] = []  # They belong to the next call.
        self._backward_depth = 0
        self._is_in_optimizer = False
        self._has_reported = False
        self._steps_on_cpu = 0
        self._calls_cut_off = 0
        self._layer_name = ""
        self._options: dict[str, str] = {}
        self._parameters: dict[int, int] = {}

    def install(self) -> None:
        wrap(torch.nn.Module, "_call_impl", self._call_module)
        wrap(torch.autograd, "backward", self._differentiate)
        wrap(torch.autograd, "grad", self._differentiate)
        wrap(torch.optim.Optimizer, "__init__", self._make_optimizer)
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)
        # The allocator's own observers also hear of the refusals that cuDNN gets over, by taking another engine.
        torch.cuda.OutOfMemoryError.__init__ = lambda error, *args: self._end("out-of-memory", *args[:1])
        wrap(sys, "excepthook", self._on_uncaught)
        self._loaders.install()
        self._dependence.install()
        self._unreached.install()
        trainers.install(channel.request()["batches"])
        if self._is_simulated:
            values.install()
            unsimulated.install()
        torch.cuda._lazy_call(self._on_cuda_start)

    def _on_cuda_start(self) -> None:
        self._process = os.getpid()
        if self._is_simulated:
            unsimulated.require_askable_cudnn()
            values.resume()
        self._ledger.start_recording()
        atexit.register(self._on_exit)
        multiprocessing.util.Finalize(None, self._on_exit, exitpriority=0)  # A forked process skips atexit.

    def _is_on(self) -> bool:
        return self._process == os.getpid()

    def _begin(self, phase: str, call: Call | None = None) -> None:
        self._ledger.begin(Stretch(phase, self._course.now(), call))

    def _on_fetch(self, epoch: Epoch) -> None:
        if not self._is_on():
            return
        if not epoch.fetches:
            self._course.epochs.append(epoch)
        epoch.fetches.append(self._course.now())
        epoch.held_bytes.append(self._ledger.held_bytes())
        self._ledger.mark_everywhere(["fetch", self._course.epochs.index(epoch)])
        if self._course.calls and self._root is None and self._backward_depth == 0:
            self._begin("forward")
            self._loading.append(self._ledger.stretch)

    def _call_module(self, original: Callable[..., Any], module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not self._is_on():
            return original(module, *args, **kwargs)

        def forward() -> Any:
            return original(module, *args, **kwargs)

        try:
            if self._backward_depth > 0:  # A checkpoint is computed again.
                with values.followed() if self._is_simulated else contextlib.nullcontext():
                    return self._run_unmarked(module, forward)
            inputs = [*args, *kwargs.values()]
            if self._root is None and any(each.is_cuda for each in _tensors_in([inputs, [*module.parameters()]], 4)):
                return self._run_root(module, inputs, forward)
            return self._run_part(module, inputs, forward)
        except RuntimeError as error:
            self._judge(error)
            raise

    def _run_root(self, module: Any, inputs: list[Any], forward: Callable[[], Any]) -> Any:
        if self._course.is_stuck_in_inference():
            self._calls_cut_off = self._course.bare_calls()
            self._end("stopped")
        self._layers.name_all(module)
        tensors = list(_tensors_in(inputs))
        is_loss = isinstance(module, torch.nn.modules.loss._Loss) and bool(self._course.calls)
        if not is_loss:
            shapes = [list(tensor.shape) for tensor in sorted(tensors, key=lambda each: -each.numel())[:_MOST_SHAPES]]
            is_eval, has_grad = not module.training, torch.is_grad_enabled()
            images, held_bytes = _images_in(inputs), self._ledger.held_bytes()
            call = Call(self._course.now(), id(module), is_eval, has_grad, shapes, images, places.here(), held_bytes)
            self._course.calls.append(call)
            while self._loading:
                self._loading.pop().call = call
            self._begin("forward", call)
            self._note_root(module, tensors)
        self._root = module
        try:
            output = self._run_part(module, inputs, forward)
        finally:
            self._root = None
        if not is_loss:
            self._begin("loss", call)
        return output

    def _note_root(self, module: Any, inputs: list[Any]) -> None:
        self._ledger.mark_role("inputs", (tensor for tensor in inputs if not tensor.requires_grad))
        if not self._course.steps():
            self._options.update(options.of_root(module))
            self._parameters.update((id(each), each.numel()) for each in module.parameters() if _is_made(each))

    def _run_part(self, module: Any, inputs: list[Any], forward: Callable[[], Any]) -> Any:
        first = inputs[0] if inputs else None
        if module._modules or not isinstance(first, torch.Tensor) or not first.is_cuda:
            return self._run_unmarked(module, forward)
        self._layer_name = self._layers.name_of(module)
        if isinstance(module, _WEIGHTED) and not self._course.steps() and _is_made(module.weight):
            self._options.update(options.of_layer(module.weight))
        output = self._layers.run(module, first, lambda: self._run_unmarked(module, forward))
        self._layer_name = ""
        return output

    def _run_unmarked(self, module: Any, forward: Callable[[], Any]) -> Any:
        if not self._is_simulated or not isinstance(module, (*_WEIGHTED, torch.nn.MultiheadAttention)):
            return forward()
        with values.unfollowed():
            return forward()

    def _differentiate(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self._is_on() or self._backward_depth > 0:
            return original(*args, **kwargs)
        self._begin("backward")
        self._backward_depth += 1
        try:
            with values.unfollowed():
                result = original(*args, **kwargs)
        except RuntimeError as error:
            self._judge(error)
            raise
        finally:
            self._backward_depth -= 1
        if not self._course.backwards:
            self._unreached.read_training_loop()
        self._course.backwards.append(self._course.now())
        self._course.held_after_backwards.append(self._ledger.held_bytes())
        if self._is_in_optimizer:  # The step was given a closure.
            self._begin("optimizer")
        elif not any(self._course.optimizer_steps.values()):
            self._end_if_complete()
        return result

    def _make_optimizer(self, original: Callable[..., None], optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._course.optimizer_steps[id(optimizer)] = []
        weakref.finalize(optimizer, self._forget_if_idle, id(optimizer)).atexit = False

    def _forget_if_idle(self, optimizer_id: int) -> None:
        if not self._course.optimizer_steps.get(optimizer_id):
            self._course.optimizer_steps.pop(optimizer_id, None)

    def _before_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        if self._is_on():
            self._is_in_optimizer = True
            self._begin("optimizer")

    def _after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self._is_in_optimizer = False
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        if not self._ledger.cards:
            self._steps_on_cpu += 1
            if self._steps_on_cpu > LEAST_STEPS:
                channel.refuse("the command trains on the CPU. Tell it to use CUDA, as you would on the card itself")
            return
        self._ledger.mark_role("weights", weights)
        self._ledger.mark_role("weight gradients", (weight.grad for weight in weights if weight.is_leaf))
        self._ledger.mark_role("optimizer", _tensors_in(optimizer.state))
        self._options.update(options.of_optimizer(optimizer))
        self._course.optimizer_steps.setdefault(id(optimizer), []).append(self._course.now())
        self._end_if_complete()

    def _end_if_complete(self) -> None:
        if self._course.is_complete(lambda: self._unreached.sign() is not None):
            self._end("stopped")
        # A rank that leaves validation to the first may wait for that one for ever.
        if not self._has_reported and _rank_and_world()[0] > 0 and not self._course.owes_steps():
            self._has_reported = True
            channel.send(self._report("running"))

    def _judge(self, error: BaseException) -> None:
        message = str(error)
        if not self._is_on() or not isinstance(error, RuntimeError):
            return
        is_on_card = "CUDA" in message or "CUBLAS" in message or "CUDNN" in message
        if is_on_card and any(words in message for words in _OUT_OF_MEMORY):
            self._end("out-of-memory", message)
        if _NO_ENGINE in message and self._ledger.was_refused_memory():
            self._end("out-of-memory", message)
        if any(words in message for words in _INDEX_LIMIT):
            self._end("index-limit", message)

    def _on_uncaught(self, original: Callable[..., None], kind: Any, error: BaseException, traceback: Any) -> None:
        original(kind, error, traceback)
        self._judge(error)

    def _on_exit(self) -> None:
        if self._is_on():
            # The status of a pipeline would hide a crash.
            channel.send({"ending": "crashed"} if hasattr(sys, "last_value") else self._report("ended"))
            self._process = 0

    def _end(self, ending: str, message: str = "") -> NoReturn:
        with self._lock:
            if message:
                print(message, file=sys.stderr)
            channel.end({**self._report(ending), "message": message})

    def _report(self, ending: str) -> dict[str, Any]:
        is_last = ending != "running"
        if ending in ("stopped", "ended"):
            self._ledger.reveal_blas_workspaces()
        summary = Summary(self._course, self._loaders)
        rank, world = _rank_and_world()
        return {
            "ending": ending,
            "rank": rank,
            "world": world,
            "simulated": self._is_simulated,
            "pytorch": str(torch.__version__),
            "architectures": torch.cuda.get_arch_list(),
            "cudnn": torch.backends.cudnn.version() or 0,
            "options": self._options,
            "parameters": sum(self._parameters.values()),
            "layers": list(self._layers.numbers),
            "last_layer": self._layer_name,
            "data_dependent": list(self._dependence.places),
            "calls_cut_off": self._calls_cut_off,
            "rise": summary.rise(self._calls_cut_off > 0) if ending == "stopped" else None,
            "unreached_validation": self._unreached.sign(),
            "cards": self._ledger.report(summary.phase_and_step),
            **summary.facts(is_last, ending == "ended"),
        }


def _is_made(parameter: Any) -> bool:
    return not torch.nn.parameter.is_lazy(parameter)


def _rank_and_world() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
