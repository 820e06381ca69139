import json
import shutil
import xml.etree.ElementTree as ElementTree

import pytest

FOLDED = "bp::fold-constants::relation[folded]"
PASSES = {"fold-constants", "find-live", "remove-dead", "emit-bytecode"}


def collected(result):
    return [line for line in result.outlines if line.lstrip("./").startswith("bp::")]


def passes(result):
    return {id.split("::")[1] for id in collected(result)}


def test_only_the_checks_that_apply_are_generated(calc):
    ids = collected(calc.run("--bp-replay", "--collect-only", "-q"))

    assert [id.split("::")[2] for id in ids if "find-live" in id] == [
        *("contract", "docs", "transaction", "replay", "results", "scale", "coverage", "recorded")
    ]
    assert {FOLDED, "bp::remove-dead::analyses", "bp::remove-dead::independence"} < set(ids)
    assert not any("normal-form" in id for id in ids)


def test_k_m_and_deselect_choose_among_them(calc):
    calc.write("test_own.py", "def test_own(): pass")
    options = "--bp-replay", "-k", "contract or own", "--deselect=bp::find-live"

    assert len(calc.ids(calc.run(*options), "PASSED")) == 4
    assert calc.ids(calc.run(*options, "-m", "bp"), "PASSED") == {
        f"bp::{name}::contract" for name in PASSES - {"find-live"}
    }


def test_a_pasted_id_reruns_one_test_and_lf_reruns_the_failures(misfolding):
    misfolding.write("test_own.py", "def test_own(): pass")
    misfolding.gate("--bp-replay", "-k", "relation or own").assert_outcomes(passed=3, failed=1)

    again = misfolding.gate("--bp-replay", "--lf")
    assert (misfolding.ids(again, "FAILED"), misfolding.ids(again, "PASSED")) == ({FOLDED}, set())
    misfolding.run(FOLDED).assert_outcomes(failed=1)


@pytest.mark.parametrize("options", [[], ["-n2"]])
def test_lf_reruns_the_gate_s_failures_beside_the_project_s_own(misfolding, options):
    misfolding.write("test_own.py", "def test_own(): assert False")
    misfolding.gate("--bp-replay", "-k", "folded or own").assert_outcomes(failed=2)
    misfolding.write("test_own.py", "def test_own(): pass")

    misfolding.gate("--bp-replay", "--lf", *options).assert_outcomes(passed=1, failed=1)


def test_a_mistyped_id_is_a_usage_error(calc):
    result = calc.run("bp::fold-constants::replai")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*did you mean bp::fold-constants::replay?"])


def test_junit_has_each_test_and_its_failure(misfolding):
    misfolding.gate("--bp-replay", "-k", "relation", "--junitxml=out.xml")
    cases = list(ElementTree.parse(misfolding.path / "out.xml").iter("testcase"))

    assert [(case.get("classname"), case.get("name")) for case in cases if len(case)] == [
        ("bp.fold-constants", "relation[folded]")
    ]
    assert len(cases) == 3


def test_xdist_keeps_each_pass_on_one_worker(misfolding):
    result = misfolding.gate(
        "--bp-replay", "-n", "2", "-v", "-k", "transaction or relation or results"
    )
    placed = {
        (line.split()[0], line.split("::")[1])
        for line in result.outlines
        if line[:3] == "[gw" and "::" in line
    }

    assert misfolding.ids(result, "FAILED") == {FOLDED}
    assert sorted(name for _, name in placed) == sorted(PASSES)
    assert {worker for worker, _ in placed} == {"[gw0]", "[gw1]"}
    result.stdout.fnmatch_lines(["emit-bytecode*3 passed*60*100%*"])
    misfolding.gate("-n", "2", FOLDED).assert_outcomes(failed=1)


def test_pytest_cov_sees_what_the_workers_ran(calc):
    result = calc.gate("bp::fold-constants::coverage", "--cov=calc", "--cov-report=json")
    functions = json.loads((calc.path / "coverage.json").read_text())["files"]["calc.py"][
        "functions"
    ]

    result.assert_outcomes(passed=1)
    assert (
        functions["fold"]["missing_lines"]
        == functions["equals_its_expression"]["missing_lines"]
        == []
    )
    assert functions["emit"]["missing_lines"]


@pytest.mark.parametrize("folder", ["src", "src/toy", "toy", "toy/deep"])
def test_passes_are_found_in_src_and_flat_layouts(calc, folder):
    calc.write("pyproject.toml", '[tool.pytest.ini_options]\ntestpaths = ["tests"]')
    calc.write("tests/test_own.py", "def test_own(): pass")
    calc.write(f"{folder}/other.py", "raise SystemExit('a script, which must not be imported')")
    if folder.endswith("toy"):
        calc.write(f"{folder}/__init__.py", "")
    for elsewhere in ("tests", "docs", ".hidden", "env/lib"):
        calc.write(
            f"{elsewhere}/stray.py", "from blueprinting import derivation\nderivation(1 / 0)"
        )
    calc.write("env/pyvenv.cfg", "")
    shutil.move(calc.path / "calc.py", calc.path / folder)

    calc.gate("--bp-replay", "-k", "own or (fold and transaction)").assert_outcomes(passed=2)


