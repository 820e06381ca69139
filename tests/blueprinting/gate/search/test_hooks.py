"""A hook of the user's that hangs or gives nothing of use is red, and is named."""

import pytest

HOOKS = """
    from calc import Frame, Program

    def spin(*_):
        while True: pass

    def invalid(random, size):
        return Program(nodes=(), result="nothing")

    def blueprinting_inputs(ir_type):
        return {inputs}

    def blueprinting_strategy(value_type):
        return {strategy}
"""


@pytest.mark.parametrize(
    ("inputs", "strategy", "words"),
    [
        ("spin()", "None", "your blueprinting_inputs hangs"),
        ("map(spin, [0])", "None", "your blueprinting_inputs hangs"),
        ("None", "spin()", "your blueprinting_strategy for Program hangs"),
        ("None", "spin if value_type is Frame else None", "strategy for Frame hangs"),
        ("None", "spin if value_type is Program else None", "strategy: making one hangs"),
        ("None", "invalid if value_type is Program else None", "did not get through"),
    ],
)
def test_a_broken_hook_is_red(calc, inputs, strategy, words):
    calc.write("conftest.py", HOOKS.format(inputs=inputs, strategy=strategy))

    assert calc.gate("transaction", of="emit-bytecode", inputs=10, timeout=0.2) == ["failed"]
    assert words in calc.text


def test_a_broken_strategy_leaves_no_check_green(calc):
    calc.write("conftest.py", HOOKS.format(inputs="None", strategy="invalid"))

    assert calc.gate("results") == ["failed"]
