import re
from random import Random

import numpy as np
import pytest

from blueprinting import Inconclusive


@pytest.fixture
def outcome(adapter, parse):
    """What `@f()` does, where a word like `7:i8` stands for a constant."""

    def run(body, type):
        literals = dict.fromkeys(re.findall(r"(?<=[ (])(-?\d[\w.+-]*):(\w+)", body))
        for number, (value, of) in enumerate(literals):
            body = body.replace(f" {value}:{of}", f" %k{number}")
            body = f"%k{number} = arith.constant {value} : {of}\n{body}"
        module = parse(f"func.func @f() -> {type} {{ {body}\nfunc.return %r : {type} }}")
        results = adapter.evaluate(module, 0)
        return adapter.show_results(results, results)[0].removeprefix("@f() ")

    return run


NAN, INF = "0x7FC00000:f32", "0x7F800000:f32"


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("addi 127:i8, 1:i8 : i8", "-128"),
        ("addi 127:i8, 1:i8 overflow<nsw> : i8", "poison"),
        ("addi 127:i8, 1:i8 overflow<nuw> : i8", "-128"),
        ("subi 0:i8, 1:i8 overflow<nuw> : i8", "poison"),
        ("muli -1:i8, 2:i8 overflow<nsw> : i8", "-2"),
        ("shli 1:i8, 7:i8 : i8", "-128"),
        ("shli 1:i8, 7:i8 overflow<nsw> : i8", "poison"),
        ("shli 1:i8, 8:i8 : i8", "poison"),
        ("shrsi -8:i8, 1:i8 : i8", "-4"),
        ("shrui -8:i8, 1:i8 : i8", "124"),
        ("shrui 1:i8, -1:i8 : i8", "poison"),
        ("divsi -7:i8, 2:i8 : i8", "-3"),
        ("floordivsi -7:i8, 2:i8 : i8", "-4"),
        ("ceildivsi 7:i8, 2:i8 : i8", "4"),
        ("divui -7:i8, 2:i8 : i8", "124"),
        ("ceildivui -7:i8, 2:i8 : i8", "125"),
        ("remsi -7:i8, 2:i8 : i8", "-1"),
        ("remui -7:i8, 10:i8 : i8", "9"),
        ("minui -1:i8, 2:i8 : i8", "2"),
        ("minsi -1:i8, 2:i8 : i8", "-1"),
        ("extui -1:i8 : i8 to i32", "255"),
        ("extsi -1:i8 : i8 to i32", "-1"),
        ("trunci 384:i32 : i32 to i8", "-128"),
        ("fptosi -2.5:f32 : f32 to i8", "-2"),
        ("fptoui 200.0:f32 : f32 to i8", "-56"),
        ("fptosi 200.0:f32 : f32 to i8", "poison"),
        ("uitofp -1:i8 : i8 to f32", "255.0"),
        # By way of a double, this would round twice and come out one step lower.
        (f"sitofp {2**60 + 2**36 + 1}:i64 : i64 to f32", str(float(2**60 + 2**37))),
        ("sitofp 70000:i32 : i32 to f16", "inf"),
        ("bitcast -1.0:f16 : f16 to i16", str(0xBC00 - 0x10000)),
        ("bitcast 16256:i16 : i16 to bf16", "1.0"),
        ("divf 1.0:f32, -0.0:f32 : f32", "-inf"),
        ("divf 0.0:f32, 0.0:f32 : f32", "nan"),
        ("minimumf 0.0:f32, -0.0:f32 : f32", "-0.0"),
        (f"maximumf 1.0:f32, {NAN} : f32", "nan"),
        (f"maxnumf {NAN}, 1.0:f32 : f32", "1.0"),
        (f"addf {INF}, 1.0:f32 fastmath<ninf> : f32", "poison"),
    ],
)
def test_arithmetic(outcome, operation, expected):
    assert outcome(f"%r = arith.{operation}", operation.split()[-1]) == f"returns {expected}"


