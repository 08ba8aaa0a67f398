"""What the scripts here share: their flags, their errors, and running other programs."""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

REPOSITORY = Path(__file__).resolve().parents[2]


class ToolError(Exception):
    """A program is missing, failed, or printed something unexpected."""


def require(program: str | Path) -> None:
    if not shutil.which(program):
        raise ToolError(f"{program} is missing; see docs/gpu-checks.md")


def run(*command: str | Path, folder: Path | None = None) -> str:
    """Returns all that the command prints."""
    require(command[0])
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise ToolError(f"{shlex.join(map(str, command))} failed:\n{done.stdout[-2000:].rstrip()}")
    return done.stdout


def regex(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text


def make_parser(description: str | None, only: str) -> argparse.ArgumentParser:
    """`only` says what --only is matched against."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", type=regex, default="", metavar="REGEX", help=only)
    parser.add_argument(
        "--build", type=Path, default=REPOSITORY / "build", metavar="DIR", help="CMake's folder"
    )
    return parser


def add_keep_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the assembly in DIR/CASE/kernel.s")


def exit_with(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except ToolError as error:
        sys.exit(str(error))
