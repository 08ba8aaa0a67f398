#!/usr/bin/env python3
"""Runs the shell commands and the C and CMake samples of the manual, or of the pages that are named.

It follows their links too, and holds the index of functions to the headers. It needs a complete build in
build/. Python's samples belong to python/tests/.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inputs import write_inputs
from pages import anchors, indexed_functions, links, samples

ROOT = Path(__file__).resolve().parents[2]

# Patterns for the start of a command. The first that matches counts, and each must match something.
# Names in backquotes are stages of CI.
NOT_RUN = {
    r"clattn (COMMAND|tuning 1)": "a synopsis, and a line of the tuning file",
    r"scripts/test|\.ci/run|cmake (--build )?--preset": "CI runs it",
    r"(OCL_ICD_VENDORS=\S+ )?build/tests/test_kernel (?!--list)": "`test` and `kernels-intel` run it",
    r"tools/offline/|export ROCM": "`offline`, `oclgrind` and `barriers` run it, with their tools",
    r"tests/conformance/": "`conformance` runs it",
    r"CLATTN_DEVICE=nvidia|.*--device gpu": "it needs a GPU",
    r"(POCL_AFFINITY=1 )?tools/bench_torch.py": "it needs PyTorch, so `python` runs two of its rows",
    r"tools/hardware_report": "`hardware-report` rehearses it",
    r"integrations/ggml/run|GGML_BACKEND_PATH=": "it needs llama.cpp, which `ggml` installs",
    r"pip install \.": "`python` builds and installs the package",
    r"examples/\w+\.py|torchrun": "it needs PyTorch, so `python` runs the example",
}
# Flags that are added, so that the command takes seconds. A flag's last value counts.
SHORTENED = {
    r"(build/)?clattn selftest": "--kernel blocked --only f32-64/window",
    r"(build/)?clattn tune": "--dtype f32 --dim 64 --batch 1 --tokens 128 --candidates 1",
    r"clattn bench( --|$)": "--repeat 1",
}


class Sandbox:
    """A user's home with clattn installed, and a copy of the checkout, made of links, to work in."""

    def __init__(self, home):
        self.home, self.folder = home, home / "clattn"
        (self.folder / "build").mkdir(parents=True)
        for entry in [*filter(Path.is_dir, ROOT.iterdir()), *(ROOT / "build").iterdir()]:
            if entry != ROOT / "build":
                (self.folder / entry.relative_to(ROOT)).symlink_to(entry)
        # Compiled kernels are shared with the other tests, but what `clattn tune` saves must not be.
        cache = Path(os.environ.get("XDG_CACHE_HOME", ROOT / "build/tests/cache"))
        (cache / "clattn/kernels").mkdir(parents=True, exist_ok=True)
        (home / ".cache/clattn").mkdir(parents=True)
        (home / ".cache/clattn/kernels").symlink_to(cache / "clattn/kernels")
        prefix = home / ".local"
        self.environment = os.environ | {
            "HOME": str(home),
            "XDG_CACHE_HOME": str(home / ".cache"),
            "POCL_CACHE_DIR": str(cache / "pocl"),
            "CLATTN_DEVICE": "cpu",
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "CMAKE_PREFIX_PATH": str(prefix),
        }
        self.run(f"cmake --install build --prefix {shlex.quote(str(prefix))}")
        libraries = next(prefix.rglob("libclattn.so")).parent
        self.environment |= {"PKG_CONFIG_PATH": f"{libraries}/pkgconfig", "LD_LIBRARY_PATH": str(libraries)}

    def run(self, command, folder=None):
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", command],
            cwd=folder or self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}{result.stderr}"
        return result.stdout

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.home))


def rule_for(command, table):
    return next((pattern for pattern in table if re.match(pattern, command)), None)


def check_command(sandbox, sample):
    if excuse := rule_for(sample.text, NOT_RUN):
        for word in shlex.split(sample.text):
            if re.match(r"(\.ci|build|examples|scripts|tests|tools)/", word):
                assert (ROOT / word).exists(), f"there is no {word}"
        return f"not run: {NOT_RUN[excuse]}"
    added = SHORTENED.get(rule_for(sample.text, SHORTENED), "")
    if ".npy" in sample.text:
        write_inputs(sample.text, sandbox.folder)
    # The scripts build in the checkout that holds them, so they cannot be reached through a link.
    printed = sandbox.run(f"{sample.text} {added}", ROOT if sample.text.startswith("scripts/") else None)
    assert sample.output in (None, printed), f"it printed:\n{printed}"
    return f"ran with {added}" if added else "ran"


