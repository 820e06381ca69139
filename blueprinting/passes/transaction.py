"""One pass, run as a verified transaction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from time import perf_counter_ns
from typing import Any

from blueprinting.errors import ContractError, describe
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.analyses import Address, AnalysisKey, Product
from blueprinting.passes.context import PassContext, RelationContext
from blueprinting.passes.contract import Pass, runs_its_normalizer
from blueprinting.passes.evaluation import Evaluation, evaluate, prepare
from blueprinting.passes.invariants import check_invariants
from blueprinting.passes.lineage import Lineage
from blueprinting.passes.relations import function_name
from blueprinting.passes.resolution import Resolution, resolve
from blueprinting.passes.state import Derivation, PassCheckpoint, PassError, PassRecord, Step
from blueprinting.passes.violations import Divergence, FalseFlag, Violation
from blueprinting.schema.canonical import comparable
from blueprinting.schema.records import Tag

Observer = Callable[[PassCheckpoint], object]


class Transaction:
    """Reads `before` and builds a new Derivation, so there is nothing to roll back."""

    def __init__(
        self, pass_: Pass, before: Derivation[Any], observers: Sequence[Observer], replay: bool
    ) -> None:
        self.pass_, self.contract, self.before = pass_, pass_.contract, before
        self.observers, self.replay = observers, replay
        self.source = before.snapshot
        self.output: Snapshot[Any] | None = None
        self.tags: dict[str, Tag] = {}
        self.resolution: Resolution | None = None
        self.lineage = Lineage()
        self.step_ns: list[int] = []

    def execute(self) -> Derivation[Any]:
        steps = (
            self.check_input_type,
            self.require_bindings_and_analyses,
            self.verify_input,
            self.run,
            self.check_output_type,
            self.verify_output,
            self.resolve_lineage,
            self.require_normal_form,
            self.run_invariants,
            self.create_checkpoint,
            self.call_observers,
            self.publish_analyses,
            self.commit,
        )
        try:
            for step in steps:
                started = perf_counter_ns()
                step()
                self.step_ns.append(perf_counter_ns() - started)
        except BaseException as error:
            self.undo_forced_changes()
            if not isinstance(error, Exception):
                raise
            failed = Step(len(self.step_ns) + 1)
            raise PassError(self.contract, failed, error, self.before, self.output) from error
        return self.after

    def check_input_type(self) -> None:
        expected, (lowest, highest) = self.contract.source, self.contract.accepts
        if self.source.adapter is not expected:
            given = self.source.adapter.ir_type.__name__
            raise ContractError(f"it takes a {expected.ir_type.__name__}, but was given a {given}")
        if not lowest <= self.source.schema_version <= highest:
            raise ContractError(
                f"it accepts versions {lowest} to {highest} of {expected.schema_name}, which is at "
                f"{self.source.schema_version}; review the pass, then widen accepts="
            )

    def require_bindings_and_analyses(self) -> None:
        for binding in self.contract.bindings:
            if self.before.session.get(binding) is None:
                name = binding.__name__
                raise ContractError(f"it needs the binding {name}; pass Session({name}(...))")
        for key in self.contract.requires:
            if self.stored(key) is None:
                raise ContractError(
                    f"it needs the analysis {key.name} of its input; run a pass that produces it "
                    "just before, or let Pipeline.plan add one"
                )

    def verify_input(self) -> None:
        if not self.source.is_intact():
            raise Violation("its input was edited after the snapshot was taken")
        if "input" in self.contract.verify:
            self.source.verify()

    def run(self) -> None:
        arguments = prepare(self.contract, self.before)
        started = perf_counter_ns()
        self.result = evaluate(self.pass_.run, *arguments)
        self.duration_ns = perf_counter_ns() - started

    def check_output_type(self) -> None:
        self.require_unchanged_input("the pass")
        adapter, ir = self.contract.target, self.result.ir
        if not adapter.owns(ir):
            raise Violation(f"it returned a {type(ir).__name__}, not a {adapter.ir_type.__name__}")
        if ir is self.source.ir:
            self.output = self.snapshot = self.source.unchanged()
        else:
            ir, self.tags = adapter.admit(ir)
            self.output = self.snapshot = Snapshot(adapter, ir, parent=self.source.digest)

    def verify_output(self) -> None:
        changed = self.snapshot.digest != self.source.digest
        if "output" in self.contract.verify:
            self.snapshot.verify()
        if (
            changed
            and self.contract.keeps_interface
            and self.source.adapter is self.contract.target
        ):
            for change in self.interface_changes():
                raise Violation(f"{change}; if that is meant, adopt it with keeps_interface=False")
        if self.result.modified not in (None, changed):
            did = "changed" if changed else "did not change"
            raise FalseFlag(f"it {did} the program, but reported modified={not changed}")

    def interface_changes(self) -> list[str]:
        return list(self.contract.target.interface_changes(self.source.ir, self.snapshot.ir))

    def resolve_lineage(self) -> None:
        if self.contract.adopted or (
            self.snapshot.ir is self.source.ir and not self.contract.relations
        ):
            return
        source, target = self.source.index, self.snapshot.index
        if source is not None and target is not None:
            self.resolution = resolve(self.contract, source, target, self.tags)

    def require_normal_form(self) -> None:
        if not self.contract.deterministic:
            return
        inherited = runs_its_normalizer(self.pass_)
        if self.replay or inherited:
            self.require_same(self.pass_.run, "a second run", from_normalizer=False)
        if self.contract.normalizer and not inherited:
            self.require_same(self.contract.normalizer, "its normalizer", from_normalizer=True)

    def run_invariants(self) -> None:
        if self.resolution:
            self.lineage = check_invariants(self.contract, self.resolution, self.relation_context())

    def create_checkpoint(self) -> None:
        contract, source, snapshot = self.contract, self.source, self.snapshot
        record = PassRecord(
            contract.name,
            contract.revision,
            contract.digest,
            source.digest,
            snapshot.digest,
            self.duration_ns,
            tuple(self.step_ns),
        )
        self.checkpoint = PassCheckpoint(
            contract, record, self.before.session, source, snapshot, self.lineage
        )

    def call_observers(self) -> None:
        products = _pinned_products(self.result) if self.observers else None
        for observer in self.observers:
            verdict = observer(self.checkpoint)
            if verdict is not None and not verdict:
                raise Violation(f"the observer {function_name(observer)} rejected its output")
        culprit = "its normalizer, an invariant or an observer"
        self.require_unchanged_input(culprit)
        if not self.snapshot.is_intact():
            raise Violation(f"{culprit} edited the output")
        if products and products != _pinned_products(self.result):
            raise Violation("an observer edited one of its products")

    def publish_analyses(self) -> None:
        given, declared = self.result.products, self.contract.produces
        for key in given:
            if key not in declared:
                name = getattr(key, "name", repr(key))
                raise ContractError(f"it produced {name}; list its AnalysisKey in produces=[...]")
        for key in declared:
            if key not in given:
                raise ContractError(f"it did not produce {key.name}; return it in a PassResult")
        products = [Product(key, given[key]) for key in declared]
        products += filter(None, map(self.stored, self.contract.preserves))
        digest, session = self.snapshot.digest, self.before.session.fingerprint
        self.analyses = self.before.analyses.publishing(
            {Address(digest, product.key, session): product for product in products}
        )

    def commit(self) -> None:
        self.after = self.before.after(self.checkpoint, self.analyses)

    def stored(self, key: AnalysisKey[Any]) -> Product | None:
        return self.before.analyses.product(self.before.address(key))

    def products_in_reach(self) -> list[Product]:
        keys = dict.fromkeys((*self.contract.requires, *self.contract.preserves))
        return list(filter(None, map(self.stored, keys)))

    def relation_context(self) -> RelationContext:
        source, target = self.source.index, self.snapshot.index
        assert self.resolution and source is not None and target is not None
        targets = self.resolution.targets.__getitem__
        return RelationContext(self.contract, self.before.session, source, target, targets)

    def require_unchanged_input(self, culprit: str) -> None:
        if not self.source.is_intact():
            raise Violation(
                f'{culprit} edited the input; build a new IR, or declare mutation="isolated"'
            )
        if not self.before.session.is_intact():
            raise Violation(f"{culprit} edited a binding")
        for product in self.products_in_reach():
            if not product.is_intact():
                raise Violation(f"{culprit} edited the analysis {product.key.name}")

    def require_same(
        self, function: Callable[[Any, PassContext], Any], who: str, *, from_normalizer: bool
    ) -> None:
        adapter, first = self.contract.target, self.result
        expected = adapter.encode(first.ir) if self.tags else self.snapshot.data
        try:
            again = evaluate(
                function, *prepare(self.contract, self.before, isolate_analyses=self.replay)
            )
            data = adapter.encode(again.ir) if adapter.owns(again.ir) else b""
            same_ir = data == expected or adapter.comparable(data) == adapter.comparable(expected)
        except Exception as error:
            message = f"{who} raised {describe(error)}"
            raise Divergence(message, None, from_normalizer=from_normalizer) from error
        if not same_ir or not _same_products(first, again):
            what = "other products" if same_ir else "another output or lineage"
            raise Divergence(f"{who} gave {what}", again.ir, from_normalizer=from_normalizer)

    def undo_forced_changes(self) -> None:
        """Snapshots share entities, so one forced edit can reach every earlier one."""
        if not self.source.is_intact():
            for checkpoint in self.before.checkpoints:
                checkpoint.source.restore()
            self.source.restore()
        self.before.session.restore()
        for product in self.products_in_reach():
            product.restore()


def _pinned_products(evaluation: Evaluation) -> dict[AnalysisKey[Any], bytes] | None:
    """None if one is malformed, which is for step 12 to name."""
    try:
        return {key: comparable(Product(key, v).data) for key, v in evaluation.products.items()}
    except (ContractError, AttributeError):
        return None


def _same_products(first: Evaluation, again: Evaluation) -> bool:
    products = _pinned_products(first), _pinned_products(again)
    return None in products or products[0] == products[1]
