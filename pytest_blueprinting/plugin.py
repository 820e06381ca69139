import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("bp_modules", "modules or packages whose passes are gated", type="args")
