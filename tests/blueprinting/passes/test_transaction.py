"""Each of the thirteen steps fails, and leaves the previous state as it was."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

import pytest
from calc import (
    FOLDED,
    LIVE,
    Binary,
    Bytecode,
    Const,
    EmitBytecode,
    FindLive,
    FoldConstants,
    Frame,
    Input,
    Program,
    RemoveDead,
    fold,
)
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from msgspec.structs import force_setattr

from blueprinting import (
    AnalysisKey,
    Derivation,
    PassError,
    PassManager,
    PassResult,
    Pipeline,
    Record,
    Session,
    Snapshot,
    Step,
    Unsupported,
    adopt,
    replace,
)
from pytest_blueprinting import strategies
from tests.blueprinting.passes.making import make_pass

SIZE = AnalysisKey("size", int)
FRAME = AnalysisKey("frame", Frame)
COUNTER = itertools.count()


class Other(Record):
    pass


def program():
    nodes = Input(id="x", slot=0), Const(id="two", value=2), Const(id="idle", value=9)
    nodes += (Binary(id="four", op="mul", lhs="two", rhs="two"),)
    return Program(nodes=(*nodes, Binary(id="sum", op="add", lhs="x", rhs="four")), result="sum")


def forcing(ir, context):
    force_setattr(ir.nodes[0], "id", "forced")
    return ir


def misfolding(ir, context):
    nodes = [
        replace(n, value=(n.value + 1) % 2**32) if n.lineage else n for n in fold(ir, context).nodes
    ]
    return replace(ir, nodes=tuple(nodes))


def with_an_extra_node(ir, context):
    return replace(ir, nodes=(*ir.nodes, Const(id=context.fresh_id(), value=0)))


def declining(ir, context):
    raise Unsupported("not today")


def rejecting(checkpoint):
    raise ValueError("no")


def editing_the_output(checkpoint):
    force_setattr(checkpoint.ir, "result", "elsewhere")


# Passes that fail on any program, by the step that stops them.
ALWAYS_FAULTY = [
    (Step.INPUT_TYPE, "given a Program", make_pass(lambda ir, c: ir, Bytecode)),
    (Step.INPUT_TYPE, "accepts versions 0 to 0", make_pass(lambda ir, c: ir, accepts=0)),
    (Step.REQUIREMENTS, "binding Other", make_pass(lambda ir, c: ir, bindings=[Other])),
    (Step.REQUIREMENTS, "analysis size", make_pass(lambda ir, c: ir, requires=[SIZE])),
    (Step.RUN, "ZeroDivisionError", make_pass(lambda ir, c: 1 / 0)),
    (Step.RUN, "declined its input: not today", make_pass(declining)),
    (Step.RUN, r"declare bindings=\[Frame\]", make_pass(lambda ir, c: c.binding(Frame))),
    (Step.RUN, "asked for the analysis live", make_pass(lambda ir, c: c.analysis(LIVE))),
    (Step.RUN, "declare seeded=True", make_pass(lambda ir, c: c.random())),
    (Step.OUTPUT_TYPE, "returned a NoneType", make_pass(lambda ir, c: None)),
    (Step.OUTPUT_TYPE, "is the list", make_pass(lambda ir, c: replace(ir, nodes=list(ir.nodes)))),
    (Step.OUTPUT_TYPE, "edited the input", make_pass(forcing)),
    (Step.VERIFY_OUTPUT, "does not exist", make_pass(lambda ir, c: replace(ir, result="?"))),
    (Step.LINEAGE, "is new, but has no lineage", make_pass(with_an_extra_node)),
    (
        Step.NORMAL_FORM,
        "a second run gave other products",
        make_pass(lambda ir, c: PassResult(ir, {SIZE: next(COUNTER)}), produces=[SIZE]),
    ),
    (Step.PUBLISH, "produced size; list", make_pass(lambda ir, c: PassResult(ir, {SIZE: 1}))),
    (Step.PUBLISH, "produced 'size'", make_pass(lambda ir, c: PassResult(ir, {"size": 1}))),
    (Step.PUBLISH, "did not produce size", make_pass(lambda ir, c: ir, produces=[SIZE])),
    (
        Step.PUBLISH,
        "live is not canonical",
        make_pass(lambda ir, c: PassResult(ir, {SIZE: 1, LIVE: {"x"}}), produces=[SIZE, LIVE]),
    ),
]
FAULTY = [
    *ALWAYS_FAULTY,
    (
        Step.NORMAL_FORM,
        "its normalizer gave another output",
        make_pass(fold, relations=[FOLDED], run=lambda self, ir, context: ir),
    ),
    (Step.INVARIANTS, "equals_its_expression", make_pass(misfolding, relations=[FOLDED])),
]


@pytest.fixture
def before():
    return PassManager().run(FindLive(), program(), Session(Frame()))


@pytest.fixture
def assert_untouched(before):
    expected = Snapshot.of(program())
    analyses, records = dict(before.analyses), before.records

    def check(error=None):
        assert before.ir == program()
        assert Snapshot.of(before.ir).digest == before.snapshot.digest == expected.digest
        assert (dict(before.analyses), before.records) == (analyses, records)
        assert before.analysis(LIVE) == {"x", "two", "four", "sum"}
        assert error is None or (error.last_good.ir, error.derivation) == (program(), before)

    return check


@pytest.mark.parametrize(("step", "message", "pass_"), FAULTY)
def test_a_faulty_pass_is_stopped_at_its_step(before, assert_untouched, step, message, pass_):
    with pytest.raises(PassError, match=message) as caught:
        PassManager().run(pass_, before)

    assert (caught.value.step, caught.value.pass_name) == (step, "made")
    assert_untouched(caught.value)


def test_step_3_refuses_an_invalid_input_unless_the_pass_repairs(before):
    broken = Derivation(Snapshot.of(replace(program(), result="?")), Session(), before.analyses)
    with pytest.raises(PassError, match="does not exist") as caught:
        PassManager().run(FoldConstants(), broken)

    assert caught.value.step is Step.VERIFY_INPUT
    assert (broken.ir.result, broken.analyses) == ("?", before.analyses)
    repair = adopt(lambda ir: replace(ir, result="x"), ir=Program, name="repair", repairs=True)
    assert PassManager().run(repair, broken).ir.result == "x"


@pytest.mark.parametrize(
    ("observer", "message"),
    [(rejecting, "ValueError: no"), (lambda _: False, "rejected"), (editing_the_output, "edited")],
)
def test_step_11_lets_an_observer_reject_but_not_edit(before, assert_untouched, observer, message):
    with pytest.raises(PassError, match=message) as caught:
        PassManager(observers=[observer]).run(RemoveDead(), before)

    assert caught.value.step is Step.OBSERVERS
    assert_untouched(caught.value)


@contextmanager
def raising_in(function_name, error):
    """No pass can make steps 10 and 13 fail, but the machine, or the user's Ctrl-C, can."""

    def on_call(frame, event, argument):
        if event == "call" and frame.f_code.co_name == function_name:
            raise error

    sys.setprofile(on_call)
    try:
        yield
    finally:
        sys.setprofile(None)


