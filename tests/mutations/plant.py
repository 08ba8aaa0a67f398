#!/usr/bin/env python3
"""Plants each fault in a copy of the library, and requires a test of scripts/test to catch it.

Arguments choose the faults whose names contain them. The tests are taken from build/.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from faults import FAULTS, NO_FIRST_USE_CHECK, Edit, Fault

ROOT = Path(__file__).resolve().parents[2]


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def edited(edit: Edit) -> str:
    text = (ROOT / edit.file).read_text()
    if text.count(edit.right) != 1:
        sys.exit(f"{edit.file} has '{edit.right}' {text.count(edit.right)} times: update faults.py.")
    return text.replace(edit.right, edit.wrong)


def copy_library(copy: Path) -> None:
    for folder in ("cl", "cmake", "host", "include"):
        shutil.copytree(ROOT / folder, copy / folder)
    shutil.copy(ROOT / "CMakeLists.txt", copy)
    (copy / NO_FIRST_USE_CHECK.file).write_text(edited(NO_FIRST_USE_CHECK))
    options = (
        "CLATTN_BUILD_TOOLS=OFF",
        "CLATTN_BUILD_TESTS=OFF",
        "CLATTN_INSTALL=OFF",
        "CMAKE_BUILD_TYPE=None",
    )
    run("cmake", "-S", copy, "-B", copy / "build", "-G", "Ninja", *(f"-D{option}" for option in options))


def find_test(kernel: str, layer: str) -> tuple[str, dict[str, str]]:
    """The executable and the environment of CTest's own test, which must include the layer."""
    listing = run("ctest", "--test-dir", ROOT / "build", "--show-only=json-v1", "-R", f"^kernel.{kernel}$")
    (test,) = json.loads(listing)["tests"]
    executable, _, layers = test["command"]
    if layer not in layers.split(","):
        sys.exit(f"scripts/test does not run {kernel} on the layer {layer}: update faults.py.")
    (settings,) = (entry["value"] for entry in test["properties"] if entry["name"] == "ENVIRONMENT")
    return executable, dict(setting.split("=", 1) for setting in settings)


def output_with(fault: Fault, copy: Path) -> str:
    file = copy / fault.edit.file
    file.write_text(edited(fault.edit))
    run("cmake", "--build", copy / "build", "--target", "clattn_shared")
    shutil.copy(ROOT / fault.edit.file, file)

    executable, settings = find_test(*fault.test[:2])
    # Unchecked binaries stay out of the tests' cache. PoCL's own, which goes by the source, is shared.
    settings |= {"LD_LIBRARY_PATH": str(copy / "build"), "XDG_CACHE_HOME": str(copy / "cache")}
    settings["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    done = subprocess.run(
        [executable, *fault.test], env=os.environ | settings, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def is_caught(fault: Fault, copy: Path) -> bool:
    """Only a wrong value counts: not a crash, nor a kernel that no longer builds."""
    output = output_with(fault, copy)
    finding = next((line for line in output.splitlines() if "] is " in line and ", expected " in line), None)
    if finding and f"[  FAILED  ] {fault.test[2]}" in output:
        print(f"caught: {fault.name}\n    {' '.join(fault.test)}: {finding}", flush=True)
        return True
    print(f"MISSED: {fault.name}\n{output}", flush=True)
    return False


def main() -> int:
    chosen = [fault for fault in FAULTS if any(words in fault.name for words in sys.argv[1:] or [""])]
    if not chosen:
        sys.exit("No fault has such a name.")
    for fault in chosen:
        edited(fault.edit)  # a stale pattern is reported before the minutes of compiling
    with tempfile.TemporaryDirectory() as scratch:
        copy_library(Path(scratch))
        missed = [fault for fault in chosen if not is_caught(fault, Path(scratch))]
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
