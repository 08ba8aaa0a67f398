"""Takes folders, and the names of the user and the host, out of what other programs print."""

from __future__ import annotations

import os
import pwd
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .options import ROOT

# The folders of an absolute path, also after a compiler's -I or -L.
FOLDERS = re.compile(r"(?:(?<![\w.)\]/])|(?<=-[IL]))(?:/+[^\s/:'\"()]+)+/")


def own_names() -> set[str]:
    host = socket.gethostname()
    names = {host, host.partition(".")[0], os.environ.get("USER", ""), Path(os.environ.get("HOME", "")).name}
    with suppress(KeyError):  # a container's user may have no name
        names.add(pwd.getpwuid(os.getuid()).pw_name)
    return names - {""}


def scrub(text: str, folders: Iterable[Path] = ()) -> str:
    """The project's files keep their path within it. `folders` are known by name, so they may hold spaces."""
    known = {str(folder): "/folder" for folder in (*folders, os.environ.get("HOME", ""))} | {str(ROOT): "."}
    for folder in sorted(known, key=len, reverse=True):
        if len(folder) > 1:
            text = re.sub(rf"{re.escape(folder)}(?![\w.-])", known[folder], text)
    text = FOLDERS.sub(".../", text)
    for name in sorted(own_names(), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "NAME", text)
    return text
