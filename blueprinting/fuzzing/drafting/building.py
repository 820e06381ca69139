"""Making records that their own constructors may refuse."""

from typing import Any

from msgspec.structs import asdict

from blueprinting.errors import describe


class DeadEnd(Exception):
    """This attempt cannot be finished, though another may be."""


def built(cls: type[Any], values: dict[str, Any]) -> Any:
    try:
        return cls(**values)
    except (TypeError, ValueError, AssertionError) as error:  # from its __post_init__
        raise DeadEnd(f"{cls.__name__} refused its fields: {describe(error)}") from None


def changed(record: Any, changes: dict[str, Any]) -> Any:
    return built(type(record), asdict(record) | changes)
