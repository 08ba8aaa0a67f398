"""The roofline's counts and verdicts, on cases that need no compiler."""

import math
import unittest
from dataclasses import replace

import nvidia
from assembly import Instruction, count_scalar_products
from rewrite import definition_of
from roofline_cases import Case
from script import REPOSITORY, ToolError
from shortfalls import find_faults, find_misses, format_shortfalls, parse_shortfalls
from steady import STEADY_TILE, count_per_matrix_instruction
from traffic import ARITHMETIC

# Six instructions in a round, of which two are on the matrix unit, and an inner loop.
WALK = """\
  /*00*/ MOV R0, RZ ;
.Lwalk:
  /*01*/ BAR.SYNC 0x0 ;
  /*02*/ LDSM.16.M88.4 R8, [R1] ;
  /*03*/ HMMA.16816.F32 R4, R8, R12, R4 ;
  /*04*/ {passing}
.Linner:
  /*05*/ {inner}
  /*06*/ FFMA R0, R1, R2, R0 ;
  /*07*/ @P1 BRA `(.Linner) ;
.Lrest:
  /*08*/ HMMA.16816.F32 R4, R8, R12, R4 ;
  /*09*/ @P2 BRA `(.Lwalk) ;
  /*0a*/ EXIT ;
"""


def walk(passing: str = "@P0 BRA `(.Lrest) ;", inner: str = "NOP ;") -> list[Instruction]:
    return [nvidia.read_instruction(line) for line in WALK.format(passing=passing, inner=inner).splitlines()]


class Counts(unittest.TestCase):
    def test_a_loop_that_can_be_passed_by_is_left_out(self) -> None:
        self.assertEqual(count_per_matrix_instruction(walk()), 6 / 2)

    def test_any_other_has_no_count(self) -> None:
        self.assertEqual(count_per_matrix_instruction(walk(passing="NOP ;")), math.inf)

    def test_a_product_off_the_matrix_unit(self) -> None:
        self.assertEqual(count_scalar_products(walk()), 0)
        self.assertEqual(count_scalar_products(walk(inner="LDS R1, [R3] ;")), 1)

    def test_a_multiply_add_that_the_lanes_share_is_no_product(self) -> None:
        code = [replace(i, scalar_products=i.scalar_products / 16) for i in walk(inner="LDS R1, [R3] ;")]
        self.assertEqual(count_scalar_products(code), 0)

    def test_overridden_functions_exist(self) -> None:
        kernels = "".join(path.read_text() for path in (REPOSITORY / "cl").rglob("*.*"))
        missing = [name for name in STEADY_TILE | ARITHMETIC if not definition_of(name).search(kernels)]
        self.assertEqual(missing, [])


def faults(known: str, **changes: float) -> list[str]:
    case = Case("sm_90", "decode-4")
    figures = {"bytes": 1.15, "groups": 1, "spills": 0, "scalar_products": 0} | changes
    return find_faults(case, find_misses(case, figures), parse_shortfalls(known))


class Verdicts(unittest.TestCase):
    def test_bounds(self) -> None:
        self.assertEqual(faults(""), [])
        self.assertEqual(faults("", bytes=1.151), ["bytes 1.16 misses its bound of 1.15"])
        self.assertEqual(faults("", groups=0.999), ["groups 0.99 misses its bound of 1"])

    def test_a_shortfall_may_neither_grow_nor_outlive_its_cause(self) -> None:
        known = "sm_90-decode-4 bytes 4\n"
        self.assertEqual(format_shortfalls(parse_shortfalls(known)), known)
        self.assertEqual(faults(known, bytes=4), [])
        self.assertEqual(faults(known, bytes=5), ["bytes 5 is worse than the known 4"])
        self.assertEqual(faults(known), ["bytes meets its bound: take it out of shortfalls.txt"])

    def test_bad_lines(self) -> None:
        for line in ("sm_90-decode-4 bytes", "sm_90-decode-3 bytes 4", "sm_90-decode-4 workspace 50"):
            with self.assertRaises(ToolError):
                parse_shortfalls(line)
