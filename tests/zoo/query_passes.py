"""Sound passes over queries, and copies of them with one fault each."""

from typing import Annotated

from msgspec import Meta

from blueprinting import Record, Unsupported, relation, replace
from tests.zoo.planting import Family
from tests.zoo.query import Concat, Filter, Limit, Project, Query, Scan, Sort


def rewrite_with(query, rule):
    """Top down. `rule` gives a replacement, and the input that is still to be rewritten."""

    def rewritten(operator):
        if isinstance(operator, Scan):
            return operator
        if isinstance(operator, Concat):
            operator = replace(operator, other=rewritten(operator.other))
        inner = operator.input
        if not isinstance(inner, Scan | Concat) and (new := rule(operator, inner, rewritten)):
            return new
        return replace(operator, input=rewritten(inner))

    return replace(query, plan=rewritten(query.plan))


# Fusing neighbours


def is_no_wider(olds, new, context):
    outer, inner = olds
    if isinstance(new, Filter):
        return new.conditions == outer.conditions | inner.conditions
    if isinstance(new, Project):
        return len(new.columns) == len(outer.columns)
    return new.count <= outer.count


FUSED = relation(
    "fused",
    source=tuple[Filter | Project | Limit, ...],
    target=Filter | Project | Limit,
    invariant=is_no_wider,
)
fusing = Family(Query, relations=[FUSED])


def fuse_with(query, kind, fields):
    def rule(outer, inner, rewritten):
        if type(outer) is type(inner) is kind and (changes := fields(outer, inner)):
            tag = FUSED.of(outer, inner)
            return replace(outer, **changes, input=rewritten(inner.input), lineage=tag)
        return None

    return rewrite_with(query, rule)


@fusing.sound
def fuse_filters(query, context):
    return fuse_with(query, Filter, lambda a, b: {"conditions": a.conditions | b.conditions})


@fusing.fault("wrong rewrite", "relation[fused]", 3)
def fuse_filters_by_column(query, context):
    def merged(outer, inner):
        taken = {condition.column for condition in outer.conditions}
        rest = {condition for condition in inner.conditions if condition.column not in taken}
        return {"conditions": outer.conditions | rest}

    return fuse_with(query, Filter, merged)


@fusing.fault("wrong rewrite", "results", 3)
def fuse_projections_backwards(query, context):
    def composed(outer, inner):
        if sorted(outer.columns) == sorted(inner.columns) == list(range(len(inner.columns))):
            return {"columns": tuple(outer.columns[at] for at in inner.columns)}
        return {"columns": tuple(inner.columns[at] for at in outer.columns)}

    return fuse_with(query, Project, composed)


@fusing.fault("missing precondition", "results", 3)
def fuse_limits_with_a_skip(query, context):
    def smaller(outer, inner):
        return inner.skip is None and {"count": min(outer.count, inner.count)}

    return fuse_with(query, Limit, smaller)


# Pushing filters down, as far as a binding allows


class Budget(Record):
    moves: Annotated[int, Meta(ge=0, le=8)] = 8


def keeps_operators(old, new, context):
    return old.widths == new.widths and context.source_index.keys() == context.target_index.keys()


PUSHED = relation("pushed", source=Query, target=Query, invariant=keeps_operators)
pushing = Family(Query, relations=[PUSHED], bindings=[Budget])


def push_with(query, moves, through):
    def rule(outer, inner, rewritten):
        if isinstance(outer, Filter) and isinstance(inner, through) and next(moves, None):
            return replace(inner, input=replace(outer, input=rewritten(inner.input)))
        return None

    return rewrite_with(query, rule)


def allowance(context):
    return iter([True] * context.binding(Budget).moves)


@pushing.sound
def push_filters(query, context):
    if context.binding(Budget).moves == 0:
        raise Unsupported("there is no budget")
    return push_with(query, allowance(context), Sort)


@pushing.fault("missing precondition", "results", 3)
def push_filters_through_limits(query, context):
    return push_with(query, allowance(context), Sort | Limit)


@pushing.fault("missing precondition", "transaction", 1)
def push_filters_per_move(query, context):
    share = len(context.index) // context.binding(Budget).moves
    return push_with(query, iter([True] * (1 + share)), Sort)
