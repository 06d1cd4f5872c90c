"""Compiles the kernels for this processor and writes an object file to stdout. `cpu.py` runs it."""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

from logsearch.kernels import source
from logsearch.kernels.cpu import target_machine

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


def _claim(array: Any, index: Any, value: Any) -> Any:
    old = array[index]
    array[index] = old if old else value
    return old


def _entry(kernel: Callable[..., None]) -> tuple[str, str]:
    """The LLVM IR of a kernel's loop with C's calling convention, and its name there."""
    import numba

    entry = numba.cfunc(numba.void(*source.argument_types(kernel)), _nrt=False, error_model="numpy")
    compiled = entry(source.with_loop(kernel, "range(count)"))
    return compiled.inspect_llvm(), compiled.native_name


def compile_kernels() -> bytes:
    # Numba would optimise each helper again inside each of its callers. One pass over the whole is quicker.
    os.environ["NUMBA_OPT"] = "0"
    import llvmlite.binding as llvm
    from numba.extending import overload

    plain = {source.fetch_add: _fetch_add, source.fetch_or: _fetch_or, source.claim: _claim}
    for function, body in [*plain.items(), *((helper, helper) for helper in source.HELPERS)]:
        overload(function, jit_options=_OPTIONS, strict=False)(source.implemented_by(body))
    module = None
    for kernel in source.KERNELS:
        code, name = _entry(kernel)
        part = llvm.parse_assembly(code)
        part.get_function(name).name = f"logsearch_{kernel.__name__}"
        if module is None:
            module = part
        else:
            module.link_in(part)
    assert module is not None
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and not value.name.startswith("logsearch_"):
            value.linkage = "internal"
    llvm.set_option("", "-inline-threshold=600")  # a call passes a record's whole row on the stack
    machine = target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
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
    machine_code: bytes = machine.emit_object(module)
    return machine_code


if __name__ == "__main__":
    gc.disable()
    sys.stdout.buffer.write(compile_kernels())
