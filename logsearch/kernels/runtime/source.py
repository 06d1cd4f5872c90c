"""Marks the code that both engines compile. Importing this does not import Numba.

Kernel code is plain Python over flat arrays, which it only indexes: both builds pass bare pointers.
The CUDA simulator runs it uncompiled, so a byte is widened with `at` before any arithmetic.
"""

import functools
import importlib
import threading
from collections.abc import Callable
from itertools import chain
from types import ModuleType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# A kernel's annotations give its arrays' element types: uint8, int32 and int64.
Bytes = Any
Ints = Any
Longs = Any
Int = Any  # an int64 that is used as 64 bits, and so must wrap

GRID_STRIDE = "range(cuda.grid(1), count, cuda.gridsize(1))"
"""The items of one GPU thread, for `with_loop`."""

HELPERS: list[Callable[..., Any]] = []
LARGE: list[Callable[..., Any]] = []
KERNELS: list[Callable[..., Any]] = []
ROUTINES: list[Callable[..., Any]] = []
_HELPER_MODULES: list[str] = []
_SIZES = {"uint8": 1, "int32": 4, "int64": 8}
_LIBRARIES = {
    "rebuilding": "reading",
    "matching": "reading",
    "set_counts": "reading",
    "shrinking": "reading",
    "screening": "reading",
    "values": "values",
    "parsing": "parsing",
    "unwrapping": "parsing",
}
_ROUTINE_MODULES = (
    "text.matching", "text.set_counts", "text.shrinking", "text.word_sets", "parse.screening", "parse.unwrapping",
)  # fmt: skip
_ELEMENTS = {"Bytes": "uint8", "Ints": "int32", "Longs": "int64", "int": None}


def shared(function: Function) -> Function:
    """A helper that kernels may call."""
    HELPERS.append(function)
    return function


def large(function: Function) -> Function:
    """A helper of which the CUDA build keeps one copy. Inlining all would double its code and compile time."""
    LARGE.append(function)
    return shared(function)


def kernel(function: Function) -> Function:
    """The work on one item, whose index is the first argument. Items may run in any order, or at once."""
    KERNELS.append(function)
    return shared(function)


@shared
def together(first: int, end: int) -> int:
    """The end of the items that a thread takes together, of those from `first` to `end` that it could.

    That is all of them. The CUDA build takes one, and so has no loops over them to hold registers.
    """
    return end


def helpers_in(module: str) -> Any:
    """Stands for a module of helpers, which is imported only when a compiler or the simulator asks for one.

    A command that runs compiled kernels then neither imports the parsers nor builds their tables.
    """
    _HELPER_MODULES.append(module)
    stand_in = ModuleType(name := f"logsearch.kernels.{module}")
    vars(stand_in)["__getattr__"] = lambda helper: getattr(importlib.import_module(name), helper)
    return stand_in


def all_kernels() -> list[Callable[..., Any]]:
    """Defines them, with every helper and routine."""
    for module in chain(["pipeline"], _ROUTINE_MODULES, _HELPER_MODULES):
        importlib.import_module(f"logsearch.kernels.{module}")
    return KERNELS


def routine(function: Function) -> Function:
    """A whole job for one CPU thread, made of kernels and their helpers, that readers call. It returns an integer."""
    ROUTINES.append(function)
    return function


@functools.cache
def element_types(function: Callable[..., Any]) -> list[str | None]:
    """For each argument, but for a kernel's index: an array's element type, or None for an integer."""
    kinds = [_ELEMENTS[kind] for name, kind in function.__annotations__.items() if name != "return"]
    return kinds if function in ROUTINES else kinds[1:]


def library_of(function: Callable[..., Any]) -> str:
    """Which of `native`'s libraries holds a kernel or a routine."""
    return _LIBRARIES.get(function.__module__.rpartition(".")[2], "indexing")


def check_arguments(function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    """Nothing else would notice a wrong array behind a bare pointer."""
    for argument, element in zip(arguments, element_types(function), strict=True):
        if element:
            assert argument.itemsize == _SIZES[element] and argument.flags.c_contiguous
        else:
            assert isinstance(argument, int)


def argument_types(function: Callable[..., Any]) -> list[Any]:
    """Numba's types for a routine, or for a kernel's loop, which takes the count first."""
    import numba

    elements = [None] * (function not in ROUTINES) + element_types(function)
    return [numba.types.CPointer(getattr(numba, name)) if name else numba.int64 for name in elements]


def implemented_by(body: Callable[..., Any]) -> Callable[..., Any]:
    """What Numba's `overload` wants: a function from argument types to the code to compile."""
    return lambda *types: body


def with_loop(function: Callable[..., Any], items: str, **names: Any) -> Callable[..., None]:
    """The kernel inside a loop over `items`, an expression of `count`. Numba cannot compile a generic `*args`."""
    arguments = ", ".join(f"a{index}" for index in range(len(element_types(function))))
    scope = {"body": function, "__name__": __name__, **names}
    exec(f"def {function.__name__}(count, {arguments}):\n for i in {items}: body(i, {arguments})", scope)
    looped: Callable[..., None] = scope[function.__name__]
    return looped


# The atomic operations, as the simulator runs them. Each returns the old value. The CUDA build
# replaces them with its own, and the CPU build, where a batch has one thread, with plain memory accesses.
_atomically = threading.Lock()


def fetch_add(array: Longs, index: Int, amount: int) -> Int:
    with _atomically:
        old = array[index]
        array[index] = old + amount
    return old


def fetch_or(array: Longs, index: Int, bits: Int) -> Int:
    with _atomically:
        old = array[index]
        array[index] = old | bits
    return old


def fetch_max(array: Longs, index: Int, value: Int) -> Int:
    with _atomically:
        old = array[index]
        array[index] = max(old, value)
    return old


def claim(array: Longs, index: Int, value: Int) -> Int:
    """Stores the value if the slot holds zero."""
    with _atomically:
        old = array[index]
        if old == 0:
            array[index] = value
    return old
