"""One PTX instruction as a C statement. An opcode must match a form here whole, with all its modifiers.

Registers are unsigned C variables of their own width, which each instruction reads as the type that it names.
"""

import re
from collections.abc import Callable


class UnknownPtx(Exception):
    pass


_TYPES = {"INT": "[sub](?:16|32|64)", "FLOAT": "f(?:32|64)", "ANY": "[sub](?:8|16|32|64)|f(?:32|64)|pred"}
_SPECIAL = {f"%{name}.x": f"t->{name}" for name in ("tid", "ntid", "ctaid", "nctaid")}
_ORDER = r"(?:\.(?:volatile|weak|relaxed|acquire|release|acq_rel|cta|gpu|sys))*"
_SPACE = r"(?:\.(?P<space>global|local|param))?"
_CACHING = r"(?:\.(?:nc|ca|cg|cs|lu|cv|wb|wt))*"

# The value of the first operand. a, b and c are the others as type T; B, C and D are the same as u32.
_EXPRESSIONS = {
    r"mov\.ANY|cvta(?:\.to)?\.(?:global|local)\.u64": "{a}",
    r"add\.INT|add(?:\.rn)?\.FLOAT": "{a} + {b}",
    r"sub\.INT|sub(?:\.rn)?\.FLOAT": "{a} - {b}",
    r"mul\.lo\.INT|mul(?:\.rn)?\.FLOAT": "{a} * {b}",
    r"mul\.hi\.INT": "({sign}128){a} * {b} >> {width}",
    r"mad\.lo\.INT": "{a} * {b} + {c}",
    r"mad\.hi\.INT": "(({sign}128){a} * {b} >> {width}) + {c}",
    r"div\.INT": "{b} ? (s128){a} / {b} : -1",  # a GPU does not trap
    r"rem\.INT": "{b} ? (s128){a} % {b} : -1",
    r"div\.rn\.FLOAT": "{a} / {b}",
    r"neg\.INT|neg\.FLOAT": "-{a}",
    r"abs\.INT": "{a} < 0 ? -{a} : {a}",
    r"abs\.FLOAT": "fabs({a})",
    r"min\.INT": "{a} < {b} ? {a} : {b}",
    r"max\.INT": "{a} > {b} ? {a} : {b}",
    r"and\.ANY": "{a} & {b}",
    r"or\.ANY": "{a} | {b}",
    r"xor\.ANY": "{a} ^ {b}",
    r"not\.INT": "~{a}",
    r"not\.pred|cnot\.INT": "!{a}",
    r"lop3\.b32": "lop3({a}, {b}, {c}, {D})",
    r"shl\.INT": "{B} < {width} ? (u64){a} << {B} : 0",
    r"shr\.INT": "(s128){a} >> ({B} < {width} ? {B} : {width})",
    r"shf\.l\.wrap\.b32": "((u64){b} << 32 | {a}) << ({C} & 31) >> 32",
    r"shf\.r\.wrap\.b32": "((u64){b} << 32 | {a}) >> ({C} & 31)",
    r"shf\.l\.clamp\.b32": "((u64){b} << 32 | {a}) << ({C} < 32 ? {C} : 32) >> 32",
    r"shf\.r\.clamp\.b32": "((u64){b} << 32 | {a}) >> ({C} < 32 ? {C} : 32)",
    r"popc\.INT": "__builtin_popcountll({a})",
    r"clz\.INT": "clz({a}, {width})",
    r"brev\.INT": "brev({a}, {width})",
    r"bfind\.INT": "bfind({a}, {width}, 0)",
    r"bfind\.shiftamt\.INT": "bfind({a}, {width}, 1)",
    r"bfe\.INT": "bfe({a}, {B}, {C}, {width}, '{sign}' == 's')",
    r"bfi\.INT": "bfi({a}, {b}, {C}, {D})",
    r"prmt\.b32": "prmt({a}, {b}, {c})",
    r"selp\.ANY": "{C} ? {a} : {b}",
}
_COMPARISONS = {
    "eq": "{a} == {b}", "ne": "{a} < {b} || {a} > {b}", "lt": "{a} < {b}", "le": "{a} <= {b}", "gt": "{a} > {b}",
    "ge": "{a} >= {b}", "lo": "{a} < {b}", "ls": "{a} <= {b}", "hi": "{a} > {b}", "hs": "{a} >= {b}",
    "equ": "!({a} < {b} || {a} > {b})", "neu": "{a} != {b}", "ltu": "!({a} >= {b})", "leu": "!({a} > {b})",
    "gtu": "!({a} <= {b})", "geu": "!({a} < {b})", "num": "!isunordered({a}, {b})", "nan": "isunordered({a}, {b})",
}  # fmt: skip
_ATOMICS = {
    "add": "old + {a}", "and": "old & {a}", "or": "old | {a}", "xor": "old ^ {a}", "exch": "{a}",
    "min": "old < {a} ? old : {a}", "max": "old > {a} ? old : {a}", "cas": "old == {a} ? {b} : old",
}  # fmt: skip
_ROUNDINGS = {"rzi": "trunc", "rmi": "floor", "rpi": "ceil", "rni": "nearbyint"}

