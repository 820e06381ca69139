"""MLIR text, in and out."""

from __future__ import annotations

import re
from io import StringIO
from math import prod
from pathlib import Path
from textwrap import dedent
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from blueprinting.adapters.xdsl.ir.dialects import new_context
from blueprinting.adapters.xdsl.ir.encoding import encode
from blueprinting.errors import InputError, InvalidIR, LimitError, describe
from blueprinting.files import naming, read_text

_SEPARATOR = re.compile(r"^[ \t]*// -----.*$", re.MULTILINE)
_CODE = re.compile(r"^[ \t]*(?!//)\S", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_SPLAT = re.compile(r'dense<[^<>\["]+>\s*:\s*\w+<(\d+(?:x\d+)*)x')
_MOST_ELEMENTS = 2**27
_FIX = "correct it, or, if xDSL lacks that syntax, use mlir-opt --mlir-print-op-generic"


class _Printer(Printer):
    def print_region(self, region: Region, *arguments: Any, **options: Any) -> None:
        if len(region.blocks) > 1:  # else scf.execute_region may leave out its branches
            options.pop("print_block_terminators", None)
        super().print_region(region, *arguments, **options)


def print_op(op: Operation, *, generic: bool = False) -> str:
    stream = StringIO()
    try:
        _Printer(stream=stream, print_generic_format=generic).print_op(op)
    except Exception:  # a custom printer may assume that its operation verifies
        if generic:
            raise
        return print_op(op, generic=True)
    return stream.getvalue()


def show(module: ModuleOp) -> str:
    """The module's text, without the `builtin.module` around it where a parser would supply it."""
    text = print_op(module)
    first, *body = text.split("\n")
    is_implied = first == "builtin.module {" and not isinstance(module.ops.first, ModuleOp | None)
    return dedent("\n".join(body[:-1])) if is_implied else text


def parse(text: str, lines_before: int = 0) -> ModuleOp:
    case = f"the case from line {lines_before + 1}"
    try:
        _refuse_vast_splats(text, case)
        module = Parser(new_context(), text).parse_module()
        encode(module)  # xDSL reads some attributes that it cannot print
    except ParseError as error:
        line = lines_before + text.count("\n", 0, error.span.start) + 1
        raise InputError(f"line {line}: {error.msg.rstrip('.')}; {_FIX}") from None
    except RecursionError:
        raise LimitError(f"{case} nests too deeply for xDSL; use a flatter one") from None
    except InvalidIR as error:
        raise InputError(f"{case}: {error}; take that attribute out") from None
    except LimitError:
        raise
    except Exception as error:  # noqa: BLE001 - a dialect's own parser may raise anything
        raise InputError(f"{case}: {describe(error)}; {_FIX}") from None
    return module


def _refuse_vast_splats(text: str, case: str) -> None:
    """xDSL stores each element of `dense<0> : tensor<...>`, so one line can take gigabytes."""
    shapes = _SPLAT.findall(_COMMENT.sub("", text))
    if sum(prod(map(int, shape.split("x"))) for shape in shapes) > _MOST_ELEMENTS:
        raise LimitError(
            f"{case} has dense constants of over {_MOST_ELEMENTS} elements; use smaller shapes"
        )


def read(path: Path) -> list[ModuleOp]:
    """Each case of a file, as `// -----` lines divide them."""
    modules, lines_before = [], 0
    try:
        cases = _SEPARATOR.split(read_text(path))
    except LimitError as error:
        raise LimitError(f"{error}; split it into several") from None
    with naming(path):
        for case in cases:
            if _CODE.search(case):
                modules.append(parse(case, lines_before))
            lines_before += case.count("\n")
        if not modules:
            raise InputError("the file holds no operation; add one, or leave the file out")
    return modules
