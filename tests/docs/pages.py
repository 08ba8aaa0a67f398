"""Finds the commands, the code samples and the links in a page of the manual."""

import re
import shutil
import textwrap
from dataclasses import dataclass

FENCED = r"^```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?)```$"
INDENTED = r"(?<=\n\n)(?P<indented>(?: {4}.*\n)+)"
SHELLS = ("", "sh", "bash", "shell", "console")
# Commands whether or not this machine has them.
PROGRAMS = {"clattn", "cd", "export", "git", "pip", "python", "python3", "pytest", "source", "torchrun"}


@dataclass
class Sample:
    language: str  # "shell" for one command
    text: str
    output: str | None = None  # what the page shows under `$ command`


def is_command(line):
    """Pictures and formulas are indented too."""
    first, second, *_ = [*line.split(), "", ""]
    is_path = re.fullmatch(r"[\w.~-]*(/[\w.-]+)+", first)
    is_program = first in PROGRAMS or is_path or shutil.which(first)
    return bool(re.match(r"[A-Z][A-Z_]+=", first) or (is_program and second != "="))


def commands(block):
    block = re.sub(r"\s*\\\n\s*", " ", block)
    if block.startswith("$ "):
        for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, output = session.partition("\n")
            yield Sample("shell", command, output)
    else:
        for line in filter(is_command, block.splitlines()):
            yield Sample("shell", re.sub(r"\s+# .*", "", line))


def samples(page):
    for block in re.finditer(f"{FENCED}|{INDENTED}", page, re.MULTILINE):
        if block["indented"]:
            yield from commands(textwrap.dedent(block["indented"]))
        elif block["language"] in SHELLS:
            yield from commands(block["fenced"])
        else:
            yield Sample(block["language"], block["fenced"])


def links(page):
    """Those within the repository, pictures included."""
    targets = re.findall(r'(?:\]\(|<img src=")([^)"\s]+)[)"]', page)
    return [target for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def indexed_functions(page):
    """Each function in the first column of a table, with the header that its section's heading names."""
    for header, section in re.findall(r"^## .*`(\w+\.h)`.*\n((?:(?!## ).*\n)*)", page, re.MULTILINE):
        for cell in re.findall(r"^\|([^|]*)", section, re.MULTILINE):
            yield from ((header, function) for function in re.findall(r"clattn_\w+", cell))
