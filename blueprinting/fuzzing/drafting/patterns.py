"""Strings that match a regular expression, for fields with a `Meta(pattern=...)`."""

import re
import string
from functools import cache
from importlib import import_module
from random import Random
from typing import Any

_ALPHABET = string.ascii_letters + string.digits + string.punctuation + " "
_CLASSES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


@cache
def _parse(pattern: str) -> Any:
    # The standard library's parser has no public name. A wrong guess fails the bounds check.
    return import_module("re._parser").parse(pattern)


def matching(pattern: str, random: Random) -> str:
    """A likely match. Lookarounds and backreferences are ignored, so the caller checks."""
    return _sequence(_parse(pattern), random)


def _sequence(nodes: Any, random: Random) -> str:
    return "".join(_node(str(kind), argument, random) for kind, argument in nodes)


def _node(kind: str, argument: Any, random: Random) -> str:
    if kind == "LITERAL":
        return chr(argument)
    if kind in ("ANY", "NOT_LITERAL"):
        return random.choice(string.ascii_lowercase)
    if kind == "IN":
        negated = str(argument[0][0]) == "NEGATE"
        members = "".join(_members(str(part), value) for part, value in argument[negated:])
        return random.choice([c for c in _ALPHABET if c not in members] if negated else members)
    if kind == "BRANCH":
        return _sequence(random.choice(argument[1]), random)
    if kind == "SUBPATTERN":
        return _sequence(argument[-1], random)
    if kind.endswith("REPEAT"):
        fewest, most, body = argument
        count = random.randint(fewest, min(most, fewest + 3))
        return "".join(_sequence(body, random) for _ in range(count))
    return ""


def _members(kind: str, argument: Any) -> str:
    if kind == "LITERAL":
        return chr(argument)
    if kind == "RANGE":
        return "".join(map(chr, range(argument[0], min(argument[1], argument[0] + 64) + 1)))
    category = _CLASSES[str(argument).rpartition("_")[2]]
    return "".join(re.findall(category.upper() if "NOT" in str(argument) else category, _ALPHABET))
