"""Device files, and the analytical provider that estimates from one."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from blueprinting import digest, read_record
from stages.hardware.device import Device
from stages.hardware.estimates import Estimate, Request, estimate_on


def read_device(name: str | PathLike[str]) -> Device:
    """A JSON or TOML device file, or `a100` for the one that ships with the stages."""
    return read_record(Path(__file__).with_name("a100.toml") if name == "a100" else name, Device)


class AnalyticalProvider:
    """Evidence from a device's rates alone. Its revision changes with any of them."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.revision = f"analytical-1:{digest(device)}"

    def estimate(self, request: Request) -> Estimate:
        return estimate_on(self.device, request)
