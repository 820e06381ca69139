"""What it takes to run and check a pass over some IR. Fuzzing needs a `SearchSpace` too."""

from __future__ import annotations

import base64
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from blueprinting.errors import (
    BlueprintingError,
    BrokenRule,
    Inconclusive,
    InputError,
    Problem,
    describe,
)
from blueprinting.files import read_bytes, write_file
from blueprinting.schema.differences import show_both
from blueprinting.schema.results import identical

if TYPE_CHECKING:
    from blueprinting.schema.index import Index
    from blueprinting.schema.records import Tag

T = TypeVar("T")


@dataclass(frozen=True)
class Applied(Generic[T]):
    """The output of a foreign pass, with its own claim to have changed something, if any."""

    ir: T
    modified: bool | None = None
    incidental: bool = False
    """Whether every change is the work of a driver that the pass uses, such as one that drops dead
    code as it goes. The gate does not count the input as rewritten."""


class Difference(NamedTuple):
    """Two results that disagree, as a failure shows them."""

    before: str
    after: str


class IRAdapter(ABC, Generic[T]):
    """One kind of IR. Only `encode`, `decode` and `show` are required.

    No method may edit the IR that it is given, except `apply`.
    """

    ir_type: type[T]
    schema_name: str
    schema_version: int = 1
    suffixes: tuple[str, ...] = ()
    """The files that `read` understands."""
    pass_base: type | None = None
    """The gate adopts the concrete subclasses of this class by itself."""
    evaluates_everything: bool = False
    """Whether an Inconclusive output of a conclusive input is the fault of the pass."""
    evaluator_may_crash: bool = False
    """Whether `evaluate` is native code that nobody here can fix, so that its death on an input
    is passed over, and not reported as a fault of the evaluator."""

    def blueprinting_adapters(self) -> Iterable[IRAdapter[T]]:
        return [self]

    # Storing

    @abstractmethod
    def encode(self, ir: T) -> bytes:
        """Canonical bytes: the same for the same program, in every process and after `decode`."""

    @abstractmethod
    def decode(self, data: bytes) -> T:
        """A new IR from `encode`'s bytes. It must not run anything that they name."""

    @abstractmethod
    def show(self, ir: T) -> str:
        """The IR in its own text form."""

    def size(self, ir: T) -> int:
        """The number of entities: operations, nodes or the like."""
        return len(self.show(ir).splitlines())

    def read(self, path: Path) -> Sequence[T]:
        """The programs in a file with one of `suffixes`."""
        return [self.decode(read_bytes(path))]

    def write(self, ir: T, path: Path) -> None:
        """Save a program in the form that `read` takes for this suffix."""
        write_file(path, self.encode(ir))

    def to_data(self, ir: T) -> Any:
        """The IR as it stands in a snapshot file: by default lines of text, or else base64."""
        data = self.encode(ir)
        try:
            return data.decode().split("\n")
        except UnicodeDecodeError:
            return base64.b64encode(data).decode()

    def from_data(self, data: Any) -> T:
        try:
            is_text = isinstance(data, list)
            return self.decode("\n".join(data).encode() if is_text else base64.b64decode(data))
        except Exception as error:
            raise InputError(f"ir: not a valid {self.schema_name}: {error}") from error

    # Checking

    def problems(self, ir: T) -> Iterable[str | Problem]:
        """A message for each rule that the IR breaks."""
        return ()

    def interface_changes(self, before: T, after: T) -> Iterable[str]:
        """A message for each way in which a caller of `before` could not call `after`."""
        return ()

    def evaluate(self, ir: T, seed: int) -> Any:
        """What the program computes on inputs made from `seed`, or raise Inconclusive."""
        raise Inconclusive(f"the adapter for {self.schema_name} does not define evaluate")

    def can_evaluate(self) -> bool:
        return type(self).evaluate is not IRAdapter.evaluate

    def same_results(self, output: T, before: Any, after: Any) -> bool:
        """Whether `after`, the result of `output`, is acceptable in place of `before`.

        It may raise Inconclusive, as when the input turns out to have undefined behaviour.
        """
        return identical(before, after)

    def show_results(self, before: Any, after: Any) -> tuple[str, str]:
        """A line for each of two results that `same_results` has refused."""
        return show_both(before, after, repr)

    def compare_results(self, output: T, before: Any, after: Any) -> Difference | None:
        """Both of the above in one step, for a comparison that finds the place as it goes."""
        if self.same_results(output, before, after):
            return None
        return Difference(*self.show_results(before, after))

    # Running foreign passes

    def apply(self, foreign_pass: Any, ir: T) -> Applied[T]:
        """Run a pass on a private copy. By default it is called, and may edit in place."""
        result = foreign_pass(ir)
        return Applied(ir if result is None else result)

    def adoption(self, pass_class: type) -> dict[str, Any]:
        """Keywords for `adopt`, when the gate adopts a subclass of `pass_base` by itself.

        `adopt` also asks this of any object's class, for a default `name`.
        """
        return {}

    # Entities and lineage, which only the native schema has

    def owns(self, value: object) -> bool:
        return isinstance(value, self.ir_type)

    def admit(self, ir: T) -> tuple[T, dict[str, Tag]]:
        """Refuse a value that cannot be encoded faithfully, and lift off its lineage tags."""
        return ir, {}

    def comparable(self, data: bytes) -> bytes:
        """`encode`'s bytes, less what may differ between two runs of a deterministic pass."""
        return data

    def index(self, ir: T) -> Index | None:
        return None

    def find_problems(self, ir: T, index: Index | None) -> Iterator[Problem]:
        try:
            found = list(self.problems(ir))
        except BlueprintingError:
            raise
        except Exception as error:
            raise BrokenRule(f"{type(self).__name__}.problems raised {describe(error)}") from error
        return (each if isinstance(each, Problem) else Problem(None, each) for each in found)
