"""What every vendor's module reports about a compiled kernel, and how its inner loops are found."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from script import ToolError


@dataclass(frozen=True)
class Instruction:
    """One line of assembly. The multiply-adds are one lane's share."""

    label: str = ""
    jumps: tuple[str, ...] = ()
    falls_through: bool = True
    scalar_products: float = 0
    matrix_products: float = 0
    loads_local: bool = False
    is_barrier: bool = False
    issues: bool = False  # not a label, a comment or a directive


@dataclass(frozen=True)
class Compiled:
    registers: int
    local_bytes: int
    occupancy: str
    spills: dict[str, int]  # by kind, zeros included
    code: list[Instruction]


def excerpt(pattern: str, text: str) -> str:
    """The pattern's first group. A report that has changed its form must not read as one without spills."""
    found = re.search(pattern, text, re.MULTILINE)
    if not found:
        raise ToolError(f"the compiler's report has nothing like '{pattern}'")
    return found[1]


def number(pattern: str, text: str) -> int:
    return int(excerpt(pattern, text))


def round_up(n: int, unit: int) -> int:
    return -(-n // unit) * unit


def split_blocks(code: Iterable[Instruction]) -> list[list[Instruction]]:
    blocks: list[list[Instruction]] = []
    ended = True
    for instruction in code:
        if ended or instruction.label:
            blocks.append([])
        blocks[-1].append(instruction)
        ended = bool(instruction.jumps) or not instruction.falls_through
    return blocks


def find_predecessors(blocks: list[list[Instruction]]) -> list[set[int]]:
    numbers = {block[0].label: n for n, block in enumerate(blocks)}
    predecessors: list[set[int]] = [set() for _ in blocks]
    reached, waiting = {0}, [0]
    while waiting:
        n = waiting.pop()
        last = blocks[n][-1]
        successors = {numbers[label] for label in last.jumps}
        if last.falls_through and n + 1 < len(blocks):
            successors.add(n + 1)
        for successor in successors:
            predecessors[successor].add(n)
        waiting += successors - reached
        reached |= successors
    return predecessors


def reach(edges: list[set[int]], starts: Iterable[int], avoided: set[int]) -> set[int]:
    """The blocks that `edges` lead to from `starts`, on paths that enter none of `avoided`."""
    found: set[int] = set()
    waiting = list(starts)
    while waiting:
        if (n := waiting.pop()) not in found and n not in avoided:
            found.add(n)
            waiting += edges[n]
    return found


def find_loops(blocks: list[list[Instruction]]) -> dict[int, set[int]]:
    """The natural loops, by head. A jump backwards is not enough: compilers move rare blocks out of line."""
    predecessors = find_predecessors(blocks)
    loops = {}
    for head, tails in enumerate(predecessors):
        bodies = [body for tail in tails if 0 not in (body := reach(predecessors, [tail], {head}))]
        if bodies:
            loops[head] = {head}.union(*bodies)
    return loops


def multiplying_loops(
    code: list[Instruction], products: Callable[[Instruction], float]
) -> list[list[Instruction]]:
    """The innermost loops that both multiply and load from local memory."""
    blocks = split_blocks(code)
    candidates = []
    for loop in find_loops(blocks).values():
        body = [instruction for n in loop for instruction in blocks[n]]
        if any(map(products, body)) and any(i.loads_local for i in body):
            candidates.append((loop, body))
    return [body for loop, body in candidates if not any(other < loop for other, _ in candidates)]


def products_per_load(code: list[Instruction]) -> list[float]:
    """A ratio for each innermost loop that both multiplies and loads from local memory."""
    on_matrix_unit = any(i.matrix_products for i in code)

    def products(i: Instruction) -> float:
        return i.matrix_products if on_matrix_unit else i.scalar_products

    loops = multiplying_loops(code, products)
    return [sum(map(products, body)) / sum(i.loads_local for i in body) for body in loops]


def count_scalar_products(code: list[Instruction]) -> int:
    """The loops that multiply matrices without the matrix unit. A softmax has multiply-adds too, but a few
    for each score, where a product has one for each element of the head. Less than one for each lane is
    the arithmetic of addresses."""
    loops = multiplying_loops(code, lambda i: i.scalar_products)
    sums = [(sum(i.scalar_products for i in body), sum(i.matrix_products for i in body)) for body in loops]
    return sum(scalar >= 1 and 8 * scalar > matrix for scalar, matrix in sums)
