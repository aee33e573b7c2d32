"""The numba options that every CPU kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. NaN and infinity keep their meaning: bounds checks rely on them."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"contract", "reassoc", "arcp", "nsz"},
    }
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home folder can be written to.
        return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into each place that calls it."""
    return cast(Function, numba.njit(inline="always")(function))
