"""Writes down the operators that a module runs, and when Python lets go of each tensor."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from .operators import CASTS, RULES, Arguments, Layer, dtype_name, is_mask_selection
from .residents import whole
from .shapes import KnownShapes
from .steps import Code, Scope, Section, Step, Unmodelled

DTYPES = {"float", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8", "uint8", "bool"}


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [item for item in tree_flatten(value)[0] if isinstance(item, torch.Tensor)]


def _bind(func: Any, args: Any, kwargs: dict[str, Any]) -> Arguments:
    values = {}
    for position, parameter in enumerate(func._schema.arguments):
        values[parameter.name] = (
            args[position] if position < len(args) else kwargs.get(parameter.name, parameter.default_value)
        )
    name = func.overloadpacket.__name__
    in_place = name.endswith("_") and not name.endswith("__")
    first, second, *_ = [*values.values(), None, None]
    return Arguments(
        **{**values, "x": first, "second": second, "op": name[:-1] if in_place else name, "inplace": in_place}
    )


class Recorder(TorchDispatchMode):
    """Runs below autograd, where operators such as `linear` and `attention` still arrive whole."""

    def __init__(self, known: dict[int, tuple[str, bool]]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.section = Section()
        self.modules: list[tuple[str, bool]] = [("", False)]  # The names of those running, and whether each is a leaf.
        self.scopes: list[Scope] = []
        self.autocasts = [""]
        self.paused = False
        self.stray_weights: list[torch.Tensor] = []  # Parameters that were used but not known.
        # Other tensors that were used without having been made here. One of the host's would not work on the card, so
        # it is there too: the user's code has asked whether there is a GPU, and has been told no.
        self.strays: list[weakref.ref[torch.Tensor]] = []
        self._names = {key: name for key, (name, _) in known.items()}
        self._differentiable = {name for name, needs_grad in known.values() if needs_grad}
        self._locals: dict[str, weakref.ref[torch.Tensor]] = {}
        self._count = 0
        self._shapes = KnownShapes()
        self._decomposing = 0
        self._dtypes_read = [""]  # For each running module, the float32 variable whose dtype it looked at last.

    def adopt(self, tensor: torch.Tensor, name: str) -> None:
        """Names an input or a target, which outlives the trace."""
        self._names[id(tensor)] = name

    def enter_module(self, name: str, is_leaf: bool) -> None:
        self.modules.append((name, is_leaf))
        self.scopes.append(Scope())
        self._dtypes_read.append("")

    def leave_module(self) -> Scope:
        self.modules.pop()
        self._dtypes_read.pop()
        return self.scopes.pop()

    def note_dtype_read(self, tensor: torch.Tensor) -> None:
        self._dtypes_read[-1] = self._names.get(id(tensor), self._dtypes_read[-1])

    def float_type(self, converted: torch.Tensor | None = None) -> dict[str, Any]:
        """The arguments for a dtype that is float32 in this run: that of the tensor it was read from, or itself."""
        name = self._dtypes_read[-1]
        if not name or name == self._names.get(id(converted)):
            return {"dtype": "float32"}
        if name in self._names.values():
            return {"like": Code(name)}
        # The tensor is gone, so an empty one stands in for it from the time it was made.
        steps = self.section.steps
        at = next((at for at in reversed(range(len(steps))) if name in steps[at].outputs), None)
        if at is None:
            return {"dtype": "float32"}
        stand_in = Step("tensor", {"shape": [0], "like": Code(name)}, [self._new_name()], scopes=steps[at].scopes)
        stand_in.drops, steps[at].drops = steps[at].drops, []
        steps.insert(at + 1, stand_in)
        return {"like": Code(stand_in.outputs[0])}

    def live_locals(self) -> dict[str, torch.Tensor]:
        return {name: tensor for name, ref in self._locals.items() if (tensor := ref()) is not None}

    def needs_grad(self, tensor: torch.Tensor) -> bool:
        return self._names.get(id(tensor)) in self._differentiable

    @contextlib.contextmanager
    def pause(self) -> Iterator[None]:
        before, self.paused = self.paused, True
        try:
            yield
        finally:
            self.paused = before

    def _forget(self, key: int, name: str) -> None:
        del self._names[key], self._locals[name]
        if self.section.steps:
            self.section.steps[-1].drops.append(name)

    def _name_result(self, tensor: torch.Tensor) -> str:
        if id(tensor) not in self._names:
            key = id(tensor)
            name = self._names[key] = self._new_name()
            self._locals[name] = weakref.ref(tensor, lambda _: self._forget(key, name))
        return self._names[id(tensor)]

    def _new_name(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def refer(self, value: Any, temporaries: list[str]) -> Any:
        """Tensors become variables. One from the host, or from before the trace, is placed on the device first."""
        if isinstance(value, list | tuple):
            return [self.refer(item, temporaries) for item in value]
        if isinstance(value, torch.Tensor):
            if id(value) in self._names:
                return Code(self._names[id(value)])
            if isinstance(value, torch.nn.Parameter):
                self.stray_weights.append(value)
            elif value.dim() > 0:
                self.strays.append(weakref.ref(whole(value)))
            value = Layer("tensor", shape=list(value.shape), dtype=dtype_name(value.dtype))
        if not isinstance(value, Layer):
            return value
        name = self._new_name()
        self._append(value, temporaries).outputs.append(name)
        temporaries.append(name)
        return Code(name)

    def _append(self, layer: Layer, temporaries: list[str]) -> Step:
        arguments = {key: self.refer(value, temporaries) for key, value in layer.arguments.items()}
        module, is_leaf = self.modules[-1]
        name = module if is_leaf else f"{module}.{layer.op}".lstrip(".")
        step = Step(layer.op, arguments, gives_list=layer.gives_list, name=name, no_grad=not torch.is_grad_enabled())
        step.autocast, step.scopes = self.autocasts[-1], tuple(self.scopes)
        self.section.steps.append(step)
        return step

    def emit(self, layer: Layer, results: list[torch.Tensor], differentiable: bool) -> None:
        temporaries: list[str] = []
        step = self._append(layer, temporaries)
        step.drops += temporaries
        for result in results:
            if dtype_name(result.dtype) not in DTYPES:
                raise self.unmodelled(f"a tensor of {result.dtype}")
            step.outputs.append(self._name_result(result))
            step.shapes.append(tuple(result.shape))
            if differentiable and result.is_floating_point() and layer.op != "detach":
                self._differentiable.add(step.outputs[-1])

    def unmodelled(self, what: str) -> Unmodelled:
        module = self.modules[-1][0]
        place = f"the module '{module}'" if module else "the top-level module"
        return Unmodelled(
            f"cannot model {what} in {place}; rewrite it with other operators, or wrap it in a torch.autograd.Function"
        )

    def _fresh(self, result: torch.Tensor, a: Arguments, operands: list[torch.Tensor]) -> Layer:
        """A result that no gradient flows through is just a new tensor."""
        on_card = [operand for operand in operands if operand.is_meta]
        same_shape = next((t for t in on_card if t.shape == result.shape and not a.op.startswith("new_")), None)
        same_type = next((t for t in on_card if t.dtype == result.dtype), None)
        precision: dict[str, Any] = {"dtype": dtype_name(result.dtype)}
        if result.dtype == torch.float32 and getattr(a, "dtype", None) is not None:
            precision = self.float_type()
        elif result.dtype == torch.float32:
            precision = {"dtype": "float32"} if same_type is None else {"like": same_type}
        if same_shape is None:
            return Layer("tensor", shape=list(result.shape), **precision)
        like = precision.get("like", same_shape)
        if like is same_shape or self.refer(same_shape, []) == like:
            return Layer("tensor", **{**precision, "like": same_shape})
        return Layer("tensor", shape=list(result.shape), like=like)

    def _run(self, func: Any, args: Any, kwargs: dict[str, Any], a: Arguments) -> Any:
        if is_mask_selection(a):
            axis, mask = len(a.indices) - 1, a.indices[-1]
            return a.x.new_empty(*a.x.shape[:axis], mask.numel(), *a.x.shape[axis + mask.dim() :])
        if a.op not in ("to", "_to_copy"):
            args = tree_map(lambda t: t.to("meta") if torch.is_tensor(t) and t.dim() > 0 else t, args)
        result = self._shapes.run(func, args, kwargs)
        # Where PyTorch hands back the operand itself, another layout or precision might not.
        return result.view_as(result) if result is a.x and not a.inplace else result

    def _cast(self, value: Any, layer: str) -> Any:
        if not (torch.is_tensor(value) and value.is_meta and value.is_floating_point()):
            return value
        result = value.view_as(value)
        self.emit(Layer(layer, x=value), [result], torch.is_grad_enabled() and self.needs_grad(value))
        return result

    def _decomposed(self, func: Any, args: Any, kwargs: dict[str, Any], cast: str | None) -> Any:
        if cast:
            args = tree_map(lambda value: self._cast(value, cast), args)
        self._decomposing += 1
        try:
            with self:
                return func.decompose(*args, **kwargs)
        finally:
            self._decomposing -= 1

    def _record_in_place_on_view(self, view: torch.Tensor) -> None:
        base = view._base
        if base is not None and self._names.get(id(base)) in self._locals and self.needs_grad(view):
            self.emit(Layer("assign", x=base, source=view), [base], True)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = tensors_in((args, kwargs))
        to_device = any(str(value) == "meta" for value in (*args, *kwargs.values()) if isinstance(value, torch.device))
        if self.paused or not (to_device or any(t.is_meta for t in operands)):
            return func(*args, **kwargs)
        a = _bind(func, args, kwargs)
        if a.op in (
            "_local_scalar_dense",
            "item",
            "is_nonzero",
            "nonzero",
            "equal",
            "unique_dim",
            "_unique2",
            "masked_select",
        ):
            raise self.unmodelled(f"{func}, whose result depends on the data,")
        differentiable = torch.is_grad_enabled() and any(map(self.needs_grad, operands))
        translate = RULES.get(a.op) if func.namespace == "aten" else None
        result = self._run(func, args, kwargs, a) if translate else None
        a.float_type, a.is_inner = self.float_type, self._decomposing > 0
        layer = translate(a, result) if translate else None
        if layer is None:
            result = self._decomposed(func, args, kwargs, CASTS.get(a.op))
            if result is not NotImplemented:
                return result
            return self._without_rule(func, lambda: self._run(func, args, kwargs, a), a, operands, differentiable)
        if not (a.inplace and not differentiable and self._names.get(id(a.x)) not in self._locals):
            self.emit(layer, tensors_in(result), differentiable)
        if a.inplace:
            self._record_in_place_on_view(a.x)
        return result

    def _without_rule(
        self, func: Any, run: Callable[[], Any], a: Arguments, operands: list[torch.Tensor], differentiable: bool
    ) -> Any:
        try:
            result = run()
        except NotImplementedError as error:
            raise self.unmodelled(f"the operator {func}") from error
        results = tensors_in(result)
        makes_new = a.op.startswith("new_") or a.op.endswith("_like")
        flows = differentiable and not makes_new and any(t.is_floating_point() or t.is_complex() for t in results)
        if flows or func.is_view or any(t.is_complex() for t in results):
            raise self.unmodelled(f"the operator {func}")
        for one in [] if a.inplace else results:
            self.emit(self._fresh(one, a, operands), [one], False)
        return result
