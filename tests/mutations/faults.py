"""Faults of the kinds that attention kernels really have, and the test that must catch each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Edit:
    file: str
    right: str  # must occur exactly once
    wrong: str


@dataclass(frozen=True)
class Fault:
    name: str
    edit: Edit
    test: tuple[str, str, str]  # test_kernel's kernel, layer and case


# A plan's own check would refuse most of these kernels before any test saw a result.
NO_FIRST_USE_CHECK = Edit("host/plan/compile.c", "if (!check || k->program.checked)", "if (true)")

FAULTS = [
    Fault(
        "the window is one key too wide",
        Edit("cl/shared/mask.h", "p - rules->left;", "p - rules->left - 1;"),
        ("simple", "plain", "every_small_mask"),
    ),
    Fault(
        "queries are aligned to the start, whatever was asked",
        Edit("cl/shared/mask.h", "(s->rules.align_start ? 0 : s->kv_len - s->q_len)", "0"),
        ("simple", "plain", "every_small_mask"),
    ),
    Fault(
        "the tile in which the window begins is skipped",
        Edit(
            "cl/shared/mask.h", "keys.near_begin - keys.near_begin % size", "ROUND_UP(keys.near_begin, size)"
        ),
        ("blocked", "plain", "masks_at_tile_edges"),
    ),
    Fault(
        "the sink counts once in each split",
        Edit(
            "cl/common/split_kv.h",
            "weight * partial[PARTIAL_ROW_SUM]",
            "weight * partial[PARTIAL_ROW_SUM]"
            "+ (split ? exp(head_entry(w, OPERAND_SINKS, -INFINITY) - row_max * NATS_PER_SCORE) : 0)",
        ),
        ("decode:cpu", "serving", "long_caches_with_sinks"),
    ),
    Fault(
        "query heads take the key heads in turn, not in groups",
        Edit(
            "cl/common/tile_scheduler.h",
            "(uint)w->h / ((uint)w->args.heads / (uint)w->args.kv_heads)",
            "(uint)w->h % (uint)w->args.kv_heads",
        ),
        ("decode:cpu", "serving", "random_problems"),
    ),
    Fault(
        "a new row maximum does not rescale the row sum",
        Edit("cl/common/softmax.h", "state->row_sum *= rescale;", ""),
        ("blocked", "plain", "random_problems"),
    ),
    Fault(
        "a row's offset is computed in 32 bits",
        Edit(
            "cl/common/addressing.h",
            "(uint)row * row_stride(w, tensor)",
            "(uint)(row * row_stride(w, tensor))",
        ),
        ("simple", "odd", "addresses_past_4_gib"),
    ),
    Fault(
        "every sequence drops the same weights",
        Edit("cl/common/dropout.h", "(uintv)((uint)w->b)", "(uintv)0"),
        ("simple", "odd", "dropout_keeps_the_documented_keys"),
    ),
    Fault(
        "the gradient of the scores ignores dropout",
        Edit("cl/cpu/backward.cl", "gradients[key].vectors[v] * gain", "gradients[key].vectors[v]"),
        ("backward:cpu", "odd", "random_problems"),
    ),
    Fault(
        "a tile of keys misses the first query that sees it",
        Edit("cl/shared/mask.h", "keys.near_end) > first_key)", "keys.near_end) > first_key + 1)"),
        ("backward:gpu", "plain", "masks_at_tile_edges"),
    ),
    Fault(
        "q4_0 is dequantised 1% too large",
        Edit("cl/cpu/decode_blocks.h", "* widen_halves(scales[", "* 1.01F * widen_halves(scales["),
        ("decode:cpu", "quantised", "random_problems"),
    ),
    Fault(
        "a matrix unit's weights are 1% too small",
        Edit(
            "cl/gpu/mma/transposed.h",
            "weights[2 * n], weights[2 * n + 1]",
            "0.99F * weights[2 * n], 0.99F * weights[2 * n + 1]",
        ),
        ("mma:cdna", "narrow", "random_problems"),
    ),
    Fault(
        "the host's default scale is 1% too large",
        Edit("host/args/score.c", "(1 / sqrt(l->head_dim))", "(1.01 / sqrt(l->head_dim))"),
        ("simple", "plain", "random_problems"),
    ),
    Fault(
        "the host's window is one key too wide",
        Edit("host/args/describe.c", "a->window - 1", "a->window"),
        ("simple", "plain", "every_small_mask"),
    ),
    Fault(
        "long sums are never carried",
        Edit("cl/common/parking.h", "!w->args.outputs_only_written", "false"),
        ("simple", "plain", "small_terms_add_up"),
    ),
]
