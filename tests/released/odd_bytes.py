"""A pass whose output has bytes that look like a NaN, as well as a true one."""

from blueprinting import IR, DerivationPass, derivation


class Table(IR):
    schema_name = "released.table"
    schema_version = 1

    numbers: tuple[int, ...]
    scale: float


def keep(table, context):
    return table


@derivation("keep", revision=1, normalizer=keep)
class Keep(DerivationPass[Table, Table]):
    pass


def blueprinting_inputs(ir_type):
    if ir_type is Table:
        return [Table(numbers=(203, -1, -1, 1, 2, 3, 4, 5, 6), scale=-float("nan"))]
    return None
