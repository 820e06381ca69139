import pytest

WALK = (
    "def depth(id):",
    "    node = context.index[id]",
    "    if id not in known:",
    "        known[id] = isinstance(node, Binary) and 1 + max(depth(node.lhs), depth(node.rhs))",
    "    return known[id]",
    "known = {}",
    "depth(program.result)",
)
NETLIST = """
    from typing import Annotated
    from msgspec import Meta
    from blueprinting import IR, DerivationPass, Entity, Ref, derivation

    class Port(Entity):
        width: Annotated[int, Meta(ge=1, le=64)]

    class Gate(Port):
        a: Ref["Port | Gate"]
        b: Ref["Port | Gate"]

        def problems(self, index):
            if not index[self.a].width == index[self.b].width == self.width:
                yield "widths differ"

    class Netlist(IR):
        schema_name, schema_version = "netlist", 1
        cells: tuple[Port | Gate, ...]
        output: Ref[Port | Gate]

    def walk(netlist, context):
        def visit(id):
            if id not in seen and isinstance(cell := context.index[id], Gate):
                seen.add(id)
                visit(cell.a), visit(cell.b)
        seen = set()
        visit(netlist.output)
        return netlist

    @derivation("walk", revision=1, normalizer=walk)
    class Walk(DerivationPass[Netlist, Netlist]): ...
"""


@pytest.mark.parametrize(
    ("line", "family"),
    [
        ("bytes(range(len(program.nodes)))", "deep nodes"),
        ("bytes(len(context.index.users(node.id)) for node in program.nodes)", "nodes"),
    ],
)
def test_a_crash_on_a_large_input_is_red_and_its_input_is_saved(calc, line, family):
    calc.in_fold(line)

    assert calc.gate("transaction", "scale") == ["passed", "failed"]
    assert "raised ValueError" in calc.text and f"{family})" in calc.text and "saved:" in calc.text


def test_a_crash_that_small_inputs_show_too_is_one_fault(calc):
    calc.in_fold("assert len(program.nodes) < 9")

    assert calc.gate("transaction", "scale") == ["failed", "skipped"]


def test_a_pass_that_declines_every_large_input_is_untested(calc):
    calc.in_fold("if len(program.nodes) > 99: raise blueprinting.Unsupported('too long')")

    assert calc.gate("scale") == ["failed"]
    assert "no large input got through it" in calc.text and "too long" in calc.text


def test_a_family_that_is_dropped_is_named(calc):
    wide = (
        "max(len(context.index.users(node.id)) for node in program.nodes) > len(program.nodes) / 9"
    )
    calc.in_fold(f"if len(program.nodes) > 99 and not {wide}: raise blueprinting.Unsupported('no')")
    calc.write(
        "conftest.py",
        """
        from calc import Binary, Input, Program
        def blueprinting_strategy(value_type):
            sums = lambda n: [Binary(id=f"b{i}", op="add", lhs="x", rhs="x") for i in range(n)]
            return lambda _, size: Program(nodes=(Input(id="x", slot=0), *sums(size)), result="x")
    """,
    )

    assert calc.gate("scale") == ["passed"]
    assert any("scale not measured on" in note and "declines" in note for note in calc.report.notes)


def test_superlinear_does_not_excuse_a_stack_overflow_that_it_is_too_slow_to_reach(calc):
    calc.edit("normalizer=fold,", "normalizer=fold, superlinear=True,")
    calc.in_fold("time.sleep(99 * (len(program.nodes) > 300))", *WALK)

    assert calc.gate("scale", timeout=0.25, inputs=10) == ["failed"]
    assert "would overflow the stack on 3200 entities (deep nodes)" in calc.text


def test_a_slow_pass_with_a_worklist_is_green(calc):
    calc.edit("normalizer=fold,", "normalizer=fold, superlinear=True,")
    calc.in_fold("time.sleep(99 * (len(program.nodes) > 999))")

    assert calc.gate("scale", timeout=0.25, inputs=10) == ["passed"]
    assert "finished in time only up to" in calc.report.notes[0]
    assert not any("measured on" in remark for remark in calc.report.remarks)


def test_superlinear_does_not_excuse_a_hang_on_the_smallest_large_input(calc):
    calc.edit("normalizer=fold,", "normalizer=fold, superlinear=True,")
    calc.in_fold("while len(program.nodes) > 300: pass")

    assert calc.gate("scale", timeout=0.25, inputs=10) == ["failed"]
    assert "does not finish on 4" in calc.text


@pytest.mark.parametrize("limit", [256, 1024])
def test_a_large_output_is_verified_and_stays_red_once_its_input_is_saved(calc, limit):
    calc.edit("tuple(nodes.values())", f"tuple(nodes.values())[:{limit}]")

    assert calc.gate("transaction", "scale", inputs=10) == ["passed", "failed"]
    assert "on a large input (deep nodes) failed at step 6" in calc.text and "saved:" in calc.text
    assert calc.gate("scale", inputs=10) == ["failed"]


def test_a_strategy_that_hangs_on_large_sizes_is_not_waited_for(calc):
    calc.write(
        "conftest.py",
        """
        from calc import Input, Program
        def make(random, size):
            while size > 99: pass
            return Program(nodes=(Input(id="x", slot=0),), result="x")
        def blueprinting_strategy(value_type):
            return make
    """,
    )

    calc.gate("scale", timeout=0.2, inputs=10)

    assert any("your strategy" in note and "too long" in note for note in calc.report.notes)


def test_the_deep_input_is_deep_where_operands_must_agree(calc):
    calc.write("netlist.py", NETLIST)

    assert calc.gate("scale", of="walk", inputs=10) == ["failed"]
    assert "overflows the stack" in calc.text
