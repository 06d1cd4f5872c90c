"""A PTX module as C: registers become variables, labels stay labels, and functions stay functions."""

import re
from typing import NamedTuple

from tests.kernels.ptx.instructions import UnknownPtx, identifier, statement

_PIECE = re.compile(
    r"""\s*(?P<piece>
        (?P<ignored>\.(?:version|target|address_size|loc|file)\b[^\n]* | \.pragma[^;]*;)
      | (?:\.(?:visible|weak)\s+)? \.(?P<kind>entry|func) \s* (?P<result>\([^)]*\))? \s* (?P<function>[\w$]+)
            \s* (?P<parameters>\([^)]*\))? [^{;]* (?P<opening>[{;])
      | (?P<brace>[{}])
      | (?P<table>[\w$]+) \s*:\s* \.branchtargets (?P<targets>[^;]*);
      | (?P<label>[\w$]+) \s*:
      | (?P<statement>[^;]+);
    )""",
    re.VERBOSE,
)
_VARIABLE = re.compile(
    r"(?:\.(?:common|visible|weak)\s+)?\.(?P<space>global|local|param)\s+(?:\.align\s+(?P<align>\d+)\s+)?"
    r"\.[subf](?P<width>\d+)\s+(?P<name>[\w$]+)(?:\[(?P<count>\d+)\])?(?:\s*=\s*\{?(?P<values>[-\d\s,]*)\}?)?"
)
_BRANCH = re.compile(r"(?:@\S+\s+)?(?:bra|brx|ret)\b")


class Translation(NamedTuple):
    code: str  # to follow runtime.h
    parameters: int  # of the kernel, each of 64 bits
    basic_blocks: int


def _registers(text: str) -> str:
    _, kind, names = text.split(None, 2)
    declared = []
    for name, count in re.findall(r"([%\w$]+)(?:<(\d+)>)?", names):
        declared += [f"{name}{number}" for number in range(int(count))] if count else [name]
    return f"{kind[1:].replace('f', 'b')} {', '.join(map(identifier, declared))};"


def _variable(found: re.Match[str], tables: list[str]) -> str:
    name, alignment = identifier(found["name"]), found["align"] or int(found["width"]) // 8
    array = f"b{found['width']} {name}[{found['count'] or 1}] __attribute__((aligned({alignment})))"
    region = f"struct region region_{name} = {{(u64){name}, sizeof {name}"
    if found["space"] == "param":
        return f"{array};"
    if found["space"] == "local":
        return f"{array}; memset({name}, GARBAGE, sizeof {name}); {region}, t->locals}}; t->locals = &region_{name};"
    if (
        found["count"] is None and found["values"] is None
    ):  # Numba's environment pointers, which no code reads
        return ""
    previous = tables[-1]
    tables.append(f"&region_{name}")
    return f"static {array} = {{{found['values'] or 0}}}; static const {region}, {previous}}};"


def _parameters(header: re.Match[str]) -> list[str]:
    """Each is passed as a pointer to its bytes, the result first."""
    lists = (header["result"] or "") + (header["parameters"] or "")
    return [identifier(name) for name in re.findall(r"([\w$]+)(?:\[\d+\])?\s*[,)]", lists)]


def translate(ptx: str) -> Translation:
    """Raises UnknownPtx for anything that it does not know."""
    ptx = re.sub(r"//[^\n]*", "", ptx).rstrip()
    code, tables, kernels = [], ["0"], []
    position, counted, line, depth = 0, 0, 1, 0
    basic_blocks = instructions = 0  # so far, and in the current one
    while position < len(ptx):
        if not (piece := _PIECE.match(ptx, position)):
            raise UnknownPtx(f"unknown text after line {line}")
        line += ptx.count("\n", counted, piece.start("piece"))
        position, counted = piece.end(), piece.start("piece")
        text = (piece["statement"] or "").strip()
        instructions += bool(text) and not text.startswith(".")
        if instructions and (piece["label"] or _BRANCH.match(text)):
            code.append(f"t->ran[{basic_blocks}] += {instructions};")
            basic_blocks, instructions = basic_blocks + 1, 0
        if piece["function"]:
            name, parameters = identifier(piece["function"]), _parameters(piece)
            code.append(f"static void {name}(struct thread *t{''.join(f', void *{p}' for p in parameters)})")
            depth = int(piece["opening"] == "{")
            code.append("{ const struct region *outer = t->locals;" if depth else ";")
            kernels += [(name, len(parameters))] * (piece["kind"] == "entry")
        elif piece["brace"]:
            depth += 1 if piece["brace"] == "{" else -1
            code.append(piece["brace"] if depth else "done: t->locals = outer; }")
        elif piece["table"]:
            targets = ", ".join(f"&&{identifier(target.strip())}" for target in piece["targets"].split(","))
            code.append(f"static void *{identifier(piece['table'])}[] = {{{targets}}};")
        elif piece["label"]:
            code.append(f"{identifier(piece['label'])}:;")
        elif text:
            if text.startswith(".reg"):
                code.append(_registers(text))
            elif variable := _VARIABLE.fullmatch(text):
                code.append(_variable(variable, tables))
            else:
                code.append(statement(text, line))
    ((kernel, count),) = kernels
    arguments = "".join(f", arguments + {index}" for index in range(count))
    code.append(f"static const struct region *tables(void) {{ return {tables[-1]}; }}")
    code.append(f"static void entry(struct thread *t, u64 *arguments) {{ {kernel}(t{arguments}); }}")
    return Translation("\n".join(code), count, max(basic_blocks, 1))
