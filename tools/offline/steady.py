"""Counts the instructions of a steady tile: a whole one inside the mask, with aligned rows and finite values,
which raises no row's maximum."""

import math
from dataclasses import replace

from assembly import Instruction, find_loops, find_predecessors, reach, split_blocks
from recipe import Recipe
from rewrite import override

STEADY_TILE = {
    # The functions that pick a path, and what they say of such a tile. A bias changes every score.
    "covers": "return true;",
    "is_full": "return true;",
    "rows_aligned": "return true;",
    "runs_aligned": "return KEY_RUN > 1;",
    "lies_in_runs": "return true;",
    "takes_dense_tile": "return WITH_BIAS;",
    "cell_at": "return WITH_BIAS ? MIXED : SHOWS_SOME;",
    "given": "switch (operand) { case OPERAND_BIAS: return WITH_BIAS; case OPERAND_PAGES: return true; }",
    "view_offset": "return HEAD_DIM == 576 ? 0 : -1;",
    # Rare work shrinks to a store, or goes behind a loop, which round_of leaves out. The test for it counts.
    "zero_hidden_rows": "*c.to.elements = 0; return;",
    "apply_pair_by_pair": "do *scores *= *scores; while (*scores > 1); return;",
    "raise_max": "do state->row_sum *= new_max; while (state->row_sum > 1);",
}


def steady_recipe(recipe: Recipe) -> Recipe:
    """It also unrolls every loop of a constant length, whose body would otherwise count once."""
    source = recipe.source.replace("NO_UNROLL UNROLL_BY(1)", 'NO_UNROLL _Pragma("unroll")')
    return replace(recipe, source=override(source, STEADY_TILE))


def round_of(blocks: list[list[Instruction]], loops: dict[int, set[int]], head: int) -> set[int]:
    """The blocks of a loop that a round can pass without entering an inner loop."""
    predecessors = find_predecessors(blocks)
    successors: list[set[int]] = [set() for _ in blocks]
    for n, earlier in enumerate(predecessors):
        for predecessor in earlier:
            successors[predecessor].add(n)
    inner = {other for other in loops if other in loops[head]} - {head}
    avoided = (set(range(len(blocks))) - loops[head]) | inner
    return reach(successors, successors[head], avoided) & reach(predecessors, predecessors[head], avoided)


def count_per_matrix_instruction(code: list[Instruction]) -> float:
    """Over the loops that walk the tiles. An inner loop that a round can pass by is for rare values, and is
    left out. One that it cannot pass by has an unknown length, and then the count is infinite."""
    blocks = split_blocks(code)
    loops = find_loops(blocks)

    def body(numbers: set[int]) -> list[Instruction]:
        return [instruction for n in numbers for instruction in blocks[n]]

    def count_matrix(numbers: set[int]) -> int:
        return sum(bool(i.matrix_products) for i in body(numbers))

    walks = {
        h: loop for h, loop in loops.items() if count_matrix(loop) and any(i.is_barrier for i in body(loop))
    }
    instructions = on_matrix_unit = 0
    for head, loop in walks.items():
        if any(other < loop for other in walks.values()):
            continue
        steady = round_of(blocks, loops, head)
        if count_matrix(steady) != count_matrix(loop):
            return math.inf
        instructions += sum(i.issues for i in body(steady))
        on_matrix_unit += count_matrix(steady)
    return instructions / on_matrix_unit if on_matrix_unit else math.inf