def test_step_10_can_fail(before, assert_untouched):
    with pytest.raises(PassError) as caught, raising_in("create_checkpoint", MemoryError()):
        PassManager().run(RemoveDead(), before)

    assert caught.value.step is Step.CHECKPOINT
    assert_untouched(caught.value)


def test_step_13_can_be_interrupted(before, assert_untouched):
    with pytest.raises(KeyboardInterrupt), raising_in("commit", KeyboardInterrupt()):
        PassManager().run(RemoveDead(), before)

    assert_untouched()


def test_a_forced_edit_is_undone_after_an_interrupt_too(before, assert_untouched):
    def interrupted(ir, context):
        forcing(ir, context)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        PassManager().run(make_pass(interrupted), before)

    assert_untouched()
    assert before.checkpoints[0].source.ir == program()


def test_a_forced_edit_to_a_binding_or_a_product_is_undone():
    producer = make_pass(lambda ir, c: PassResult(ir, {FRAME: Frame()}), produces=[FRAME])
    before = PassManager().run(producer, program(), Session(Frame()))

    for what, get in [
        ("binding", lambda c: c.binding(Frame)),
        ("analysis", lambda c: c.analysis(FRAME)),
    ]:
        edit = make_pass(
            lambda ir, c: force_setattr(get(c), "first_local", 7) or ir,  # noqa: B023
            bindings=[Frame],
            requires=[FRAME],
        )
        with pytest.raises(PassError, match=f"edited .* {what}"):
            PassManager().run(edit, before)
        assert before.session.get(Frame) == before.analysis(FRAME) == Frame()


def test_an_isolated_pass_may_edit_its_copy(before, assert_untouched):
    def in_place(ir, context):
        force_setattr(ir, "nodes", fold(ir, context).nodes)
        return ir

    isolated = make_pass(in_place, relations=[FOLDED], mutation="isolated")

    assert PassManager().run(isolated, before).ir == PassManager().run(FoldConstants(), before).ir
    assert_untouched()


