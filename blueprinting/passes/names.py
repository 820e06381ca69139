"""The names of passes, relations and claims, which appear in test ids, file names and pipelines."""

import re

from blueprinting.errors import ContractError

NAME = re.compile(r"\w[\w.-]*")


def check_name(kind: str, name: object) -> None:
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise ContractError(
            f"{name!r} cannot name a {kind}; use letters, digits and the marks - _ . "
            "as in fold-constants"
        )
