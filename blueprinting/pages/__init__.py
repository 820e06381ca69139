"""HTML pages that are one file each, and work offline."""

from blueprinting.pages.derivation import write_page

__all__ = ["write_page"]
