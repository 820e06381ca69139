import pytest


def function(body):
    return f"func.func @f(%c: i1, %x: i32) {{\n{body}\n}}"


DIAMOND = """
  cf.cond_br %c, ^left, ^right
^left:
  %y = arith.addi %x, %x : i32
  cf.br ^join
^right:
  {}
^join:
  %z = arith.addi %y, %y : i32
  cf.cond_br %c, ^left, ^end
^end:
  func.return
"""


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (
            "%a = arith.addi %x, %b : i32\n%b = arith.addi %x, %x : i32\nfunc.return",
            "operand 1 of arith.addi does not dominate",
        ),
        ("%a = arith.addi %a, %x : i32\nfunc.return", "operand 0 of arith.addi does not dominate"),
        (DIAMOND.format("cf.br ^join"), "operand 0 of arith.addi does not dominate"),
        (
            "%r = scf.if %c -> (i32) {scf.yield %r : i32} else {scf.yield %x : i32} func.return",
            "operand 0 of scf.yield does not dominate",
        ),
        (
            "cf.br ^next(%c : i1)\n^next(%y: i32):\nfunc.return",
            "a block is given (i1) where (i32) is expected",
        ),
        (
            "%r = scf.if %c -> (i32) { scf.yield %x : i32 } else { scf.yield %c : i1 } func.return",
            "i1",
        ),
        ("func.return %x : i32", "func.return"),
        ("cf.br ^empty\n^empty:", "a block of func.func is empty"),
        (
            '"scf.execute_region"() ({ ^b(%y: i32): scf.yield }) : () -> ()\nfunc.return',
            "a region takes (i32) where () is expected",
        ),
        (
            '"scf.while"() ({ scf.yield %c : i1 }, { scf.yield }) : () -> ()\nfunc.return',
            "does not end in scf.condition",
        ),
    ],
)
def test_invalid(adapter, parse, body, complaint):
    assert complaint in next(iter(adapter.problems(parse(function(body)))))


def test_a_module_without_a_body_is_invalid(adapter, parse):
    module = parse(function("func.return"))
    module.detach_region(0)
    assert "region" in next(iter(adapter.problems(module)))


@pytest.mark.parametrize(
    "body",
    [
        DIAMOND.format("cf.br ^left"),
        "cf.br ^a\n^b:\n%z = arith.addi %y, %y : i32\nfunc.return\n"
        "^a:\n%y = arith.addi %x, %x : i32\ncf.br ^b",
        "func.return\n^unreachable:\n%y = arith.addi %y, %y : i32\nfunc.return",
        '"my.graph"() ({ %y = "my.node"(%y) : (i32) -> i32 }) : () -> ()\nfunc.return',
    ],
)
def test_valid(adapter, parse, body):
    assert list(adapter.problems(parse(function(body)))) == []


@pytest.mark.parametrize(
    ("after", "changes"),
    [
        ("func.func @f(%x: i32) { func.return }", []),
        ('"my.func"() {sym_name = "f"} : () -> ()', []),
        ("func.func @f() { func.return }", ["it changed @f from (i32) -> () to () -> ()"]),
        ("func.func private @f(i32)", ["it removed or hid the public function @f"]),
    ],
)
def test_the_interface_is_the_public_functions(adapter, parse, after, changes):
    before = parse("func.func @f(%x: i32) { func.return } func.func private @g() { func.return }")
    assert list(adapter.interface_changes(before, parse(after))) == changes
