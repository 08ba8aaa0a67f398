"""Judges figures by their bounds, and by shortfalls.txt, the list of those that are known to miss them."""

import math
from pathlib import Path

from roofline_cases import CASES, LOWER_BOUNDS, Case
from script import ToolError

LIST = Path(__file__).with_name("shortfalls.txt")

# By the case's name and the measure.
Shortfalls = dict[tuple[str, str], float]


def parse_shortfalls(text: str) -> Shortfalls:
    bounded = {(str(case), measure) for case in CASES for measure in case.bounds}
    known = {}
    for line in text.splitlines():
        try:
            name, measure, figure = line.split()
            known[name, measure] = float(figure)
        except ValueError as error:
            raise ToolError(f"the shortfall '{line}' is not CASE MEASURE FIGURE") from error
        if (name, measure) not in bounded:
            raise ToolError(f"the shortfall '{line}' names no bound of any case")
    return known


def format_shortfalls(shortfalls: Shortfalls) -> str:
    return "".join(f"{name} {measure} {figure:g}\n" for (name, measure), figure in sorted(shortfalls.items()))


def is_within(measure: str, figure: float, bound: float) -> bool:
    return figure >= bound if measure in LOWER_BOUNDS else figure <= bound


def rounded(measure: str, figure: float) -> float:
    """To two decimals and for the worse, so that what is printed can be listed."""
    if math.isinf(figure):
        return figure
    return (math.floor if measure in LOWER_BOUNDS else math.ceil)(round(figure * 100, 6)) / 100


def find_misses(case: Case, figures: dict[str, float]) -> Shortfalls:
    return {
        (str(case), measure): rounded(measure, figures[measure])
        for measure, bound in case.bounds.items()
        if not is_within(measure, figures[measure], bound)
    }


def find_faults(case: Case, misses: Shortfalls, known: Shortfalls) -> list[str]:
    faults = []
    for measure, bound in case.bounds.items():
        figure, listed = misses.get((str(case), measure)), known.get((str(case), measure))
        if figure is None:
            if listed is not None:
                faults.append(f"{measure} meets its bound: take it out of {LIST.name}")
        elif listed is None:
            faults.append(f"{measure} {figure:g} misses its bound of {bound:g}")
        elif not is_within(measure, figure, listed):
            faults.append(f"{measure} {figure:g} is worse than the known {listed:g}")
    return faults