Form = Callable[[re.Match[str], list[str], int], str]
_FORMS: list[tuple[re.Pattern[str], Form]] = []


def identifier(name: str) -> str:
    if not re.fullmatch(r"[%$A-Za-z_][\w$]*", name):
        raise UnknownPtx(f"unknown operand {name}")
    return "v_" + name.replace("%", "R").replace("$", "_S")


def _value(operand: str) -> str:
    if operand in _SPECIAL:
        return _SPECIAL[operand]
    if operand.startswith("!"):
        return f"!{_value(operand[1:])}"
    if re.fullmatch(r"0[dfDF][0-9A-Fa-f]+", operand):
        return f"0x{operand[2:]}ull"
    if re.fullmatch(r"-?(?:\d+|0x[0-9A-Fa-f]+)U?", operand):
        return operand.removesuffix("U") + "ull"
    return f"(u64){identifier(operand)}"


def _read(kind: str, operand: str) -> str:
    if kind == "pred":
        return f"({_value(operand)} != 0)"
    return f"as_{kind}({_value(operand)})" if kind[0] == "f" else f"(({kind}){_value(operand)})"


def _write(kind: str, operand: str, value: str) -> str:
    """A register that is wider than the type gets the value extended by the type's sign."""
    target = "(void)" if operand == "_" else f"{identifier(operand)} = "
    return f"{target}bits_{kind}({value});" if kind[0] == "f" else f"{target}({kind})({value});"


def _elements(operand: str) -> list[str]:
    return [element.strip() for element in operand.strip("{}").split(",")]


def _filled(template: str, kind: str, sources: list[str]) -> str:
    typed = {name: _read(kind, source) for name, source in zip("abcd", sources, strict=False)}
    narrow = {name: _read("u32", source) for name, source in zip("ABCD", sources, strict=False)}
    return template.format(**typed, **narrow, width=kind[1:], sign="s" if kind[0] == "s" else "u")


def _pointer(space: str | None, operand: str, size: int, writes: bool, line: int) -> str:
    address = " + ".join(_value(term.strip()) for term in operand.strip("[]").split("+"))
    if space == "param":
        return f"(void *)({address})"
    return f"checked(t, {(space or 'generic').upper()}, {address}, {size}, {writes:d}, {line})"


def _form(pattern: str) -> Callable[[Form], Form]:
    def register(form: Form) -> Form:
        _FORMS.append((re.compile(re.sub("|".join(_TYPES), lambda m: f"(?:{_TYPES[m[0]]})", pattern)), form))
        return form

    return register


@_form(r"mov\.b(?P<width>16|32|64)")
def _move(opcode: re.Match[str], operands: list[str], line: int) -> str:
    """Either side may be a vector of narrower registers."""
    kind, (targets, sources) = f"u{opcode['width']}", map(_elements, operands)
    width = int(opcode["width"]) // max(len(targets), len(sources))
    whole = " | ".join(f"(u64){_read(f'u{width}', part)} << {i * width}" for i, part in enumerate(sources))
    parts = (_write(kind, part, f"whole >> {i * width}") for i, part in enumerate(targets))
    if len(sources) == len(targets) == 1:
        return _write(kind, targets[0], _read(kind, sources[0]))
    return f"{{ u64 whole = {whole if len(sources) > 1 else _value(sources[0])}; {' '.join(parts)} }}"


def _expression(template: str) -> Form:
    def form(opcode: re.Match[str], operands: list[str], line: int) -> str:
        kind = opcode[0].rpartition(".")[2]
        return _write(kind, operands[0], _filled(template, kind, operands[1:]))

    return form


for _pattern, _template in _EXPRESSIONS.items():
    _form(_pattern)(_expression(_template))


@_form(r"(?:mul|mad)\.wide\.(?P<sign>[su])(?P<width>16|32)")
def _widening(opcode: re.Match[str], operands: list[str], line: int) -> str:
    kind, wide = opcode["sign"] + opcode["width"], f"{opcode['sign']}{2 * int(opcode['width'])}"
    product = f"({wide}){_read(kind, operands[1])} * {_read(kind, operands[2])}"
    return _write(wide, operands[0], " + ".join([product, *(_read(wide, term) for term in operands[3:])]))


@_form(rf"setp\.(?P<test>{'|'.join(_COMPARISONS)})(?:\.(?P<joined>and|or|xor))?\.(?P<kind>INT|FLOAT)")
def _compare(opcode: re.Match[str], operands: list[str], line: int) -> str:
    test = _filled(_COMPARISONS[opcode["test"]], opcode["kind"], operands[1:3])
    if opcode["joined"]:
        operator = {"and": "&", "or": "|", "xor": "^"}[opcode["joined"]]
        test = f"({test}) {operator} {_read('pred', operands[3])}"
    return _write("pred", operands[0], test)


