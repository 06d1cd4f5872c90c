"""Compiles one of `native`'s libraries and writes it to stdout: `LIBRARY PROCESSOR`."""

import gc
import marshal
import os
import sys
from collections.abc import Callable
from typing import Any

from logsearch.kernels.runtime import machine, source

# Kernels allocate nothing and raise nothing, so their code needs no part of Numba's runtime.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _fetch_add(array: Any, index: Any, amount: Any) -> Any:
    old = array[index]
    array[index] = old + amount
    return old


def _fetch_or(array: Any, index: Any, bits: Any) -> Any:
    old = array[index]
    array[index] = old | bits
    return old


def _fetch_max(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = max(old, value)
    return old


def _claim(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = old if old else value
    return old


def _entry(function: Callable[..., Any]) -> tuple[str, str]:
    """The LLVM IR of a routine or a kernel's loop with C's calling convention, and its name there."""
    import numba

    whole = function in source.ROUTINES
    signature = (numba.int64 if whole else numba.void)(*source.argument_types(function))
    entry = numba.cfunc(signature, _nrt=False, error_model="numpy")
    compiled = entry(function if whole else source.with_loop(function, "range(count)"))
    return compiled.inspect_llvm(), compiled.native_name


def _optimised(functions: list[Callable[..., Any]], target: Any) -> Any:
    # Numba would optimise each helper again inside each of its callers. One pass over the whole is quicker.
    os.environ["NUMBA_OPT"] = "0"
    import llvmlite.binding as llvm
    from numba.extending import overload

    from logsearch.kernels.runtime import vectors

    plain = {
        source.fetch_add: _fetch_add,
        source.fetch_or: _fetch_or,
        source.fetch_max: _fetch_max,
        source.claim: _claim,
    }
    for function, body in (
        {helper: helper for helper in source.HELPERS} | plain | vectors.replacements()
    ).items():
        overload(function, jit_options=_OPTIONS, strict=False)(source.implemented_by(body))
    module = None
    for function in functions:
        code, name = _entry(function)
        part = llvm.parse_assembly(code.replace(" nsw ", " "))  # hashes overflow, and must wrap
        part.get_function(name).name = machine.PREFIX + function.__name__
        if module is None:
            module = part
        else:
            module.link_in(part)
    assert module is not None
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith(machine.PREFIX):
            value.linkage = "internal"
    llvm.set_option("", "-inline-threshold=600")  # a call passes a record's whole row on the stack
    llvm.set_option("", "-disable-loop-idiom-all")  # which would call the C library
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(target, options)
    # Numba checks a status after every call. Proving it constant first leaves the inliner plain code.
    first = llvm.create_new_module_pass_manager()
    first.add_sroa_pass()
    first.add_instruction_combine_pass()
    first.add_ipsccp_pass()
    first.add_simplify_cfg_pass()
    first.run(module, passes)
    passes.getModulePassManager().run(module, passes)
    missing = [f.name for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
    if missing:
        raise RuntimeError(f"the kernels call outside themselves: {missing}")
    return module


def compile_library(name: str, processor: str) -> bytes:
    """The marshalled arguments of `native.Library`."""
    functions = [
        each for each in (*source.all_kernels(), *source.ROUTINES) if source.library_of(each) == name
    ]
    target, names = machine.target_machine(processor), [function.__name__ for function in functions]
    module = _optimised(functions, target)
    if machine.FLAT:
        code, offsets = machine.flattened(module, names, target)
    else:
        code, offsets = target.emit_object(module), [0] * len(names)
    counts = [len(source.argument_types(function)) for function in functions]
    return marshal.dumps(
        (code, dict(zip(names, zip(counts, offsets, strict=True), strict=True)), machine.FLAT)
    )


if __name__ == "__main__":
    gc.disable()
    sys.stdout.buffer.write(compile_library(*sys.argv[1:]))
