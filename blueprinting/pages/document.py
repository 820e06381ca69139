"""The frame of every page, and markup in which text can only be text."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterable
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import Any

import msgspec

from blueprinting.schema.text import printable


class Markup(str):
    """Finished HTML. Any other string is escaped on its way into an element."""


def element(tag: str, *children: Any, **attributes: object) -> Markup:
    """Children may be nested in iterables. `class_` is `class`, and None leaves a thing out."""
    pairs = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{tag}{pairs}>" + ("" if tag == "input" else f"{_joined(children)}</{tag}>"))


def _joined(child: Any) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, Iterable) and not isinstance(child, str):
        return "".join(map(_joined, child))
    return "" if child is None else _escaped(child)


def _escaped(value: object) -> str:
    return escape(printable(str(value)))


def json_data(id: str, data: Any) -> Markup:
    # With no "<" left, nothing in the data can close the element or open a comment.
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return element("script", Markup(text), type="application/json", id=id)


def document(kind: str, title: str, *body: Any, scripted: bool = False) -> str:
    """A page with the styles, and perhaps the script, of its kind. It may load nothing else."""
    style = _asset("page.css") + _asset(f"{kind}.css")
    script = _asset(f"{kind}.js") if scripted else ""
    policy = f"default-src 'none'; style-src {_allowed(style)}; script-src {_allowed(script)}"
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', title)}\n<style>{style}</style>\n"
        f"{element('body', body, Markup(f'<script>{script}</script>') if script else None)}\n"
        "</html>\n"
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _allowed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