@_form(r"cvt\.(?P<to>[su]\d+|f64(?=\.f32))\.(?P<of>[su]\d+|(?<=f64\.)f32)")
@_form(r"cvt\.rn\.(?P<to>FLOAT)\.(?P<of>[su]\d+|f64)")
def _convert(opcode: re.Match[str], operands: list[str], line: int) -> str:
    return _write(opcode["to"], operands[0], _read(opcode["of"], operands[1]))


@_form(rf"cvt\.(?P<rounding>{'|'.join(_ROUNDINGS)})\.(?P<to>[suf]\d+)\.(?P<of>FLOAT)")
def _round(opcode: re.Match[str], operands: list[str], line: int) -> str:
    kind, whole = opcode["to"], f"{_ROUNDINGS[opcode['rounding']]}({_read(opcode['of'], operands[1])})"
    value = whole if kind[0] == "f" else f"clamped({whole}, {kind[1:]}, {kind[0] == 's':d})"
    return _write(kind, operands[0], value)


@_form(rf"(?P<way>ld|st){_ORDER}{_SPACE}{_CACHING}(?:\.v[24])?\.(?P<kind>[subf]\d+)")
def _access(opcode: re.Match[str], operands: list[str], line: int) -> str:
    kind, writes = opcode["kind"].replace("f", "b"), opcode["way"] == "st"
    registers, address = _elements(operands[writes]), operands[not writes]
    pointer = _pointer(opcode["space"], address, len(registers) * int(kind[1:]) // 8, writes, line)
    moves = (
        f"p[{i}] = {_read(kind, register)};" if writes else _write(kind, register, f"p[{i}]")
        for i, register in enumerate(registers)
    )
    return f"{{ volatile {kind} *p = {pointer}; {' '.join(moves)} }}"


@_form(rf"(?P<way>atom|red){_ORDER}(?:\.global)?{_ORDER}\.(?P<operation>{'|'.join(_ATOMICS)})\.(?P<kind>INT)")
def _atomic(opcode: re.Match[str], operands: list[str], line: int) -> str:
    kind, (result, address, *sources) = opcode["kind"], ["_"] * (opcode["way"] == "red") + operands
    pointer = _pointer("global", address, int(kind[1:]) // 8, True, line)
    new = _filled(_ATOMICS[opcode["operation"]], kind, sources)
    swap = f"__atomic_compare_exchange_n(p, &old, {new}, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)"
    return f"{{ {kind} *p = {pointer}, old = *p; while (!{swap}); {_write(kind, result, 'old')} }}"


@_form(r"membar\.(?:cta|gl|sys)|fence(?:\.sc|\.acq_rel)?\.(?:cta|gpu|sys)")
def _fence(opcode: re.Match[str], operands: list[str], line: int) -> str:
    return "__atomic_thread_fence(__ATOMIC_SEQ_CST);"


@_form(r"bra(?:\.uni)?")
def _branch(opcode: re.Match[str], operands: list[str], line: int) -> str:
    return f"goto {identifier(operands[0])};"


@_form(r"brx\.idx(?:\.uni)?")
def _branch_by_index(opcode: re.Match[str], operands: list[str], line: int) -> str:
    index, targets = _read("u32", operands[0]), identifier(operands[1])
    beyond = f'fail(t, "branch out of its table", {index}, {line});'
    return f"{{ if ({index} >= sizeof {targets} / sizeof(void *)) {beyond} goto *{targets}[{index}]; }}"


@_form(r"call(?:\.uni)?")
def _call(opcode: re.Match[str], operands: list[str], line: int) -> str:
    (function,) = (operand for operand in operands if operand[0] != "(")
    names = re.findall(r"[\w$%]+", " ".join(operand for operand in operands if operand[0] == "("))
    return f"{identifier(function)}({', '.join(['t', *map(identifier, names)])});"


@_form(r"ret(?:\.uni)?")
def _return(opcode: re.Match[str], operands: list[str], line: int) -> str:
    return "goto done;"


@_form(r"trap")
def _trap(opcode: re.Match[str], operands: list[str], line: int) -> str:
    return f'fail(t, "trap", 0, {line});'


def statement(text: str, line: int) -> str:
    """`text` is an instruction without its semicolon, and `line` is for reporting a fault."""
    guard, opcode, rest = re.fullmatch(r"(?:@(\S+)\s+)?([^\s(]+)(.*)", text, re.DOTALL).groups()
    operands = re.findall(r"\{[^}]*\}|\[[^]]*\]|\([^)]*\)|[^\s,]+", rest)
    for pattern, form in _FORMS:
        if match := pattern.fullmatch(opcode):
            return (f"if ({_value(guard)}) " if guard else "") + form(match, operands, line)
    raise UnknownPtx(f"unknown instruction {opcode} at line {line}")
