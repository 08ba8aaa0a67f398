"""The report's file: a page to read, and under it the record from which a later run continues."""

from __future__ import annotations

import itertools
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .child import Outcome
from .page import render
from .record import MissingPiece, Record, Step

RECORD_HEADING = "\n## Record\n\nEvery step, as JSON. A later run continues from it.\n\n```json\n"


def save(record: Record, path: Path) -> None:
    """The file is whole at every moment."""
    head = asdict(record)
    steps = [[name, step] for name, step in head.pop("steps").items()]
    lines = ",\n".join(json.dumps(entry) for entry in (head, *steps))
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(f"{render(record)}{RECORD_HEADING}[{lines}]\n```\n", encoding="utf-8")
    draft.replace(path)


def load(path: Path, source: str) -> Record:
    """Returns an empty record unless the file is about this very source."""
    if path.exists() and not path.is_file():
        raise MissingPiece(f"--out: {path} is not a plain file")
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if not text:
        return Record(source)
    try:
        (head, *steps), _ = json.JSONDecoder().raw_decode(text.rsplit(RECORD_HEADING, 1)[1])
        if head["source"] != source:
            set_aside(path, "another version of clattn")
            return Record(source)
        return Record(**head, steps={name: read_step(**step) for name, step in steps})
    except (LookupError, TypeError, ValueError):
        raise MissingPiece(
            f"{path} is not a whole hardware report: remove it, or give another --out"
        ) from None


def read_step(outcome: str, **others: Any) -> Step:
    return Step(Outcome(outcome), **others)


def set_aside(path: Path, subject: str) -> None:
    """To refuse would waste time on a machine that may be rented by the minute."""
    names = (path.with_name(f"{path.stem}.{number}{path.suffix}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    print(f"{path.name} is about {subject}. It is kept as {kept.name}, and a new report begins.")
