"""Uses tools/hardware_report as a person would. The stage `hardware-report` sets the scene."""

import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(sys.argv[1])
BUILT = FOLDER / "build/clattn"
HOME = FOLDER / "home of somebody"
PRIVATE_NAMES = f"{getpass.getuser()}@{socket.gethostname()}"
ROW = "short: f32 1x8x128x128 causal"
GOOD, CRASHING, BROKEN = (f"selftest: simple {layer}" for layer in ("f32-64", "f16-128", "f32-1"))


def any_of(*names):
    return f"^({'|'.join(names)})$"


def start(file, *flags, **environment):
    # -S leaves it the standard library alone.
    tool = [sys.executable, "-B", "-S", ROOT / "tools/hardware_report"]
    return subprocess.Popen(
        [
            *tool,
            "--device",
            "cpu",
            "--out",
            file,
            "--build-dir",
            BUILT.parent,
            "--hang-seconds",
            "300",
            *flags,
        ],
        env=os.environ | {"HOME": str(HOME), "PRIVATE_NAMES": PRIVATE_NAMES} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(file, *flags, status, **environment):
    process = start(file, *flags, **environment)
    printed = process.communicate()[0]
    assert process.returncode == status, f"exit status {process.returncode}:\n{printed}"
    return printed


def page_of(file):
    return file.read_text().partition("## Record")[0]


def steps_of(file):
    return dict(json.loads(file.read_text().rpartition("```json")[2].rstrip("`\n"))[1:])


def outcomes_of(file):
    return {name: step["outcome"] for name, step in steps_of(file).items()}


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def it_builds_and_survives_a_crash_and_a_compiler_error(file):
    only = any_of(GOOD, CRASHING, BROKEN)
    run(file, "--only", only, "--jobs", "2", status=1, CRASH_AT="/f16-128/", MISCOMPILE_AT="/f32-1/")
    assert [outcomes_of(file)[name] for name in (GOOD, CRASHING, BROKEN)] == ["passed", "CRASHED", "FAILED"]
    assert "libOpenCL" not in subprocess.check_output(["readelf", "--dynamic", BUILT], text=True)
    page = page_of(file)
    assert "Portable Computing Language" in page
    assert "Segmentation fault" in page
    assert "the compiler's log" in page and "planted_fault" in page
    assert "not finished" not in page


def it_holds_nothing_private(file):
    text = file.read_text()
    assert "crashing in .../driver.c for NAME@NAME" in text
    for private in (str(ROOT), "somebody", "secret", "/usr/"):
        assert private not in text, private


def it_continues_from_the_file_alone(file):
    shutil.rmtree(BUILT.parent / "report-cache")
    before = steps_of(file)
    printed = run(file, "--only", any_of(GOOD, CRASHING, ROW), "--candidates", "2", status=1)
    steps = steps_of(file)
    assert "selftest" not in printed
    assert all(steps[name] == before[name] for name in (GOOD, CRASHING, BROKEN))
    search, tuned = steps[f"tune, {ROW}"]["data"], steps[f"time tuned, {ROW}"]["data"]
    assert search["timed"] == 2
    assert search["best"] == {"blocked": tuned["tiles"]}
    page = page_of(file)
    assert all(f"{steps[f'{kind}, {ROW}']['data']['min_ms']:.3f}" in page for kind in ("time", "time tuned"))
    assert "PyTorch: not compared, since this Python has no package torch" in page
    assert not HOME.exists()


def it_retries_when_asked(file):
    run(file, "--only", any_of(CRASHING), "--retry", status=1)
    steps = steps_of(file)
    assert (steps[CRASHING]["outcome"], steps[BROKEN]["outcome"]) == ("passed", "FAILED")
    assert steps[CRASHING]["data"] == steps[GOOD]["data"], "bf16-128 is another layer"


def it_keeps_devices_and_versions_apart(file):
    text = file.read_text()
    for number, (flags, subject) in enumerate((([], "device"), (["--clattn", BUILT], "version")), 1):
        printed = run(
            file, "--only", any_of(BROKEN), *flags, status=1, POCL_DEVICES="basic", CRASH_AT="--only"
        )
        assert f"another {subject}" in printed
        assert file.with_suffix(f".{number}.md").read_text() == text
        assert GOOD not in steps_of(file) and outcomes_of(file)[BROKEN] == "CRASHED"
        text = file.read_text()


def hangs_leave_the_benchmark_its_time(file):
    """Every self-test hangs, which would take over five minutes."""
    flags = ["--clattn", BUILT, "--minutes", "0.25", "--hang-seconds", "3", "--jobs", "1"]
    run(file, *flags, "--only", f"^selftest|{any_of(ROW)}", status=1, HANG_AT="--only", CRASH_AT="bench")
    outcomes, page = outcomes_of(file), page_of(file)
    assert outcomes["selftest: blocked f32-64"] == "HUNG"
    assert outcomes[f"time, {ROW}"] == outcomes[f"time plain, {ROW}"] == "CRASHED"
    assert "not reached" in page and "not finished" in page
    helpers = re.findall(r"hanging with helper (\d+)", page)
    assert helpers and not any(map(is_running, helpers))


def an_interrupted_step_is_run_again_last(file):
    flags = ["--clattn", BUILT, "--jobs", "1", "--only", any_of(GOOD, BROKEN)]
    process = start(file, *flags, HANG_AT="--only")
    while not (file.exists() and GOOD in steps_of(file)):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.1)
    process.terminate()
    process.communicate()
    assert outcomes_of(file)[GOOD] == "unfinished" and BROKEN not in steps_of(file)
    printed = run(file, *flags, status=1, CRASH_AT="--only")
    assert printed.index(BROKEN) < printed.index(GOOD)


def missing_pieces_are_named(file):
    programs = FOLDER / "programs"
    programs.mkdir()
    for program, message in (("cmake", "CMake 3.21"), ("cc", "A C compiler"), ("ninja", "Ninja or Make")):
        assert message in run(file, status=2, PATH=str(programs), CC="")
        assert message in page_of(file)
        (programs / program).symlink_to(shutil.which(program))
    assert "libnvidia-opencl.so.1" in run(file, "--clattn", BUILT, status=2, LD_LIBRARY_PATH="")
    registered = {"LD_LIBRARY_PATH": "", "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
    assert "no test or row matches" in run(
        file, "--clattn", BUILT, "--only", "nothing", status=2, **registered
    )
    file.write_text("My notes")
    assert "is not a whole hardware report" in run(file, status=2)
    assert file.read_text() == "My notes"


# Those of one file go on from each other.
CHECKS = {
    "first": [
        it_builds_and_survives_a_crash_and_a_compiler_error,
        it_holds_nothing_private,
        it_continues_from_the_file_alone,
        it_retries_when_asked,
        it_keeps_devices_and_versions_apart,
    ],
    "hanging": [hangs_leave_the_benchmark_its_time],
    "interrupted": [an_interrupted_step_is_run_again_last],
    "missing": [missing_pieces_are_named],
}

for stem, checks in CHECKS.items():
    for check in checks:
        began = time.monotonic()
        check(FOLDER / f"{stem}.md")
        print(f"{check.__name__.replace('_', ' ')} ({time.monotonic() - began:.0f} s)", flush=True)