@pytest.mark.parametrize(
    ("comparison", "true_for"),
    [
        ("cmpi {}, -1:i8, 1:i8 : i8", "ne slt sle ugt uge"),
        ("cmpi {}, 1:i8, 1:i8 : i8", "eq sle sge ule uge"),
        ("cmpf {}, 1.0:f32, 2.0:f32 : f32", "olt ole one ord ult ule une true"),
        ("cmpf {}, 0.0:f32, -0.0:f32 : f32", "oeq oge ole ord ueq uge ule true"),
        (f"cmpf {{}}, 1.0:f32, {NAN} : f32", "ueq ugt uge ult ule une uno true"),
    ],
)
def test_comparisons(outcome, comparison, true_for):
    from xdsl.dialects import arith

    predicates = getattr(arith, f"{comparison[:4].upper()}_COMPARISON_OPERATIONS")
    results = {p: outcome(f"%r = arith.{comparison.format(p)}", "i1") for p in predicates}
    assert [p for p in predicates if results[p] == "returns true"] == true_for.split()


@pytest.mark.parametrize(("type", "dtype"), [("f16", np.float16), ("f32", np.float32)])
def test_rounding_agrees_with_numpy(outcome, type, dtype):
    random, limits = Random(0), np.finfo(dtype)
    for _ in range(60):
        exponent = random.choice((limits.minexp - limits.nmant, limits.minexp, 0, limits.maxexp))
        value = random.randint(-64, 64) / 32 * 2.0**exponent * random.choice((1, 0.9999, 1 / 3))
        with np.errstate(over="ignore"):
            expected = float(dtype(value))
        assert outcome(f"%r = arith.truncf {value:.17e}:f64 : f64 to {type}", type) == (
            f"returns {expected}"
        )


