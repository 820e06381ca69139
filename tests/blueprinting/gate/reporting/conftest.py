from tests.blueprinting.pages.browser import browser

__all__ = ["browser"]
