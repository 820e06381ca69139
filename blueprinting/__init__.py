"""Compiler passes as verified transactions."""

from msgspec.structs import replace

from blueprinting.adapters.interface import Adapter
from blueprinting.errors import (
    BlueprintingError,
    ContractError,
    Inconclusive,
    InputError,
    InvalidIR,
    SchemaError,
    Unsupported,
)
from blueprinting.files import read_json, read_record, refuse_to_overwrite, write_file
from blueprinting.fuzzing.toolkit.space import Hints
from blueprinting.ir.adapter import Applied
from blueprinting.ir.hooks import register
from blueprinting.ir.migrations import migration
from blueprinting.ir.snapshot import Snapshot, verify
from blueprinting.passes.adoption import adopt
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.authoring import claim, derivation, relation
from blueprinting.passes.context import PassContext, RelationContext
from blueprinting.passes.contract import DerivationPass, Pass, PassResult
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Fixpoint, Pipeline
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation, PassCheckpoint, PassError, PassRecord, Step
from blueprinting.schema.canonical import digest
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Entity, FrozenMap, Link, Record, Ref, Tag

__all__ = [
    "IR",
    "Adapter",
    "AnalysisKey",
    "Applied",
    "BlueprintingError",
    "ContractError",
    "Derivation",
    "DerivationPass",
    "Entity",
    "Fixpoint",
    "FrozenMap",
    "Hints",
    "Inconclusive",
    "Index",
    "InputError",
    "InvalidIR",
    "Link",
    "Pass",
    "PassCheckpoint",
    "PassContext",
    "PassError",
    "PassManager",
    "PassRecord",
    "PassResult",
    "Pipeline",
    "Record",
    "Ref",
    "RelationContext",
    "SchemaError",
    "Session",
    "Snapshot",
    "Step",
    "Tag",
    "Unsupported",
    "adopt",
    "claim",
    "derivation",
    "digest",
    "migration",
    "read_json",
    "read_record",
    "refuse_to_overwrite",
    "register",
    "relation",
    "replace",
    "verify",
    "write_file",
]
