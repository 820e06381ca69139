"""The temporary folder of a run."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blueprinting.errors import WriteError


def scratch_error(error: OSError) -> WriteError:
    return WriteError(
        f"the gate cannot write its temporary files ({error.strerror}); free some space, or set "
        "TMPDIR to another folder"
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        folder = tempfile.mkdtemp(prefix="blueprinting-")
    except OSError as error:
        raise scratch_error(error) from None
    # The pipe also closes if this process is killed, when no `finally` would run.
    command = ["sh", "-c", 'read -r line; rm -rf -- "$0"', folder]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ):
        yield Path(folder)
