"""The adapter for xDSL. Importing it registers it."""

from blueprinting.adapters.xdsl.adapter import XdslAdapter
from blueprinting.hooks import register

register(XdslAdapter())

__all__ = ["XdslAdapter"]
