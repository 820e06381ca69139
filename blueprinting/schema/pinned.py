"""Frozen records can still be edited by force. Their canonical bytes show that, and undo it."""

from abc import ABC, abstractmethod


class Pinned(ABC):
    """A value that is held together with the bytes that it had when it was handed over."""

    __slots__ = ()
    data: bytes

    @abstractmethod
    def _encode_now(self) -> bytes:
        """The bytes of the value as it is at present."""

    @abstractmethod
    def _rebuild(self) -> None:
        """Replace the value by what `data` decodes to."""

    def is_intact(self) -> bool:
        try:
            return self._encode_now() == self.data
        except Exception:  # noqa: BLE001 - it could be encoded before, so it was edited
            return False

    def restore(self) -> None:
        """Undo any change that was forced into the value."""
        if not self.is_intact():
            self._rebuild()
