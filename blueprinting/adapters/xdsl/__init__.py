"""The adapter for xDSL. Importing it registers it."""

from blueprinting.adapters.xdsl.adapter import XdslAdapter
from blueprinting.ir.hooks import register

register(XdslAdapter())

__all__ = ["XdslAdapter"]
