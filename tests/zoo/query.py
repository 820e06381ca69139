"""A relational query: a tree of nested operators, whose columns are checked by position."""

from enum import Enum
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, FrozenMap, Record

Column = Annotated[int, Meta(ge=0, le=3)]


class Comparison(Enum):
    LESS = "<"
    EQUAL = "="
    GREATER = ">"


class Condition(Record):
    column: Column
    comparison: Comparison
    bound: Annotated[int, Meta(ge=0, le=4)]


class Operator(Entity):
    def columns_used(self):
        return ()

    def problems(self, index):
        if any(column >= width(self.input, index.root) for column in self.columns_used()):
            yield "it uses a column that its input lacks"


class Scan(Operator):
    table: Literal["users", "orders"]

    def problems(self, index):
        if self.table not in index.root.widths:
            yield f"the table {self.table} is not declared"


class Filter(Operator):
    conditions: Annotated[frozenset[Condition], Meta(min_length=1)]
    input: Operator

    def columns_used(self):
        return [condition.column for condition in self.conditions]


class Project(Operator):
    columns: Annotated[tuple[Column, ...], Meta(min_length=1, max_length=4)]
    input: Operator

    def columns_used(self):
        return self.columns


class Sort(Operator):
    column: Column
    input: Operator

    def columns_used(self):
        return [self.column]


class Limit(Operator):
    count: Annotated[int, Meta(ge=0, le=9)]
    skip: Annotated[int, Meta(ge=0, le=9)] | None
    input: Operator


class Concat(Operator):
    input: Operator
    other: Operator

    def problems(self, index):
        if width(self.input, index.root) != width(self.other, index.root):
            yield "both sides must have the same width"


class Query(IR):
    schema_name = "zoo.query"
    schema_version = 1

    widths: FrozenMap[Literal["users", "orders"], Annotated[int, Meta(ge=1, le=4)]]
    plan: Operator

    def evaluate(self, seed):
        return rows(self.plan, self, seed)


def width(operator, query):
    match operator:
        case Scan():
            return query.widths.get(operator.table, 0)
        case Project():
            return len(operator.columns)
    return width(operator.input, query)


def holds(condition, row):
    difference = row[condition.column] - condition.bound
    return {"<": difference < 0, "=": difference == 0, ">": difference > 0}[
        condition.comparison.value
    ]


def rows(operator, query, seed):
    if isinstance(operator, Scan):
        random = Random(f"{operator.table} {seed}")
        return [tuple(random.choices(range(5), k=width(operator, query))) for _ in range(12)]
    given = rows(operator.input, query, seed)
    match operator:
        case Filter():
            return [row for row in given if all(holds(c, row) for c in operator.conditions)]
        case Project():
            return [tuple(row[column] for column in operator.columns) for row in given]
        case Sort():
            return sorted(given, key=lambda row: row[operator.column])
        case Limit():
            return given[operator.skip :][: operator.count]
    return given + rows(operator.other, query, seed)
