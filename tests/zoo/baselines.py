"""Two plainer methods: `st.from_type` and a hand-written strategy, with a run-it-twice test."""

import multiprocessing
import os
import time
import warnings
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from blueprinting import FrozenMap, PassManager, Pipeline, Session, Snapshot, Unsupported, verify
from blueprinting.passes.evaluation import evaluate, prepare
from tests.zoo import cfg, flow, query
from tests.zoo.query_passes import Budget


@st.composite
def flows(draw):
    constants = st.booleans() | st.integers(-(2**31), 2**31 - 1) | st.floats()
    nodes, values = [], []
    for number in range(draw(st.integers(1, 20))):
        id, operand = f"n{number}", st.sampled_from(values[:])
        kinds = [
            st.builds(flow.Arg, id=st.just(id)),
            st.builds(flow.Const, id=st.just(id), value=constants),
        ]
        for cls, fields in flow.OPERANDS.items() if values else ():
            kinds.append(st.builds(cls, id=st.just(id), **dict.fromkeys(fields, operand)))
        nodes.append(draw(st.one_of(kinds)))
        values += [id] * (not isinstance(nodes[-1], flow.Print))
    return flow.Flow(nodes=tuple(nodes), result=values[-1])


@st.composite
def modules(draw):
    ids = (f"n{number}" for number in range(1000))

    def steps(scope, depth):
        made = []
        for _ in range(draw(st.integers(0, 4))):
            kind, id = (
                draw(st.sampled_from(["lit", "op", "load", "store", "repeat"][: 5 - depth])),
                next(ids),
            )
            cell, type = draw(st.integers(0, 1)), draw(st.sampled_from(["int", "bool"]))
            if kind == "lit":
                step = cfg.Lit(
                    id=id, type=type, value=draw(st.integers(0, 255 if type == "int" else 1))
                )
            elif kind == "op":
                takes, gives, _ = cfg.SIGNATURES[
                    opcode := draw(st.sampled_from(list(cfg.SIGNATURES)))
                ]
                args = tuple(draw(st.sampled_from(scope[each])) for each in takes)
                step = cfg.Op(id=id, opcode=opcode, args=args, type=gives)
            elif kind == "load":
                step = cfg.Load(id=id, cell=cell)
            elif kind == "store":
                step = cfg.Store(id=id, cell=cell, value=draw(st.sampled_from(scope["int"])))
            else:
                inner = {type: values[:] for type, values in scope.items()}
                step = cfg.Repeat(id=id, count=draw(st.integers(0, 3)), body=steps(inner, 1))
            made.append(step)
            if hasattr(step, "type"):
                scope[step.type].append(id)
        return tuple(made)

    names = [f"b{number}" for number in range(draw(st.integers(1, 4)))]
    blocks, target = [], st.sampled_from(names)
    for name in names:
        body, id = steps(scope := {"int": ["x"], "bool": ["p"]}, 0), st.just(next(ids))
        exits = (
            st.builds(cfg.Return, id=id, value=st.sampled_from(scope["int"]))
            | st.builds(cfg.Jump, id=id, target=target)
            | st.builds(
                cfg.Branch, id=id, test=st.sampled_from(scope["bool"]), yes=target, no=target
            )
        )
        blocks.append(cfg.Block(id=name, steps=body, exit=draw(exits)))
    params = cfg.Param(id="x", type="int"), cfg.Param(id="p", type="bool")
    return cfg.Module(
        functions=(cfg.Function(id="f", name="f", params=params, blocks=tuple(blocks)),)
    )


@st.composite
def queries(draw):
    plan, width = query.Scan(id="n", table="users"), 4
    for number in range(draw(st.integers(0, 6))):
        column, given = (
            st.integers(0, width - 1),
            {"id": st.just(f"n{number}"), "input": st.just(plan)},
        )
        condition = st.builds(query.Condition, column=column, bound=st.integers(0, 4))
        plan = draw(
            st.builds(query.Filter, conditions=st.frozensets(condition, min_size=1), **given)
            | st.builds(
                query.Project, columns=st.lists(column, min_size=1, max_size=4).map(tuple), **given
            )
            | st.builds(query.Sort, column=column, **given)
            | st.builds(
                query.Limit, count=st.integers(0, 9), skip=st.none() | st.integers(0, 9), **given
            )
        )
        width = len(plan.columns) if isinstance(plan, query.Project) else width
    return query.Query(widths=FrozenMap({"users": 4}), plan=plan)


METHODS = {
    "from_type": st.from_type,
    "by hand": {flow.Flow: flows(), cfg.Module: modules(), query.Query: queries()}.get,
}
CAUGHT, MISSED = 1, 7


def runs_twice_alike(pass_, passes, program, moves):
    """The pass does not raise, and gives the same valid output twice."""
    try:
        verify(program)
    except Exception:  # noqa: BLE001 - not an input
        return
    prelude = Pipeline(*list(Pipeline(pass_).with_producers(passes))[:-1])
    state = PassManager().run(prelude, program, Session(Budget(moves=moves)))
    with suppress(Unsupported):
        first, second = (evaluate(pass_.run, *prepare(pass_.contract, state)).ir for _ in range(2))
        verify(first)
        assert Snapshot.of(first) == Snapshot.of(second)


def search(method, pass_, passes, number, seconds):
    deadline = time.process_time() + seconds

    @seed(number)
    @settings(
        max_examples=10**9,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(METHODS[method](pass_.contract.source.ir_type), st.integers(0, 8))
    def test(program, moves):
        try:
            runs_twice_alike(pass_, passes, program, moves)
        except BaseException:  # noqa: BLE001 - any failure counts
            os._exit(CAUGHT)
        if time.process_time() > deadline:
            os._exit(MISSED)

    warnings.simplefilter("ignore")
    with suppress(Exception):  # the strategy itself cannot be built, or drawn from
        test()
    os._exit(MISSED)


def catches(method, pass_, passes, number, seconds):
    """A crash of the interpreter, or a hang, counts as caught."""
    process = multiprocessing.get_context("fork").Process(
        target=search, args=(method, pass_, passes, number, seconds)
    )
    process.start()
    process.join(3 * seconds + 5)
    process.kill()
    process.join()
    return process.exitcode != MISSED
