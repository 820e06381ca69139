"""Telling a pass's own rewriting from the tidying that xDSL's drivers do as they go.

`GreedyRewritePatternApplier` drops dead operations, and may fold, before it tries a pattern, and a
walker may end with `region_dce`. Those steps are noted while the pass runs, and then taken again on
a copy of the input. If that gives the output, the pass did nothing else. Watching the patterns
would not do, since a pass may edit the module without telling any rewriter.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.traits import ConstantLike
from xdsl.transforms.canonicalize import CanonicalizationRewritePattern
from xdsl.transforms.dead_code_elimination import RemoveUnusedOperations, region_dce

from blueprinting.adapters.xdsl.ir.encoding import decode, encode
from blueprinting.frames import traced

Applier = GreedyRewritePatternApplier
Run = Callable[[ModuleOp], ModuleOp]
Step = Callable[[Operation], list[Operation]]
"""Tidies one operation, and gives the operations that it has made."""

_apply_greedily = Applier.match_and_rewrite
_walk = PatternRewriteWalker.rewrite_region


def run_watched(run: Run, module: ModuleOp, *, is_xdsls: bool) -> tuple[ModuleOp, bool]:
    """The output, and whether the drivers' tidying is all that has changed.

    Which of xDSL's own passes are there to tidy is known. Any other is run again to find out.
    """
    data, journal = encode(module), _Journal(module)
    with (
        _replaced(Applier, "match_and_rewrite", journal.apply_greedily),
        _replaced(PatternRewriteWalker, "rewrite_region", journal.walk),
    ):
        output = run(module)
    if journal.has_rewritten or not journal.steps:
        return output, False
    with traced(lambda *_: None):  # what runs from here on is not tested, so it is not covered
        is_tidied = journal.explains(data, output)
        return output, is_tidied and (is_xdsls or not _is_meant_to_tidy(run, data))


@contextmanager
def _replaced(owner: type, name: str, method: Callable[..., object]) -> Iterator[None]:
    """A pass makes its own drivers, so they can be reached only through their classes."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: method(*arguments, **options))
    try:
        yield
    finally:
        setattr(owner, name, original)


class _Journal:
    def __init__(self, module: ModuleOp) -> None:
        self.ops = list(module.walk())
        """Those of the input, and then those that the steps have made."""
        self.steps: list[tuple[Step, Operation]] = []
        self.has_rewritten = False
        """Set as soon as that is plain, which spares the work of `explains`."""

    def apply_greedily(self, applier: Applier, op: Operation, rewriter: PatternRewriter) -> None:
        if self.has_rewritten or op.parent is None or _is_for_tidying(applier):
            _apply_greedily(applier, op, rewriter)
            return
        made = _tidy(applier, op, rewriter)
        if op.parent is None:
            self.steps.append((lambda twin: _tidy(applier, twin, PatternRewriter(twin)), op))
            self.ops += made
        else:
            _apply_patterns(applier, op, rewriter)
            self.has_rewritten |= op.parent is None

    def walk(self, walker: PatternRewriteWalker, region: Region) -> bool:
        if walker.post_walk_func is not region_dce or _is_for_tidying(walker.pattern):
            return _walk(walker, region)
        walker.post_walk_func = self.sweep
        try:
            return _walk(walker, region)
        finally:
            walker.post_walk_func = region_dce

    def sweep(self, region: Region, listener: PatternRewriterListener) -> bool:
        if (has_changed := region_dce(region, listener)) and (owner := region.parent):
            self.steps.append((partial(_sweep, owner.regions.index(region)), owner))
        return has_changed

    def explains(self, data: bytes, output: ModuleOp) -> bool:
        """Whether the steps alone lead from the input to `output`."""
        numbers = {id(op): number for number, op in enumerate(self.ops)}
        copy = decode(data)
        twins = list(copy.walk())
        # Where the pass has changed anything, a step may have no twin, or not fit it. And an output
        # that cannot be encoded is for the transaction to refuse.
        with suppress(Exception):
            for step, op in self.steps:
                twins += step(twins[numbers[id(op)]])
            return encode(copy) == encode(output)
        return False


def _is_for_tidying(pattern: RewritePattern) -> bool:
    """A driver that is given only xDSL's own clean-up, as in `canonicalize`, is there to tidy."""
    if isinstance(pattern, Applier):
        return set(map(_is_for_tidying, pattern.rewrite_patterns)) == {True}
    return isinstance(pattern, CanonicalizationRewritePattern | RemoveUnusedOperations)


def _tidy(applier: Applier, op: Operation, rewriter: PatternRewriter) -> list[Operation]:
    """The first half of the applier's work."""
    bare = Applier(
        [], applier.ctx, folding_enabled=applier.folding_enabled, dce_enabled=applier.dce_enabled
    )
    with _insertions(rewriter) as made:
        _apply_greedily(bare, op, rewriter)
    return made


def _apply_patterns(applier: Applier, op: Operation, rewriter: PatternRewriter) -> None:
    """The second half."""
    untidy = Applier(applier.rewrite_patterns, folding_enabled=False, dce_enabled=False)
    _apply_greedily(untidy, op, rewriter)


def _sweep(position: int, owner: Operation) -> list[Operation]:
    region_dce(owner.regions[position])
    return []


@contextmanager
def _insertions(rewriter: PatternRewriter) -> Iterator[list[Operation]]:
    made: list[Operation] = []
    rewriter.operation_insertion_handler.append(made.append)
    try:
        yield made
    finally:
        rewriter.operation_insertion_handler.pop()


class _Acted(BaseException):
    """Ends a run at its first rewrite, since a pass may need the tidying in order to end at all."""

    def __init__(self, has_tidied: bool) -> None:
        self.has_tidied = has_tidied


def _is_meant_to_tidy(run: Run, data: bytes) -> bool:
    """Whether its applier has no patterns, or only got in ahead of ones that drop or fold."""

    def patterns_alone(applier: Applier, op: Operation, rewriter: PatternRewriter) -> None:
        if not applier.rewrite_patterns:
            raise _Acted(has_tidied=True)
        with _insertions(rewriter) as made:
            _apply_patterns(applier, op, rewriter)
        if rewriter.has_done_action:
            raise _Acted(op.parent is None and all(new.has_trait(ConstantLike) for new in made))

    # The dead code that it meets in this run is no input of the pass, so an error means nothing.
    with _replaced(Applier, "match_and_rewrite", patterns_alone), suppress(Exception):
        try:
            run(decode(data))
        except _Acted as first:
            return first.has_tidied
    return False
