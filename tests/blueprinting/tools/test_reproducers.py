import pytest
from calc import Binary, FindLive, FoldConstants, Frame, Program

from blueprinting import (
    Fixpoint,
    InputError,
    PassError,
    PassManager,
    Pipeline,
    Session,
    Step,
    replace,
)
from blueprinting.cases import Reproducer
from blueprinting.tools import SaveReproducer, reduce_failure, reproduce
from tests.blueprinting.tools.samples import CALC, SUM, FoldBadly, Swap, chain

PASSES = [FoldBadly(), Swap(), *CALC]
BAD = Pipeline(Swap(), FindLive(), FoldBadly())


def fail(path, ir, pipeline=BAD):
    observer = SaveReproducer(path)
    with pytest.raises(PassError) as failure:
        PassManager(observers=[observer]).run(pipeline, ir, Session(Frame(first_local=4), seed=3))
    return failure.value, observer.saved


def test_a_failure_is_saved_with_all_that_it_needs(tmp_path):
    error, path = fail(tmp_path / "crash.json", chain(5, "sub"))

    saved = Reproducer.load(path, [Frame])
    assert error.__notes__ == [f"saved:  {tmp_path / 'crash.json'}"]
    assert (saved.pass_name, saved.contract_digest) == ("fold-badly", FoldBadly.contract.digest)
    assert saved.case == (error.last_good, Session(Frame(first_local=4), seed=3))
    assert str(reproduce(saved, PASSES)) == str(error)


def test_a_folder_gets_one_file_for_each_distinct_failure(tmp_path):
    for ir in (chain(3, "sub"), chain(4, "sub"), chain(3, "sub")):
        fail(tmp_path, ir)

    assert len(list(tmp_path.glob("fold-badly-*.json"))) == 2


def test_a_reproducer_that_cannot_be_saved_does_not_hide_the_failure(tmp_path):
    (tmp_path / "file").touch()

    for path, ir in ((tmp_path / "file" / "x.json", SUM), (tmp_path, replace(SUM, result=1))):
        error, saved = fail(path, ir)
        assert saved is None
        assert error.__notes__[0].startswith("no reproducer was saved")


def test_a_mended_pass_no_longer_reproduces(tmp_path):
    saved = Reproducer.load(fail(tmp_path, SUM)[1], [Frame])
    mended = Reproducer(FoldConstants.contract.name, saved.case)

    assert reproduce(mended, PASSES) is None
    with pytest.raises(InputError, match="nothing to reduce"):
        reduce_failure(mended, PASSES)


def test_reduction_keeps_the_failure_and_not_another(tmp_path):
    # Without its one subtraction, this program would crash the pass instead.
    nodes = (*chain(30, "mul").nodes, Binary(id="last", op="sub", lhs="n29", rhs="n3"))
    _, path = fail(tmp_path, Program(nodes=nodes, result="last"))

    reduced = reduce_failure(Reproducer.load(path, [Frame]), PASSES)

    assert [getattr(node, "op", None) for node in reduced.case.snapshot.ir.nodes] == [None, "sub"]
    assert reduced.case.session == Session(Frame())
    assert (error := reproduce(reduced, PASSES)).step is Step.INVARIANTS
    assert reduced.message == str(error)


def test_a_group_that_never_settles_is_reproduced_and_reduced(tmp_path):
    _, path = fail(tmp_path, chain(20), Fixpoint(Swap(), limit=4))

    reduced = reduce_failure(Reproducer.load(path, [Frame]), PASSES)

    assert len(reduced.case.snapshot.ir.nodes) == 3
    assert "fixpoint[4](swap) still changed" in str(reproduce(reduced, PASSES))
