"""The self-test, with a process for each kernel and layer, so that a crash loses only that pair."""

from __future__ import annotations

import re
from concurrent.futures import ThreadPoolExecutor

from .child import Ending
from .runner import WAKING_SECONDS, Runner, skip_if_unsupported


def read_pairs(ending: Ending) -> list[str]:
    pairs, ending.stdout = re.findall(r"^[\w:]+ [\w-]+$", ending.stdout, re.MULTILINE), ""
    return pairs


def read_counts(ending: Ending) -> dict[str, int] | None:
    skip_if_unsupported(ending)
    # The heading describes the device once more.
    ending.stdout = re.sub(r"\Aclattn .*\n.*\n(  .*\n)+\n", "", ending.stdout)
    counts = re.search(r"^(?P<passed>\d+) passed, (?P<failed>\d+) failed", ending.stdout, re.MULTILINE)
    return {word: int(number) for word, number in counts.groupdict().items()} if counts else None


def list_tests(runner: Runner) -> list[str]:
    """The quick ones come first: they cover each type, the caches and training."""
    pairs: list[str] = []
    for name, flags in (("list of quick tests", ["--quick"]), ("list of tests", [])):
        if runner.is_due(name) or not runner.record.data_of(name):
            runner.run(
                name,
                runner.clattn_command("selftest", "--list", *flags),
                read_pairs,
                hang_seconds=WAKING_SECONDS,
            )
        pairs += runner.record.data_of(name)
    return list(dict.fromkeys(f"selftest: {pair}" for pair in pairs))


def due_tests(runner: Runner) -> list[str]:
    due = [name for name in runner.record.tests if runner.options.only.search(name) and runner.is_due(name)]
    return sorted(due, key=runner.was_begun)


def run_tests(runner: Runner) -> None:
    """Most of their time goes to the compiler and the float64 reference, so several run at once."""

    def run_test(name: str) -> None:
        if runner.seconds_left() > 0:
            _, kernel, layer = name.split()
            runner.run(
                name,
                runner.clattn_command("selftest", "--kernel", kernel, "--only", f"/{layer}/"),
                read_counts,
            )

    with ThreadPoolExecutor(runner.options.jobs) as pool:
        list(pool.map(run_test, due_tests(runner)))
