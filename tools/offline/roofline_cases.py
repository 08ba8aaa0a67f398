"""The calls that engines make, and the bounds that each is held to."""

from dataclasses import dataclass, field, replace

from rehearsal import Call
from targets import TARGETS

# All bounds are upper ones, but for this.
LOWER_BOUNDS = ("groups",)


@dataclass(frozen=True)
class Row:
    """The bounds are on these measures:

    bytes            of K and V loaded, over their size
    groups           work-groups over multiprocessors, CUs or Xe cores
    workspace        in MB
    instructions     for each matrix instruction, over the same for the `plain` row
    scalar_products  loops that multiply matrices without the matrix unit
    spills           bytes of scratch memory, in the kernel of the program that has the most
    """

    call: Call
    bounds: dict[str, float] = field(default_factory=dict)
    plain: str = ""


def decoding(queries: int, dtype: str = "f16", features: str = "plain") -> Row:
    return Row(Call(dtype, features=features, queries=queries, keys=32768), {"bytes": 1.15, "groups": 1})


MLA = Call(head="576x512", kv_heads=1)
ROWS = {
    **{f"prefill-{head}": Row(Call(head=head)) for head in ("64", "128", "192x128", "256")},
    "prefill-576x512": Row(MLA),
    "prefill-pages": Row(Call(features="pages")),
    "prefill-bias": Row(Call(features="bias"), {"instructions": 1.4}, "prefill-128"),
    "prefill-q8_0": Row(Call("q8_0"), {"instructions": 1.4}, "prefill-128"),
    "llama-f16": Row(Call("f32_in_f16")),
    "llama-q8_0": Row(Call("f32_over_q8_0")),
    "backward": Row(Call("bf16", direction="backward")),
    **{f"decode-{queries}": decoding(queries) for queries in (1, 4, 9, 16)},
    **{f"decode-{queries}-pages": decoding(queries, features="pages") for queries in (1, 4, 9, 16)},
    "decode-4-q8_0": decoding(4, "q8_0"),
    "mla": Row(replace(MLA, batch=64, queries=1, keys=8192), {"bytes": 2.2, "workspace": 40}),
}


@dataclass(frozen=True)
class Case:
    target: str
    name: str

    def __str__(self) -> str:
        return f"{self.target}-{self.name}"

    @property
    def row(self) -> Row:
        return ROWS[self.name]

    @property
    def bounds(self) -> dict[str, float]:
        """No kernel spills. Where there is a matrix unit, it takes every product."""
        bounds = self.row.bounds | {"spills": 0}
        if TARGETS[self.target].has_matrix_unit:
            return bounds | {"scalar_products": 0}
        return {measure: bound for measure, bound in bounds.items() if measure != "instructions"}


CASES = [Case(target, name) for target in TARGETS for name in ROWS]
