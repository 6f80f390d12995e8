"""Follows a script through PyTorch's modules, autograd and optimizers, and ends the trial."""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing.util
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import torch

from . import channel, failures, options, places, unsimulated, values
from .changes import Changes
from .compiled import CompiledCode, uncompiled
from .course import LEAST_STEPS, Call, Course, Epoch
from .hurry import Hurry
from .inputs import CONVOLUTION, Stem, batch_in, stem_of_module, stem_of_weights, tensors_in
from .layers import Layers
from .ledger import Ledger, Stretch
from .loaders import Loaders
from .operators import OperatorList
from .optimizers import Optimizers, trained_by
from .patching import wrap
from .shards import Shards, whole_count
from .sizes import DataDependence
from .steady import SteadyBatches
from .stopwatch import Stopwatch
from .summary import Summary
from .unreached import UnreachedValidation

_WEIGHTED = (CONVOLUTION, torch.nn.Linear)


class Watcher:
    def __init__(self) -> None:
        request = channel.request()
        self._is_simulated = channel.is_simulated()
        self._course = Course(request["batches"], request["awaits_validation"], request["patience_seconds"])
        self._unreached = UnreachedValidation(self._course)
        self._hurry = Hurry(self._course, request["batches"], self._knows_of_validation)
        self._steady = SteadyBatches(self._course, OperatorList() if self._is_simulated else Stopwatch())
        self._changes = Changes()
        self._ledger = Ledger()
        self._shards = Shards(self._ledger)
        self._layers = Layers(self._ledger)
        self._loaders = Loaders(self._course, request["batches"], self._on_request)
        self._optimizers = Optimizers(self._course, self._before_step, self._after_step)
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
        self._stems: dict[int, Stem] = {}  # By module.
        self._functions: set[str] = set()  # That have led to a call or a backward pass.
        self._has_compiled = False

    def install(self) -> None:
        compiled = CompiledCode(self._call_compiled, self._on_first_compiled_call)
        wrap(torch.nn.Module, "_call_impl", self._call_module)
        compiled.install()
        wrap(torch.autograd, "backward", uncompiled(self._differentiate))
        wrap(torch.autograd, "grad", uncompiled(self._differentiate))
        self._optimizers.install()
        # The allocator's own observers also hear of the refusals that cuDNN gets over, by taking another engine.
        torch.cuda.OutOfMemoryError.__init__ = lambda error, *args: self._end("out-of-memory", *args[:1])
        wrap(sys, "excepthook", self._on_uncaught)
        self._loaders.install()
        self._dependence.install()
        self._unreached.install()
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

    def _knows_of_validation(self) -> bool:
        return self._unreached.sign() is not None

    def _on_request(self, epoch: Epoch) -> None:
        """A batch begins with the first request for an item after something has happened on a card."""
        if not self._is_on():
            return
        is_used = bool(epoch.fetches) and self._course.has_worked_since(epoch.fetches[-1])
        if not epoch.fetches:
            self._course.epochs.append(epoch)
            self._ledger.take_peaks()  # Which also finds the cards that are in use, for the mark below.
        elif not is_used and epoch.requests_on_cards == self._ledger.requests():
            return
        epoch.uses += is_used
        epoch.requests_on_cards = self._ledger.requests()
        epoch.fetches.append(self._course.now())
        epoch.items_before.append(epoch.items)
        epoch.held_bytes.append(self._ledger.held_bytes())
        self._ledger.mark_everywhere(["fetch", self._course.epochs.index(epoch)])
        if self._ledger.cards:
            self._steady.on_fetch(epoch)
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
            if self._is_root(module, inputs):
                return self._run_root(module, inputs, lambda: self._run_part(module, inputs, forward))
            return self._run_part(module, inputs, forward)
        except RuntimeError as error:
            self._judge(error)
            raise

    def _on_first_compiled_call(self) -> None:
        self._has_compiled = True
        self._layers.mark_bare_convolutions()

    def _call_compiled(self, owner: Any, inputs: list[Any], call: Callable[[], Any]) -> Any:
        if not self._is_on():
            return call()
        if isinstance(owner, torch.optim.Optimizer):
            self._before_step()
        try:
            with values.followed_if_compiled():
                is_root = self._backward_depth == 0 and not self._is_in_optimizer and self._is_root(owner, inputs)
                output = self._run_root(owner, inputs, call) if is_root else call()
        except RuntimeError as error:
            self._judge(error)
            raise
        self._optimizers.tell_of_compiled_steps()
        return output

    def _weights_of(self, root: Any) -> list[Any]:
        """A compiled function is taken to run what the optimizers train."""
        return list(root.parameters()) if isinstance(root, torch.nn.Module) else self._optimizers.weights()

    def _is_root(self, root: Any, inputs: list[Any]) -> bool:
        if self._root is not None:
            return False
        given = list(tensors_in(inputs))
        if not given and not isinstance(root, torch.nn.Module):
            return False
        return any(each.is_cuda for each in given) or any(each.is_cuda for each in self._weights_of(root))

    def _run_root(self, root: Any, inputs: list[Any], forward: Callable[[], Any]) -> Any:
        self._hurry.on_work()
        if self._course.is_stuck_in_inference():
            self._calls_cut_off = self._course.bare_calls()
            self._end("stopped")
        if isinstance(root, torch.nn.Module):
            self._layers.name_all(root)
        is_loss = isinstance(root, torch.nn.modules.loss._Loss) and bool(self._course.calls)
        call = None if is_loss else self._note_call(root, inputs)
        self._root = root
        try:
            output = self._changes.run_network(root, forward) if call and call.is_network else forward()
        finally:
            self._root = None
        if call:
            self._begin("loss", call)
        if call and call.is_network:
            self._ledger.mark_everywhere(["call", False])
        return output

    def _note_call(self, root: Any, inputs: list[Any]) -> Call:
        is_module, weights = isinstance(root, torch.nn.Module), self._weights_of(root)
        if id(root) not in self._stems or not self._course.steps():
            self._stems[id(root)] = stem_of_module(root) if is_module else stem_of_weights(filter(_is_made, weights))
        call = Call(
            self._course.now(),
            id(root),
            is_eval=not (root.training if is_module else torch.is_grad_enabled()),
            has_grad=torch.is_grad_enabled(),
            is_network=bool(weights) or not is_module,
            batch=batch_in(inputs, self._stems[id(root)]),
            place=places.here(),
            held_bytes=self._ledger.held_bytes(),
        )
        self._steady.on_call(call.module)
        self._course.calls.append(call)
        self._functions |= places.functions()
        while self._loading:
            self._loading.pop().call = call
        self._begin("forward", call)
        self._ledger.mark_role("inputs", (tensor for tensor in tensors_in(inputs) if not tensor.requires_grad))
        if call.is_network:
            self._ledger.mark_everywhere(["call", True])
        if not self._course.steps():
            if is_module:
                self._shards.watch(root)
            self._options.update(options.of_root(root))
            self._parameters.update((id(each), whole_count(each)) for each in weights if _is_made(each))
        return call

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
        self._hurry.on_work()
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
            self._functions |= places.functions()
        self._course.backwards.append(self._course.now())
        self._course.held_after_backwards.append(self._ledger.held_bytes())
        if self._is_in_optimizer:  # The step was given a closure.
            self._begin("optimizer")
        elif not any(self._course.optimizer_steps.values()):
            self._finish_step()
        return result

    def _before_step(self) -> None:
        if self._is_on():
            self._is_in_optimizer = True
            self._begin("optimizer")

    def _after_step(self, optimizer: Any) -> None:
        self._is_in_optimizer = False
        weights = trained_by(optimizer)
        if not self._ledger.cards:
            self._steps_on_cpu += 1
            if self._steps_on_cpu > LEAST_STEPS:
                channel.refuse("the command trains on the CPU. Tell it to use CUDA, as you would on the card itself")
            return
        self._ledger.mark_role("weights", weights)
        self._ledger.mark_role("weight gradients", (weight.grad for weight in weights if weight.is_leaf))
        self._ledger.mark_role("optimizer", tensors_in(optimizer.state))
        self._options.update(options.of_optimizer(optimizer))
        self._course.optimizer_steps.setdefault(id(optimizer), []).append(self._course.now())
        self._finish_step()

    def _finish_step(self) -> None:
        if self._course.steps():
            self._steady.on_step()
        if self._course.is_complete(self._knows_of_validation):
            self._end("stopped")
        had_begun = self._hurry.has_begun()
        self._hurry.on_step()
        if self._hurry.has_begun() and not had_begun:
            self._course.note_hurry()
            self._ledger.mark_everywhere(["hurry"])
        # A rank that leaves validation to the first may wait for that one for ever.
        if not self._has_reported and _rank_and_world()[0] > 0 and not self._course.owes_steps():
            self._has_reported = True
            channel.send(self._report("running"))

    def _judge(self, error: BaseException) -> None:
        if not self._is_on() or not isinstance(error, RuntimeError):
            return
        if ending := failures.ending_for(str(error), self._ledger.was_refused_memory):
            self._end(ending, str(error))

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
        if is_last:
            self._hurry.on_work()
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
            "sharded": self._shards.is_seen,
            "compiled": self._has_compiled,
            "pushed_on": self._hurry.may_have_ended_run(),
            "functions": sorted(self._functions),
            "recomputed": list(self._changes.recomputed_kinds),
            "layers": list(self._layers.numbers),
            "last_layer": self._layer_name,
            "data_dependent": list(self._dependence.places),
            "calls_cut_off": self._calls_cut_off,
            "rise": summary.rise(self._calls_cut_off > 0) if ending == "stopped" else None,
            "unreached_validation": self._unreached.sign(),
            "cards": self._ledger.report(summary.phase_and_step),
            **summary.facts(is_last, ending == "ended"),
            # After the ledger, which would take garbage that this has collected for cuBLAS's workspaces.
            "pace": self._steady.report() if ending in ("stopped", "ended") else {},
        }


def _is_made(parameter: Any) -> bool:
    return not torch.nn.parameter.is_lazy(parameter)


def _rank_and_world() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
