"""The Python side of the `blueprinting` command: observers, saved derivations and replay."""

from blueprinting.tools.history import History
from blueprinting.tools.pipeline_text import parse_pipeline
from blueprinting.tools.printing import PrintIR
from blueprinting.tools.provenance import diff_steps, explain
from blueprinting.tools.replaying import replay
from blueprinting.tools.reproducers import SaveReproducer, reduce_failure, reproduce
from blueprinting.tools.tables import Statistics, Timing

__all__ = [
    "History",
    "PrintIR",
    "SaveReproducer",
    "Statistics",
    "Timing",
    "diff_steps",
    "explain",
    "parse_pipeline",
    "reduce_failure",
    "replay",
    "reproduce",
]
