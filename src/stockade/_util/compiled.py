"""Compiles hot loops. Importing this loads numba, so import its users late.

A user's first run waits for the compiler. It is slow on array expressions, on NumPy's functions and
above all on `array[:] = other`, and it works through a callee again for each caller above it.
"""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without numba's runtime no references are counted, which takes much code out of every function.
_NO_ALLOCATION = {"_nrt": False}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if some folder can be written."""
    return _cached(function)


def compiled_in_place(function: Function) -> Function:
    """As `compiled`, but quicker to compile, for a function that makes and returns no array."""
    return _cached(function, **_NO_ALLOCATION)


def subroutine(function: Function) -> Function:
    """As `compiled_in_place`, and quicker still, for a function that only compiled code calls."""
    return cast(Function, register_jitable(**_OPTIONS, **_NO_ALLOCATION)(function))


def record(**fields: type) -> np.dtype[np.void]:
    """A type for arrays of records, whose fields compiled code reads as attributes."""
    return np.dtype(list(fields.items()), align=True)


def _cached(function: Function, **options: bool) -> Function:
    jit = partial(numba.njit, nogil=True, **_OPTIONS, **options)
    try:
        dispatcher = jit(cache=True)(function)
    except RuntimeError:  # numba has no other way to say that it found no such folder.
        dispatcher = jit()(function)
    if dispatcher is not function:  # NUMBA_DISABLE_JIT leaves it as it is.
        dispatcher.compile = partial(_compile, dispatcher.compile)
    return cast(Function, dispatcher)


def _compile(compile: Callable[[Any], Any], types: tuple[Any, ...]) -> Any:
    """Compile for these types of argument, and not anew for each constant that a caller passes.

    The compiler makes so many objects that the garbage collector would run again and again.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        return compile(tuple(map(numba.types.unliteral, types)))
    finally:
        if was_enabled:
            gc.enable()


# Python keeps frames in chunks of 16 kB, and asks the system for one whenever a call crosses their
# edge, as the compiler's deep calls do all the time. A frame this large brings one roomy chunk.
_compile.__code__ = _compile.__code__.replace(co_stacksize=2**16)