def check_c(sandbox, sample):
    folder = sandbox.new_folder()
    (folder / "sample.c").write_text(sample.text)
    fragment = shlex.join(['-DSAMPLE="sample.c"', "-I.", str(ROOT / "tests/docs/fragment.c")])
    source = "sample.c" if "main(" in sample.text else fragment
    flags = "-std=c11 -Wall -Wextra -Werror -Wno-unused $(pkg-config --cflags --libs clattn)"
    sandbox.run(f"cc {source} {flags} -o sample && ./sample", folder)
    return "ran"


def check_cmake(sandbox, sample):
    """As part of a project with a program `engine`. The tests `package.*` build and run such projects."""
    folder = sandbox.new_folder()
    (folder / "third_party").mkdir()
    (folder / "third_party/clattn").symlink_to(ROOT)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(engine C)\n"
        f"add_executable(engine third_party/clattn/examples/host_arrays.c)\n{sample.text}"
        "target_link_libraries(engine PRIVATE clattn::clattn)\n"
    )
    sandbox.run("cmake -S . -B build", folder)
    return "configured"


def check_other(sandbox, sample):
    assert sample.language in ("python", "py"), f"no test runs samples in {sample.language}"
    return "not run: `python` runs it"


CHECKS = {"shell": check_command, "c": check_c, "cmake": check_cmake}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target.read_text()))


def check_page(sandbox, page):
    """Returns how many links and samples failed."""
    text, failures = page.read_text(), 0
    for link in links(text):
        if not leads_somewhere(page, link):
            print(f"{page.name}: FAILED: the link to {link} leads nowhere")
            failures += 1
    for sample in samples(text):
        start = time.monotonic()
        try:
            verdict = CHECKS.get(sample.language, check_other)(sandbox, sample)
        except AssertionError as error:
            failures, verdict = failures + 1, f"FAILED: {error}"
        print(f"{page.name}: {sample.text.splitlines()[0]}")
        print(f"    {verdict} ({time.monotonic() - start:.1f} s)")
    return failures


def check_function_index():
    """Returns how many functions are missing from the index, or are not in the header that it names."""
    declared = {
        (header.name, function)
        for header in ROOT.glob("include/clattn/*.h")
        for function in re.findall(r"^CLATTN_API [^(]*\b(clattn_\w+)\(", header.read_text(), re.MULTILINE)
    }
    indexed = set(indexed_functions((ROOT / "docs/functions.md").read_text()))
    for header, function in sorted(declared ^ indexed):
        lacking = header if (header, function) in indexed else f"the section on {header}"
        print(f"functions.md: FAILED: {function} is not in {lacking}")
    return len(declared ^ indexed)


def check_page_index(manual):
    """Returns how many pages the README does not link to."""
    readme, *pages = manual
    unlisted = set(pages) - {ROOT / link for link in links(readme.read_text())}
    for page in sorted(unlisted):
        print(f"{readme.name}: FAILED: it has no link to {page.name}")
    return len(unlisted)


def main():
    front = [ROOT / name for name in ("README.md", "CONTRIBUTING.md", "CHANGELOG.md")]
    manual = [*front, *sorted(ROOT.glob("docs/*.md"))]
    with tempfile.TemporaryDirectory() as home:
        sandbox = Sandbox(Path(home))
        failures = sum(check_page(sandbox, Path(page)) for page in sys.argv[1:] or manual)
    failures += check_function_index() + check_page_index(manual)
    commands = [s.text for page in manual for s in samples(page.read_text()) if s.language == "shell"]
    for table in (NOT_RUN, SHORTENED):
        for pattern in table.keys() - {rule_for(command, table) for command in commands}:
            print(f"FAILED: no command in the manual matches {pattern}")
            failures += 1
    print(f"{failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
