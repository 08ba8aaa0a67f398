"""The readers of assembly, on loops whose counts are known. Run: python -m unittest, in this folder."""

import unittest

import amd
import intel
import nvidia
from assembly import number, products_per_load
from script import ToolError

# The block at .Lrare lies after the loop and belongs to it. The one at .Llate jumps back and is no loop.
NVIDIA_LOOP = """\
  /*00*/ @P1 BRA `(.Llate) ;
.Lstart:
  /*01*/ LDS R0, [R1] ;
  /*02*/ HMMA.16816.F32 R4, R8, R12, R4 ;
.Lloop:
  /*03*/ LDSM.16.M88.4 R8, [R1] ;
  /*04*/ @!PT LDS RZ, [RZ] ;
  /*05*/ @P0 BRA `(.Lrare) ;
.Lback:
  /*06*/ HMMA.16816.F32 R4, R8, R12, R4 ;
  /*07*/ FFMA R0, R1, R2, R0 ;
  /*08*/ @P2 BRA `(.Lloop) ;
  /*09*/ EXIT ;
.Lrare:
  /*0a*/ LDS R0, [R1] ;
  /*0b*/ BRA `(.Lback) ;
.Llate:
  /*0c*/ BRA `(.Lstart) ;
"""

AMD_NESTED_LOOPS = """\
  s_mov_b32 s0, 0
.LBB0_1:
  ds_load_b32 v9, v8
.LBB0_2: ; v_fma_f32 in a comment
  ds_load_b128 v[0:3], v4
  ds_bpermute_b32 v5, v6, v7
  v_dual_fmac_f32 v5, v0, v1 :: v_dual_fmac_f32 v6, v2, v3
  v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[0:1]
  v_fmac_f32_e32 v7, v0, v1
  s_cbranch_scc1 .LBB0_2
  s_cbranch_scc0 .LBB0_1
  s_endpgm
"""

INTEL_LOOP = """\
L0:
L16:
        send.dc1 (8|M0)  r21 r3 null:0 0x0 0x02406001 // untyped surface read with xyzw
        send.dc1 (8|M0)  null r2 r8:4 0x0 0x020260FE // untyped surface write with xyzw
(W)     send.dc0 (16|M0) r26 r30 null:0 0x0 0x024804FE // oword block read x8
(W)     send.slm (1|M0)  r2 r18 null:0 0x0 0x0210011F // fence.slm.none.group
        send.slm (8|M0)  r36 r28 null:0 0x0 0x02403500 // load.slm.d32x4.a32
        dpas.8x8 (8|M0)  r40:f r40:f r50:hf r28.0:hf
(W&f0.0) jmpi L16
"""

ZE_INFO = """\
kernels:
  - name:            Intel_Symbol_Table_Void_Program
    per_thread_memory_buffers:
      - type:            scratch
        size:            64
  - name:            attend
    payload_arguments:
      - size:            360
    per_thread_memory_buffers:
      - type:            global
        usage:           private_space
        size:            2048
"""

PTXAS_REPORT = """\
ptxas info    : Compiling entry function 'first' for 'sm_80'
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 32 registers
ptxas info    : Compiling entry function 'second' for 'sm_80'
    8 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 255 registers, 512 bytes smem
"""

AMD_LISTING = """\
{name}:
  {code}
  s_endpgm
; LDSByteSize: 0 bytes/workgroup
; Occupancy: 8
    .name:           {name}
    .private_segment_fixed_size: {scratch}
    .vgpr_count:     32
    .vgpr_spill_count: 0
    .wavefront_size: 64
"""


class Readers(unittest.TestCase):
    def test_blocks_out_of_line(self) -> None:
        code = [nvidia.read_instruction(line) for line in NVIDIA_LOOP.splitlines()]
        self.assertEqual(products_per_load(code), [64 / 2])

    def test_only_the_innermost_loop_counts(self) -> None:
        code = [amd.read_instruction(line, lanes=32) for line in AMD_NESTED_LOOPS.splitlines()]
        self.assertEqual(products_per_load(code), [5])

    def test_both_forms_of_intels_local_loads(self) -> None:
        code = [intel.read_instruction(line, lanes=8) for line in INTEL_LOOP.splitlines()]
        self.assertEqual(products_per_load(code), [128 / 2])

    def test_private_memory_of_our_kernel_alone(self) -> None:
        self.assertEqual(intel.private_bytes(intel.kernel_entry("attend", ZE_INFO)), 2048)

    def test_each_kernel_of_a_program_has_its_own_figures(self) -> None:
        listing = f".text.first:\n  /*00*/ EXIT ;\n  .section next\n.text.second:\n{NVIDIA_LOOP}"
        first, second = (
            nvidia.read_kernel(n, "sm_80", 64, PTXAS_REPORT, listing) for n in ("first", "second")
        )
        self.assertEqual(
            (sum(first.spills.values()), first.local_bytes, products_per_load(first.code)), (0, 0, [])
        )
        self.assertEqual((sum(second.spills.values()), second.local_bytes), (12, 512))

        kernels = {"unused": "s_nop 0", "spills": "scratch_load_b32 v0, off, off", "calls": "s_swappc_b64"}
        listing = "".join(AMD_LISTING.format(name=n, code=code, scratch=16) for n, code in kernels.items())
        self.assertEqual([sum(amd.read_kernel(n, listing).spills.values()) for n in kernels], [0, 16, 16])

    def test_a_missing_figure_is_not_zero(self) -> None:
        with self.assertRaises(ToolError):
            number(r"(\d+) bytes spill stores", "Used 32 registers")
