"""Names the modules, and marks in the ledger where each one's work starts and ends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from torch.nn.parameter import is_lazy

from .inputs import CONVOLUTION
from .kernels import intercept
from .ledger import Ledger

# Kept on the module, so that its replicas and its averaged copy have it too.
_NAME = "_plan_name"


def _hides_convolution(module: Any) -> bool:
    """Only a module without children is marked as a layer, and only one of PyTorch's own classes as a convolution."""
    if isinstance(module, CONVOLUTION):
        return bool(module._modules)
    return any(not is_lazy(weight) and weight.dim() > 3 for weight in module.parameters(recurse=False))


class Layers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._roots: Counter[str] = Counter()
        self._marks_bare_convolutions = False
        self.numbers: dict[tuple[str, str, bool], int] = {}  # By name, class and whether it is a convolution.

    def name_all(self, root: Any) -> None:
        if _NAME in vars(root):
            return
        kind = type(root).__name__
        self._roots[kind] += 1
        for name, module in root.named_modules(prefix=kind + (f"#{self._roots[kind]}" * (self._roots[kind] > 1))):
            vars(module).setdefault(_NAME, name)
            if _hides_convolution(module):
                self.mark_bare_convolutions()

    @staticmethod
    def name_of(module: Any) -> str:
        return str(vars(module).get(_NAME, type(module).__name__))

    def mark_bare_convolutions(self) -> None:
        """For those that are no layer, as in compiled code. cuDNN's workspace has to be told from tensors there too."""
        if self._marks_bare_convolutions:
            return
        self._marks_bare_convolutions = True

        def convolve(operator: Any, run: Callable[[], Any], args: Any, kwargs: Any) -> Any:
            self._ledger.mark(args[0].device.index, ["convolve", True])
            result = run()
            self._ledger.mark(args[0].device.index, ["convolve", False])
            return result

        intercept("aten", ("convolution", "convolution_backward"), convolve)

    def run(self, module: Any, first_input: Any, forward: Callable[[], Any]) -> Any:
        is_convolution = isinstance(module, CONVOLUTION)
        key = (self.name_of(module), type(module).__name__, is_convolution)
        number = self.numbers.setdefault(key, len(self.numbers))
        index, has_dgrad = first_input.device.index, first_input.requires_grad
        mark = self._ledger.mark
        mark(index, ["enter", number])
        output = forward()
        mark(index, ["leave"])
        node = getattr(output, "grad_fn", None)
        if is_convolution and node is not None:
            node.register_prehook(lambda _: mark(index, ["differentiate", number, has_dgrad]))
            node.register_hook(lambda *_: mark(index, ["leave"]))
        return output