def test_a_run_from_a_subdirectory_finds_the_project_and_prints_ids_that_paste(
    misfolding, monkeypatch
):
    misfolding.write("pytest.ini", "")
    misfolding.write("tests/test_own.py", "def test_own(): pass")
    monkeypatch.chdir("tests")

    (id,) = misfolding.ids(misfolding.gate("--bp-replay", "-k", "relation"), "FAILED")
    misfolding.gate(id).assert_outcomes(failed=1)
    assert list((misfolding.path / ".blueprinting" / "failures").iterdir())


def test_named_modules_are_gated_but_not_what_they_import(calc):
    calc.write(
        "mine.py",
        "import calc, blueprinting\nblueprinting.adopt(lambda p: p, ir=calc.Program, name='mine')",
    )

    assert passes(calc.run("--bp-module=mine", "--co", "-q")) == {"mine"}
    calc.write("pytest.ini", "[pytest]\nbp_modules = calc")
    assert passes(calc.run("--bp-replay", "--co", "-q")) == PASSES


STAGE_PASS = """
from blueprinting import DerivationPass, derivation
from stages.model.ir import Program

def keep(program, context):
    return program

@derivation("keep", revision=1, normalizer=keep)
class Keep(DerivationPass[Program, Program]):
    pass
"""


@pytest.fixture(params=["package", "namespace"])
def own_stages(calc, request):
    source = (calc.path / "calc.py").read_text().partition("# A rewrite.")[0]
    (calc.path / "calc.py").unlink()
    calc.write("src/stages/model/ir.py", source)
    calc.write("src/stages/model/passes.py", STAGE_PASS)
    for folder in ("src/stages", "src/stages/model") if request.param == "package" else ():
        calc.write(f"{folder}/__init__.py", "")
    return calc


def test_a_project_s_own_stages_win_over_ours(own_stages):
    result = own_stages.gate("--bp-replay", "-k", "contract or transaction")

    assert own_stages.ids(result, "PASSED") == {"bp::keep::contract", "bp::keep::transaction"}


def test_a_misplaced_or_reexported_pass_fails_its_contract(own_stages):
    own_stages.write("src/stages/model/extra.py", STAGE_PASS.replace('"keep"', '"extra"'))
    own_stages.write(
        "src/stages/api.py", "from stages.model.passes import Keep\n__all__ = ['Keep']"
    )
    result = own_stages.run("--bp-replay", "-k", "contract")

    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*belongs in stages.model.passes", "*stages.api re-exports it*"])


@pytest.mark.parametrize("line", ["import nothing_of_that_name", "def (", "raise SystemExit(0)"])
def test_a_pass_module_that_fails_to_import_is_a_collection_error(calc, line):
    calc.write(
        "broken.py", f"from blueprinting import derivation\n{line}\n@derivation('x')\nclass X: ..."
    )
    result = calc.run("--bp-replay")

    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["*cannot import broken"])


def test_a_module_that_another_hides_is_a_collection_error(calc):
    calc.write("old-version/calc.py", (calc.path / "calc.py").read_text())

    calc.run("--bp-replay").stdout.fnmatch_lines(["`import calc` gives *; rename one of them*"])


def test_finding_no_pass_or_skipping_every_one_is_an_error(project):
    result = project.run("--bp-replay")
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines(["found no pass in *"])

    project.write(
        "idle.py",
        "from blueprinting import IR, adopt\n"
        "class Number(IR):\n    schema_name = 'n'\n    schema_version = 1\n    value: int\n"
        "adopt(lambda ir: ir, ir=Number, name='idle')",
    )
    result = project.gate("bp::idle::transaction")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["idle is untested: none of * inputs was changed*"])

    project.edit("idle.py", "ir: ir", "ir: __import__('pytest').skip('not today')")
    result = project.gate("bp::idle::transaction")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*not today*", "*every pass was skipped*"])


def test_an_idle_plugin_changes_no_output_and_imports_nothing_heavy(calc):
    calc.write(
        "test_own.py",
        "import sys\ndef test_own():\n"
        "    heavy = {'hypothesis', 'coverage', 'deepdiff', 'msgspec', 'numpy', 'blueprinting'}\n"
        "    assert not heavy & sys.modules.keys()",
    )
    others = "-q", "-p", "no:cov"
    idle, absent = calc.run(*others), calc.run(*others, "-p", "no:pytest_blueprinting.plugin")

    idle.assert_outcomes(passed=1)
    assert idle.outlines[:-1] == absent.outlines[:-1]


def test_naming_the_plugin_in_a_conftest_is_harmless(calc):
    calc.write("conftest.py", "pytest_plugins = ['pytest_blueprinting.plugin']")

    assert passes(calc.run("--bp-replay", "--co", "-q")) == PASSES