def test_a_checkpoint_tells_the_step_and_the_snapshot_holds_no_history(before):
    seen = []
    after = PassManager(observers=[seen.append]).run(FoldConstants(), before)

    (checkpoint,) = seen
    assert list(checkpoint.lineage) == [("folded", ("four",), ("four",))]
    assert checkpoint.snapshot.parent == checkpoint.record.input_digest == before.snapshot.digest
    assert checkpoint.record.duration_ns > 0
    assert checkpoint.session == Session(Frame())
    assert all(node.lineage is None for node in after.ir.nodes)


def test_an_analysis_is_valid_for_one_digest_and_session(before):
    assert PassManager().run(RemoveDead(), before).analysis(LIVE) == before.analysis(LIVE)
    assert (
        PassManager().run(RemoveDead(), program(), before.session, analyses=before.analyses).records
    )
    with pytest.raises(PassError, match="needs the analysis live"):
        PassManager().run(Pipeline(FoldConstants(), RemoveDead()), before)
    with pytest.raises(PassError, match="needs the analysis live"):
        PassManager().run(RemoveDead(), before, Session(Frame(), seed=1))


def test_replay_runs_an_adopted_pass_twice():
    def renumber(ir):
        return replace(ir, nodes=(*ir.nodes, Const(id=f"n{next(COUNTER)}", value=0)))

    assert len(PassManager().run(adopt(renumber, ir=Program), program()).ir.nodes) == 6
    assert PassManager(replay=True).run(adopt(renumber, ir=Program, deterministic=False), program())
    with pytest.raises(PassError, match="a second run gave another output"):
        PassManager(replay=True).run(adopt(renumber, ir=Program), program())


def test_the_context_restarts_its_seed_and_its_ids():
    key = AnalysisKey("drawn", tuple[float, float, str, str, str])

    def draw(ir, c):
        ids = c.fresh_id("x"), c.fresh_id("x"), c.fresh_id("y")
        return PassResult(ir, {key: (c.random().random(), c.random().random(), *ids)})

    drawing, expected = make_pass(draw, produces=[key], seeded=True), Random(5)
    drawn = PassManager(replay=True).run(drawing, program(), Session(seed=5)).analysis(key)

    assert drawn == (expected.random(), expected.random(), "x.1", "x.2", "y")


def test_threads_share_one_manager():
    manager = PassManager(replay=True)
    pipeline = Pipeline(FoldConstants(), FindLive(), RemoveDead(), EmitBytecode())
    shared = Snapshot.of(program())

    def job(number):
        if number % 3 == 0:
            with pytest.raises(PassError):
                manager.run(make_pass(misfolding, relations=[FOLDED]), shared)
        return manager.run(pipeline, shared, Session(Frame(first_local=number))).ir.result

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(job, range(200))) == [number + 2 for number in range(200)]
    finally:
        sys.setswitchinterval(interval)


class OneManager(RuleBasedStateMachine):
    """Whatever is thrown at it, the state is that of the sound passes alone."""

    @initialize(start=strategies.from_schema(Program, max_size=10))
    def begin(self, start):
        self.observer = None
        self.manager = PassManager(observers=[lambda c: self.observer and self.observer(c)])
        self.state = self.manager.run(Pipeline(), start, Session(Frame()))
        self.value, self.committed = start.evaluate(0), []
        self.remember()

    def remember(self):
        self.digest, self.analyses = self.state.snapshot.digest, dict(self.state.analyses)

    @rule(passes=st.sampled_from([[FoldConstants()], [FindLive()], [FindLive(), RemoveDead()]]))
    def sound(self, passes):
        self.state = self.manager.run(Pipeline(*passes), self.state)
        self.committed += [pass_.contract.name for pass_ in passes]
        assert self.analyses.items() <= dict(self.state.analyses).items()
        self.remember()

    @rule(fault=st.sampled_from(ALWAYS_FAULTY))
    def faulty(self, fault):
        with pytest.raises(PassError) as caught:
            self.manager.run(fault[2], self.state)
        assert (caught.value.step, caught.value.last_good.digest) == (fault[0], self.digest)

    @rule(
        observer=st.sampled_from([rejecting, editing_the_output]),
        pass_=st.sampled_from([FoldConstants(), FindLive()]),
    )
    def rejected(self, observer, pass_):
        self.observer = observer
        with pytest.raises(PassError):
            self.manager.run(pass_, self.state)
        self.observer = None

    @invariant()
    def only_sound_passes_have_had_an_effect(self):
        assert Snapshot.of(self.state.ir).digest == self.digest
        assert dict(self.state.analyses) == self.analyses
        assert [record.pass_name for record in self.state.records] == self.committed
        assert self.state.ir.evaluate(0) == self.value


TestOneManager = OneManager.TestCase
TestOneManager.settings = settings(
    derandomize=True, max_examples=30, stateful_step_count=20, deadline=None
)
