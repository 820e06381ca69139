"""What each operation of `arith` computes, as MLIR specifies it. Poison is None.

xDSL's interpreter cannot be the judge: it lacks half of these operations, knows nothing of poison,
and is itself what `constant-fold-interp` folds with.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation

from blueprinting.adapters.xdsl.evaluation.scalars import (
    BOOL,
    INDEX,
    Float,
    Integer,
    Scalar,
    scalar_of,
)

Function = Callable[..., Any]
Latitude = Callable[[], None]
"""Called when a compiler is free to give another answer than the one computed here."""


class Undefined(Exception):
    """The program has undefined behaviour."""


class Unknown(Exception):
    """The interpreter cannot tell what the program does."""


def _truncating(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _signed_zero_order(value: float) -> tuple[float, float]:
    return value, math.copysign(1, value)


def _extremum(pick: Function, *, nan_wins: bool) -> Function:
    def function(a: float, b: float) -> float:
        if math.isnan(a) or math.isnan(b):
            return a if math.isnan(a) == nan_wins else b
        return float(pick(a, b, key=_signed_zero_order))

    return function


WRAPPING: dict[str, Function] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "shli": operator.lshift,
}
DIVISIONS: dict[str, Function] = {
    "divsi": _truncating,
    "divui": operator.floordiv,
    "floordivsi": operator.floordiv,
    "ceildivsi": lambda a, b: -(-a // b),
    "ceildivui": lambda a, b: -(-a // b),
    "remsi": lambda a, b: a - b * _truncating(a, b),
    "remui": operator.mod,
}
INTEGER_BINARY: dict[str, Function] = {
    **WRAPPING,
    **DIVISIONS,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "shrsi": operator.rshift,
    "shrui": operator.rshift,
    "minsi": min,
    "minui": min,
    "maxsi": max,
    "maxui": max,
}
EXTENDED = ("addui_extended", "mului_extended", "mulsi_extended")
FLOAT_BINARY: dict[str, Function] = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "divf": _divide,
    "minimumf": _extremum(min, nan_wins=True),
    "maximumf": _extremum(max, nan_wins=True),
    "minnumf": _extremum(min, nan_wins=False),
    "maxnumf": _extremum(max, nan_wins=False),
}
_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_CMPI = (operator.eq, operator.ne, *_ORDERS, *_ORDERS)
_CMPF = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
_REWRITING_FLAGS = frozenset(["reassoc", "contract", "arcp", "afn"])


def meaning(op: Operation, latitude: Latitude) -> Function:
    """A function of the operands' values. It gives a tuple if there are several results."""
    name = op.name.partition(".")[2]
    if name == "select" and scalar_of(op.operands[0].type):
        return lambda condition, a, b: None if condition is None else a if condition else b
    source, target = scalar_of((op.operands or op.results)[0].type), scalar_of(op.results[0].type)
    if source is None or target is None:
        raise Unknown(f"{op.name} on {op.results[0].type}")
    if name == "constant":
        value = _constant(op, target)
        return lambda: value
    if isinstance(source, Integer) and name in DIVISIONS:
        return _division(name, source, latitude)
    function = _on_defined_operands(op, name, source, target, latitude)
    poison = None if len(op.results) == 1 else (None, None)
    return lambda *operands: poison if None in operands else function(*operands)


def _constant(op: Operation, type: Scalar) -> float:
    attribute = op.properties["value"]
    if not isinstance(attribute, IntegerAttr | FloatAttr):
        raise Unknown(f"the constant {attribute}")
    value = attribute.value.data
    return type.wrap(int(value)) if isinstance(type, Integer) else type.round(value)


def _on_defined_operands(
    op: Operation, name: str, source: Scalar, target: Scalar, latitude: Latitude
) -> Function:
    if op.name in ("varith.add", "varith.mul") and op.operands:
        return _variadic(name, source, latitude)
    if isinstance(source, Integer):
        if name in INTEGER_BINARY:
            return _integer_binary(name, source, flags_of(op))
        if name in EXTENDED:
            return _extended(name, source)
        if name == "cmpi":
            return _cmpi(predicate_of(op), source)
    elif name in FLOAT_BINARY or name in ("negf", "cmpf"):
        function = _cmpf(predicate_of(op)) if name == "cmpf" else _rounded(name, source, latitude)
        flags = flags_of(op)
        return _fast_math(name, function, source, flags, latitude) if flags else function
    return _cast(name, source, target, latitude)


def flags_of(op: Operation) -> frozenset[str]:
    flags: Any = op.properties.get("fastmath", op.properties.get("overflowFlags"))
    return frozenset(flag.value for flag in (() if flags is None else flags.data))


def predicate_of(op: Operation) -> int:
    predicate: Any = op.properties["predicate"]
    if not 0 <= predicate.value.data < (len(_CMPI) if op.name == "arith.cmpi" else 16):
        raise Unknown(f"{op.name} with the predicate {predicate}")
    return int(predicate.value.data)


def _integer_binary(name: str, type: Integer, flags: frozenset[str]) -> Function:
    exact, wrap, unsigned = INTEGER_BINARY[name], type.wrap, type.unsigned
    is_shift, is_unsigned, may_overflow = name[:2] == "sh", name[-2:] == "ui", name in WRAPPING

    def function(a: int, b: int) -> int | None:
        if is_shift and (b := unsigned(b)) >= type.width:
            return None
        whole = exact(unsigned(a), unsigned(b)) if is_unsigned else exact(a, b)
        result = wrap(whole)
        if may_overflow and whole != result:
            if "nsw" in flags:
                return None
            if type is INDEX:  # its width is the target's, and loop passes assume that it suffices
                raise Unknown("an index that overflows")
        if "nuw" in flags and exact(unsigned(a), unsigned(b)) != unsigned(result):
            return None
        return result

    return function


