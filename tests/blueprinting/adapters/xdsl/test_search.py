from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from blueprinting import Hints, Inconclusive, Session, Snapshot
from blueprinting.cases import Case
from blueprinting.fuzzing.reducer import reduce


def names(module):
    return [op.name for op in module.walk()]


def test_generated_modules_are_valid_varied_and_mostly_conclusive(adapter):
    from xdsl.dialects import arith, cf, func, scf

    seen, conclusive = set(), 0
    for seed in range(600):
        module = adapter.generate(Random(seed), 2 + seed % 39)
        assert not list(adapter.problems(module)), adapter.show(module)
        seen.update(names(module))
        with suppress(Inconclusive):
            results = adapter.evaluate(module, seed)
            conclusive += adapter.same_results(module, results, results)
    dialects = (arith.Arith, cf.Cf, func.Func, scf.Scf)
    missing = {op.name for dialect in dialects for op in dialect.operations} - seen
    assert missing == {"scf.parallel", "scf.reduce", "scf.reduce.return"}
    assert conclusive > 480


def test_mutations_are_new_and_valid_and_use_the_hints(adapter):
    tally = Counter()
    for seed in range(150):
        module = adapter.generate(Random(seed), 15)
        data = adapter.encode(module)
        if mutant := adapter.mutate(module, Random(seed), Hints([12345, "text", float("nan")])):
            assert adapter.encode(mutant) != data == adapter.encode(module)
            tally.update(valid=not list(adapter.problems(mutant)))
            tally.update(hinted="12345" in adapter.show(mutant))
    assert tally["valid"] > 130 and tally["hinted"] > 2


def test_no_made_up_loop_has_a_constant_step_of_zero(adapter, parse):
    loop = parse(
        "func.func @f() { %0 = arith.constant 0 : index\n%1 = arith.constant 1 : index\n"
        "scf.for %i = %0 to %1 step %1 { }\nfunc.return }"
    )
    mutants = (adapter.mutate(loop, Random(seed), Hints([0, -1])) for seed in range(100))
    for module in (*filter(None, mutants), *adapter.smaller(loop)):
        for op in module.walk():
            if op.name == "scf.for" and getattr(op.step.owner, "name", "") == "arith.constant":
                assert op.step.owner.value.value.data > 0


@pytest.mark.parametrize(
    ("wanted", "most"),
    [("arith.muli", 4), ("arith.select", 5), ("scf.for", 5), ("scf.while", 6), ("cf.switch", 5)],
)
def test_reduction_leaves_little_but_what_is_needed(adapter, wanted, most):
    modules = (adapter.generate(Random(seed), 40) for seed in range(1000))
    for _ in range(4):
        module = next(module for module in modules if wanted in names(module))
        case = reduce(
            Case(Snapshot.of(module), Session()), lambda c: wanted in names(c.snapshot.ir)
        )
        assert adapter.size(case.snapshot.ir) <= most, case.snapshot


def test_large_modules_are_valid_and_need_no_deep_stack(adapter):
    for make in adapter.large_families().values():
        module = adapter.decode(adapter.encode(make(4000)))
        assert not list(adapter.problems(module))
        assert 3600 < adapter.size(module) < 4400


def test_reduction_prefers_everyday_types(adapter, parse):
    module = parse("func.func @f(%a: i33) { %0 = arith.muli %a, %a : i33\nfunc.return }")
    case = reduce(Case(Snapshot.of(module), Session()), lambda c: "muli" in str(c.snapshot))
    assert "arith.muli %a, %a : i32" in str(case.snapshot)


@pytest.mark.parametrize(
    ("type_", "operation"),
    [("i20000", "arith.muli %x, %x : i20000"), ("i32", '"varith.add"() : () -> i32')],
)
def test_a_valid_oddity_is_inconclusive_and_can_be_varied(adapter, parse, type_, operation):
    module = parse(
        f"func.func @f(%x: {type_}) -> {type_} {{ %y = {operation}  func.return %y : {type_} }}"
    )
    assert list(adapter.problems(module)) == []
    with pytest.raises(Inconclusive, match="cannot evaluate"):
        adapter.evaluate(module, 0)
    assert any(adapter.mutate(module, Random(seed), Hints(())) for seed in range(30))
