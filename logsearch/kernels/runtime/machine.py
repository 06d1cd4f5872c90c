"""Turns LLVM's code into code for this processor.

On x86-64 Linux that is one flat run of bytes, which works wherever it is put in memory. Other processors address
their constants by page, so LLVM has to link an object file each time that it is loaded.
"""

import platform
import re
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm

PREFIX = "logsearch_"
FLAT = (sys.platform, platform.machine()) == ("linux", "x86_64")


def target_machine(processor: str = "native") -> Any:
    """For this very processor, or for one that LLVM knows by this name."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    own = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    name, features = own if processor == "native" else (processor, "")
    placing = {"reloc": "pic", "codemodel": "small"} if FLAT else {"jit": True}
    return llvm.Target.from_default_triple().create_target_machine(name, features, opt=3, **placing)


def flattened(module: Any, names: Sequence[str], machine: Any) -> tuple[bytes, Sequence[int]]:
    """The code with its constants, and these functions' offsets. In one section, the assembler resolves everything."""
    body = re.sub(r"(?m)^\s*\.(?:section|text|data|globl|addrsig|cfi_).*", "", machine.emit_assembly(module))
    table = "".join(f".long {PREFIX}{name} - .Lstart\n" for name in names)
    quoted = "".join(f"\\{byte:02x}" for byte in f".text\n.Lstart:\n{table}{body}".encode())
    assembled = machine.emit_object(llvm.parse_assembly(f'module asm "{quoted}"'))
    sections = {
        section.name(): section.data() for section in llvm.ObjectFileRef.from_data(assembled).sections()
    }
    if b".rela.text" in sections:
        raise RuntimeError("the kernels refer to something outside themselves")
    return sections[b".text"], struct.unpack_from(f"{len(names)}i", sections[b".text"])


def linked(code: bytes) -> Callable[[str], int]:
    """Gives the address of each function of an object file, and owns their memory."""
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(code))
    linker.finalize_object()
    return lambda name: linker.get_function_address(PREFIX + name)
