"""Finds the device, and keeps the results of two devices apart."""

from __future__ import annotations

import platform
import sys
from typing import Any

from .child import Ending, Outcome
from .file import save, set_aside
from .options import cores
from .record import MissingPiece, Record
from .runner import WAKING_SECONDS, Runner, read_json

IDENTITY = ("name", "vendor", "platform", "driver", "compute_units")
SETUP_STEPS = ("configure", "build", "version", "devices")

NO_DEVICE = (
    "No OpenCL device matches --device {}. Install the GPU's OpenCL driver, which docs/devices.md names. "
    "An NVIDIA container needs libnvidia-opencl.so.1 on the library path: start it with "
    "NVIDIA_DRIVER_CAPABILITIES=compute,utility. To rehearse without a GPU, give --device cpu."
)


def read_version(ending: Ending) -> str:
    return ending.stdout.strip()


def identity(device: dict[str, Any]) -> list[Any]:
    return [device[key] for key in IDENTITY]


def find_device(runner: Runner, earlier: Record) -> None:
    """`earlier` is the record as this run found it."""
    selector = runner.options.device
    version = runner.run(
        "version", [runner.clattn, "--version"], read_version, hang_seconds=WAKING_SECONDS
    ).data
    step = runner.run(
        "devices",
        [runner.clattn, "devices", "--json", "--device", selector],
        read_json,
        hang_seconds=WAKING_SECONDS,
    )
    device = next((device for device in step.data or [] if device["chosen"]), None)
    if step.outcome == Outcome.UNFINISHED:
        raise MissingPiece("The time was up before the device answered: give more --minutes.")
    if not device:
        print(step.log, file=sys.stderr)
        answered = step.outcome == Outcome.FAILED
        raise MissingPiece(NO_DEVICE.format(selector) if answered else f"A driver is broken: {step.reason}.")
    if earlier.device and identity(earlier.device) != identity(device):
        setup = {name: step for name, step in runner.record.steps.items() if name in SETUP_STEPS}
        save(earlier, runner.options.out)
        set_aside(runner.options.out, "another device or driver")
        runner.record = Record(earlier.source, steps=setup)
    runner.record.device, runner.record.version = device, version
    runner.record.system = f"{platform.system()} {platform.release()} {platform.machine()}, {cores()} cores"
