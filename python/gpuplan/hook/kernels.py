"""A way in front of an operator's CUDA kernel, which compiled code and other kernels pass too."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from .compiled import uncompiled

_libraries: list[Any] = []  # Their kernels last as long as they do.


def intercept(namespace: str, names: tuple[str, ...], around: Callable[..., Any]) -> None:
    """`around` gets the operator, a function that runs its kernel, and its arguments."""

    def kernel(operator: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        run = functools.partial(operator.redispatch, keys.remove(torch._C.DispatchKey.BackendSelect), *args, **kwargs)
        is_real = args[0].is_cuda and not torch._C._meta_in_tls_dispatch_include()  # Not one of the compiler's fakes.
        return around(operator, run, args, kwargs) if is_real else run()

    _libraries.append(torch.library.Library(namespace, "IMPL"))
    for name in names:
        packet, _, overload = name.partition(".")
        operator = getattr(getattr(getattr(torch.ops, namespace), packet, None), overload or "default", None)
        if operator is not None:
            _libraries[-1].impl(
                name, uncompiled(functools.partial(kernel, operator)), "BackendSelect", with_keyset=True
            )