def _division(name: str, type: Integer, latitude: Latitude) -> Function:
    exact, is_unsigned = DIVISIONS[name], name.endswith("ui")

    def function(a: int | None, b: int | None) -> int | None:
        if not b:
            raise Undefined(f"arith.{name} by {'poison' if b is None else 'zero'}")
        if b == -1 and a in (type.lowest, None) and not is_unsigned:
            if a is not None and name != "remsi":
                raise Undefined(f"arith.{name} overflows")
            latitude()  # undefined in LLVM, but not by MLIR's own words
        if a is None:
            return None
        return type.wrap(exact(type.unsigned(a), type.unsigned(b)) if is_unsigned else exact(a, b))

    return function


def _extended(name: str, type: Integer) -> Function:
    def function(a: int, b: int) -> tuple[int, int]:
        if name != "mulsi_extended":
            a, b = type.unsigned(a), type.unsigned(b)
        whole, high = (a + b, BOOL) if name == "addui_extended" else (a * b, type)
        return type.wrap(whole), high.wrap(whole >> type.width)

    return function


def _cmpi(predicate: int, type: Integer) -> Function:
    compare = _CMPI[predicate]
    if predicate < 6:
        return lambda a, b: -compare(a, b)
    return lambda a, b: -compare(type.unsigned(a), type.unsigned(b))


def _cmpf(predicate: int) -> Function:
    def function(a: float, b: float) -> int:
        if math.isnan(a) or math.isnan(b):
            return -(predicate >= 8)
        if predicate in (0, 7, 14, 15):  # false, ord, uno, true
            return -(predicate in (7, 15))
        return -int(_CMPF[(predicate - 1) % 7](a, b))

    return function


def _rounded(name: str, type: Float, latitude: Latitude) -> Function:
    if name == "negf":
        return operator.neg
    exact, ignores_zero_sign = FLOAT_BINARY[name], name.endswith("numf")

    def function(a: float, b: float) -> float:
        if ignores_zero_sign and a == b == 0:
            latitude()
        return type.round(exact(a, b))

    return function


def _fast_math(
    name: str, strict: Function, type: Float, flags: frozenset[str], latitude: Latitude
) -> Function:
    def function(*operands: float) -> Any:
        result = strict(*operands)
        numbers = operands if name == "cmpf" else (*operands, result)
        if ("nnan" in flags and any(map(math.isnan, numbers))) or (
            "ninf" in flags and any(map(math.isinf, numbers))
        ):
            return None
        if "nsz" in flags and _shows_sign_of_zero(name, operands, result):
            latitude()
        if flags & _REWRITING_FLAGS and not (
            _exact_in_any_order(numbers, type)
            and (name != "divf" or abs(math.frexp(operands[1])[0]) == 0.5)
        ):
            latitude()
        return result

    return function


def _shows_sign_of_zero(name: str, operands: tuple[float, ...], result: float) -> bool:
    if name == "cmpf":  # a select on it may become a minimum or a maximum
        return operands == (0, 0)
    return result == 0 or (name == "divf" and operands[1] == 0)


def _exact_in_any_order(numbers: tuple[float, ...], type: Float) -> bool:
    """Small multiples of a quarter, which no regrouping of sums and products has to round."""
    return type.width >= 32 and all(0 < abs(x) <= 64 and (4 * x).is_integer() for x in numbers)


def _variadic(name: str, type: Scalar, latitude: Latitude) -> Function:
    """`varith` is here since `arith` is converted to it and back. It fixes no order."""
    if isinstance(type, Integer):
        step = _integer_binary(f"{name}i", type, frozenset())
    else:
        strict = _rounded(f"{name}f", type, latitude)
        step = _fast_math(f"{name}f", strict, type, frozenset(["reassoc"]), _order_matters)
    return lambda *operands: reduce(step, operands)


def _order_matters() -> None:
    raise Unknown("varith on floats whose order may matter")


def _cast(name: str, source: Scalar, target: Scalar, latitude: Latitude) -> Function:
    match name, source, target:
        case "extsi" | "trunci" | "index_cast", Integer(), Integer(wrap=wrap):
            return wrap
        case "extui" | "index_castui", Integer(unsigned=unsigned), Integer(wrap=wrap):
            return lambda a: wrap(unsigned(a))
        case ("sitofp", Integer(), Float(round=nearest)) | (
            "extf" | "truncf",
            Float(),
            Float(round=nearest),
        ):
            return nearest
        case "uitofp", Integer(unsigned=unsigned), Float(round=nearest):
            return lambda a: nearest(unsigned(a))
        case "fptosi" | "fptoui", Float(), Integer(wrap=wrap, width=width, lowest=lowest):
            low = lowest if name == "fptosi" else 0
            high = low + (1 << width)
            return lambda a: wrap(int(a)) if math.isfinite(a) and low <= int(a) < high else None
        case "bitcast", _, _ if source.width == target.width:
            return _bitcast(source, target, latitude)
    raise Unknown(f"{name} from {source.name} to {target.name}")


def _bitcast(source: Scalar, target: Scalar, latitude: Latitude) -> Function:
    def function(value: Any) -> Any:
        if isinstance(source, Float):
            if math.isnan(value):  # which NaN an operation gives is not specified
                latitude()
            value = source.to_bits(value)
        return target.from_bits(value) if isinstance(target, Float) else value

    return function
