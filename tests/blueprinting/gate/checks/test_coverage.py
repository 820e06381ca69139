import sys

import pytest

LIBRARY = """
    from blueprinting import replace

    def optimise(program):
        for node in program.nodes:
            if node.id == "never":
                return program
        return replace(program, nodes=(*program.nodes, replace(node, id=node.id + "'")))
"""


def adopt(calc, body):
    calc.write(
        "wrapper.py",
        f"""
        import subprocess, library
        from blueprinting import adopt, replace
        from calc import Program

        def wrapper(program):
            {body}

        adopt(wrapper, ir=Program)
    """,
    )


@pytest.fixture
def library(calc, tmp_path, monkeypatch):
    calc.write("../site-packages/library.py", LIBRARY)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "site-packages")])


def test_a_folder_whose_name_is_a_pattern_is_measured(calc):
    assert calc.gate("coverage", coverage_floor=100) == ["passed"]
    assert calc.report.figures == {"coverage": "100%"}


@pytest.mark.parametrize(
    "lines",
    [("def unused():", "    return 'never'"), ("if RULES.get(len(program.nodes)): pass",)],
    ids=["inner", "in a table"],
)
def test_a_function_that_is_never_entered_counts(calc, lines):
    calc.edit("def fold(", "def rule():\n    return 'never'\n\nRULES = {3: rule}\n\ndef fold(")
    calc.in_fold(*lines)

    assert calc.gate("coverage", coverage_floor=100) == ["failed"]
    assert "never runs:  return 'never'" in calc.text


@pytest.mark.parametrize(
    "body",
    ["return library.optimise(program)", "return [library.optimise(program) for _ in 'ab'][0]"],
)
def test_a_wrapped_library_is_measured(calc, library, body):
    adopt(calc, body)

    assert calc.gate("coverage", of="wrapper", coverage_floor=100) == ["failed"]
    assert "library.py:6  never goes to 7" in calc.text


def test_a_shim_around_native_code_has_no_figure(calc, library):
    adopt(calc, "return subprocess.run('true') and replace(program, result=program.nodes[0].id)")

    assert calc.gate("coverage", of="wrapper", inputs=20) == ["skipped"]
    assert calc.report.figures == {}
    assert calc.gate("coverage", of="wrapper", inputs=20, coverage_floor=50) == ["failed"]