LOOP = """%r = scf.for %i = 1:i32 to 8:i32 step {} iter_args(%sum = 0:i32) -> (i32) : i32 {{
  %next = arith.addi %sum, %i : i32
  scf.yield %next : i32 }}"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (LOOP.format("3:i32"), "returns 12"),
        (LOOP.format("0:i32"), "has undefined behaviour: scf.for with step 0"),
        ("%low, %r = arith.mului_extended -1:i32, 2:i32 : i32", "returns 1"),
        ("%low, %r = arith.mulsi_extended -1:i32, 2:i32 : i32", "returns -1"),
        ("%r = arith.remui 1:i32, 0:i32 : i32", "has undefined behaviour: arith.remui by zero"),
        (
            f"%r = arith.divsi {-(2**31)}:i32, -1:i32 : i32",
            "has undefined behaviour: arith.divsi overflows",
        ),
        (
            """%r = scf.while (%x = 1:i32) : (i32) -> i32 {
              %c = arith.cmpi slt, %x, 20:i32 : i32
              scf.condition(%c) %x : i32
            } do { ^bb0(%y: i32): %z = arith.muli %y, 3:i32 : i32
              scf.yield %z : i32 }""",
            "returns 27",
        ),
        (
            """%r = scf.index_switch 5:index -> i32
            case 2 { scf.yield 20:i32 : i32 } case 5 { scf.yield 50:i32 : i32 }
            default { scf.yield 0:i32 : i32 }""",
            "returns 50",
        ),
        (
            """cf.switch -1:i8 : i8, [ default: ^end( 0:i32 : i32), -1: ^end( 9:i32 : i32) ]
            ^end(%r: i32):""",
            "returns 9",
        ),
        (
            """%r = "scf.parallel"( 0:index, 4:index, 1:index, 10:i32)
              <{operandSegmentSizes = array<i32: 1, 1, 1, 1>}> ({ ^bb0(%i: index):
              %x = arith.index_cast %i : index to i32
              scf.reduce(%x : i32) { ^bb0(%a: i32, %b: i32):
                %c = arith.addi %a, %b : i32
                scf.reduce.return %c : i32 }
            }) : (index, index, index, i32) -> i32""",
            "returns 16",
        ),
    ],
)
def test_control_flow(outcome, body, expected):
    assert outcome(body, "i32") == expected


@pytest.fixture
def verdict(adapter, parse):
    def compare(type, before, after):
        fraction = ".0" if type[0] == "f" else ""
        constants = "".join(f"%c{n} = arith.constant {n}{fraction} : {type}\n" for n in (0, 1, 3))
        template = "func.func private @log(T)\nfunc.func @f(%x: T, %y: T) -> T {{ {} {} }}"
        modules = [parse(template.format(constants, b).replace("T", type)) for b in (before, after)]
        assert not any(problem for module in modules for problem in adapter.problems(module))
        old, new = (adapter.evaluate(module, 0) for module in modules)
        return adapter.same_results(modules[1], old, new) or adapter.show_results(old, new)[1]

    return compare


def returning(expression):
    return f"%r = arith.{expression} : T\nfunc.return %r : T"


def chain(first, second, flags=""):
    return f"%t = arith.{first} {flags} : T\n" + returning(f"{second} {flags}")


X, ONE, LOG = "func.return %x : T", "func.return %c1 : T", "func.call @log({}) : (T) -> ()\n"
POISONED_TEST = "%s = arith.addi %x, %y overflow<nsw> : T\n%p = arith.cmpi eq, %s, %x : T\n"
REASSOC = "fastmath<reassoc>"


@pytest.mark.parametrize(
    ("type", "before", "after"),
    [
        ("i8", returning("divui %x, %x"), ONE),
        ("i8", returning("shli %c0, %y"), "func.return %c0 : T"),
        ("i8", returning("addi %x, %y overflow<nsw>"), returning("addi %y, %x")),
        ("index", chain("muli %x, %c3", "divsi %t, %c3"), X),
        ("i8", X, POISONED_TEST + "scf.if %p { }\n" + X),
        ("index", X, chain("muli %x, %c3", "divsi %t, %c3")),
        ("f32", returning("addf %x, %c0 fastmath<nsz>"), X),
        ("f32", returning("divf %x, %x fastmath<nnan>"), ONE),
        ("f32", chain("addf %x, %y", "subf %t, %y", REASSOC), X),
        ("f32", returning("divf %x, %y fastmath<arcp>"), chain("divf %c1, %y", "mulf %x, %t")),
    ],
)
def test_what_a_compiler_may_do(verdict, type, before, after):
    assert verdict(type, before, after) is True


@pytest.mark.parametrize(
    ("type", "before", "after", "complaint"),
    [
        ("i8", ONE, returning("divui %x, %x"), "undefined behaviour: arith.divui by zero"),
        ("i8", returning("addi %x, %y"), returning("addi %x, %y overflow<nuw>"), "returns poison"),
        ("i8", chain("muli %x, %c3", "divsi %t, %c3"), X, "returns"),
        ("f32", returning("addf %x, %c0"), X, "returns -0.0"),
        (
            "f32",
            chain("addf %x, %c1", "addf %t, %c3", REASSOC),
            returning("addf %x, %c3"),
            "returns",
        ),
        ("i8", LOG.format("%x") + X, X, "returns"),
        ("i8", LOG.format("%x") + LOG.format("%y") + X, LOG.format("%x") * 2 + X, "after 1 effect"),
        ("i8", X, "cf.br ^loop\n^loop: cf.br ^loop", "has not ended"),
        ("i8", '%p = arith.cmpi eq, %x, %y : T\ncf.assert %p, "equal"\n' + X, X, "returns"),
    ],
)
def test_what_it_may_not(verdict, type, before, after, complaint):
    assert complaint in str(verdict(type, before, after))


def test_an_input_that_is_always_undefined_is_inconclusive(verdict):
    with pytest.raises(Inconclusive, match="undefined"):
        verdict("i8", returning("divsi %x, %c0"), X)


def test_an_unknown_operation_is_inconclusive(verdict):
    with pytest.raises(Inconclusive, match=r"cannot evaluate my\.op"):
        verdict("i8", X, '"my.op"() : () -> ()\n' + X)
