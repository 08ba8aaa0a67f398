"""The named cases, by group, and seeded random combinations of each group's features."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from reference import Array, Problem

Cases = Iterator[tuple[str, Problem]]

NONLINEAR = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113]
# What a quantised type holds exactly, in a block that has both the first and the last.
LEVELS = {
    "q8_0": np.arange(-127, 127) / 64,
    "q4_0": np.arange(-8, 8) / 4,
    "q4_1": np.arange(-5, 11) / 4,
    "q5_0": np.arange(-16, 16) / 8,
    "q5_1": np.arange(-20, 12) / 8,
    "iq4_nl": np.array(NONLINEAR) / 64,
    "f8_e4m3": np.arange(-16, 17) / 8,
}


def exact_in(dtype: str, x: Array) -> Array:
    if dtype == "bf16":
        return (x.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    return x.astype(np.float16).astype(np.float32) if dtype == "f16" else x


def values(rng: np.random.Generator, shape: tuple[int, ...], dtype: str, gain: float = 1) -> Array:
    """Random float32 values that `dtype` holds exactly, so that rounding the input adds no error."""
    if dtype in LEVELS:
        levels = np.array(LEVELS[dtype], np.float32)
        chosen = rng.choice(levels, shape)
        chosen[..., ::32], chosen[..., 1::32] = levels[0], levels[-1]
        return chosen
    return exact_in(dtype, (gain * rng.standard_normal(shape)).astype(np.float32))


def make(
    q_len: int,
    kv_len: int,
    *,
    batch: int = 2,
    heads: tuple[int, int] = (4, 2),
    dim: int = 64,
    value_dim: int = 0,
    gain: float = 1,
    grad: bool = False,
    **options: Any,
) -> Problem:
    rng = np.random.default_rng([q_len, kv_len, dim])
    dtype, value_dim = options.get("dtype", "f32"), value_dim or dim
    kv_dtype = options.get("kv_dtype", dtype)
    return Problem(
        values(rng, (batch, heads[0], q_len, dim), dtype, gain),
        values(rng, (batch, heads[1], kv_len, dim), kv_dtype, gain),
        values(rng, (batch, heads[1], kv_len, value_dim), kv_dtype),
        options,
        values(rng, (batch, heads[0], q_len, value_dim), dtype) if grad else None,
    )


def in_type(x: Problem, dtype: str) -> Problem:
    """The same case with `dtype` in place of f32, and so with that type's tolerance."""
    if dtype == "f32" or x.options.keys() & {"dtype", "compute_dtype"}:
        return x
    options = {name: value for name, value in x.options.items() if name != "tolerance"} | {"dtype": dtype}
    k, v = (exact_in(options.get("kv_dtype", dtype), t) for t in (x.k, x.v))
    return Problem(exact_in(dtype, x.q), k, v, options, None if x.dout is None else exact_in(dtype, x.dout))


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


SLOPES = np.float32([1 / 4, 1 / 16, 1 / 64, 1 / 256])
ONE_HEAD: dict[str, Any] = {"batch": 1, "heads": (1, 1)}


def forward() -> Cases:
    yield "full", make(131, 257)
    yield "causal", make(300, 300, causal=True)
    yield "causal_after_cached_keys", make(37, 200, causal=True)
    yield "causal_from_start", make(37, 200, causal=True, align="start")
    yield "causal_more_queries_than_keys", make(150, 40, causal=True)
    yield "causal_explicit_offset", make(20, 200, causal=True, align="start", q_offset=65)
    # With Q = 0 the log-sum-exp is the logarithm of the number of visible keys.
    yield "window_2048_sees_2048", make(4096, 4096, **ONE_HEAD, gain=0, window=2048)
    yield "window_left_2048_sees_2049", make(4096, 4096, **ONE_HEAD, gain=0, causal=True, window_left=2048)
    for window in (1, 2, 64, 65, 299, 300, 2**31 - 1):
        yield f"window_{window}", make(300, 300, window=window)
    yield "window_after_cached_keys", make(50, 333, window=100)
    yield "window_both_sides", make(200, 200, window_left=17, window_right=64)
    yield "window_zero_both_sides", make(70, 70, window_left=0, window_right=0)
    yield "window_right_only", make(90, 200, window_right=5)
    yield "window_keep_first", make(300, 300, window=40, keep_first=4)
    yield "prefix", make(200, 200, prefix=67)
    yield "prefix_per_sequence", make(200, 200, batch=3, prefix=[0, 129, 200])
    yield "prefix_in_window", make(300, 300, prefix=90, window=50)
    yield "prefix_always_visible", make(300, 300, prefix=90, keep_first=90, window=50)
    yield "prefix_left_padded", make(100, 100, prefix=[30, 10], left_pad=[0, 27])
    yield "chunk_left_padded", make(200, 200, causal=True, chunk=48, left_pad=[5, 0])
    yield "lengths", make(100, 160, batch=4, causal=True, q_lens=[100, 1, 0, 33], kv_lens=[160, 77, 9, 0])
    yield "one_query", make(1, 777, window=500)
    yield "no_keys", make(5, 0)
    for dim, value_dim in ((1, 1), (40, 40), (73, 19), (128, 128), (192, 128), (256, 256), (576, 512)):
        yield f"dim_{dim}_{value_dim}", make(70, 99, dim=dim, value_dim=value_dim, causal=True)
    yield "heads_7_to_1", make(33, 70, heads=(7, 1), causal=True, layout="bshd")
    for dtype in ("f16", "bf16"):
        yield dtype, make(150, 260, dtype=dtype, window=100, layout="bshd")
    yield "f32_queries_f16_keys", make(40, 130, kv_dtype="f16", causal=True)
    yield "f16_compute_of_f32_queries", make(40, 130, kv_dtype="f16", compute_dtype="f16", causal=True)
    yield "f16_scores_past_65504", make(64, 64, dtype="f16", gain=200, scale=1.0, causal=True)
    yield "scale", make(40, 70, scale=0.03)
    yield "softcap", make(90, 90, gain=3, softcap=20, window=33, tolerance=1e-4)
    yield "alibi", make(60, 150, alibi=SLOPES, causal=True)
    yield "sinks", make(100, 100, sinks=noise(4), window=16, left_pad=[0, 9])
    yield "bias", make(50, 90, bias=noise(1, 4, 50, 90), softcap=5, causal=True)
    yield "bool_mask", make(50, 90, mask=noise(50, 90) > 0)
    yield "bool_mask_empty_rows", make(50, 90, mask=noise(2, 1, 50, 90) > 2.2)
    yield "key_padding_mask", make(50, 90, mask=noise(2, 1, 1, 90) > 0, causal=True)
    late = np.arange(300) >= np.arange(0, 350, 7)[:, None]
    yield "bias_minus_infinity", make(50, 300, bias=np.where(late, 0, -np.inf).astype(np.float32))
    yield "bias_scales", make(50, 90, bias=noise(50, 90), bias_scales=SLOPES)
    yield "bias_lowest_float", make(50, 300, bias=np.where(late, 0, np.finfo("f4").min).astype(np.float32))


def serving() -> Cases:
    ragged: dict[str, Any] = {"batch": 4, "q_lens": [70, 1, 0, 5], "kv_lens": [70, 300, 12, 129]}
    yield "packed", make(70, 300, **ragged, packed=True, causal=True)
    yield "packed_prefix", make(70, 300, **ragged, packed=True, prefix=[31, 0, 4, 127])
    yield "packed_paged_window", make(70, 300, **ragged, packed=True, page_size=16, window=50, layout="bshd")
    for size in (1, 16, 24, 256):
        yield f"page_{size}", make(3, 600, page_size=size, window=97, kv_lens=[600, 257])
    yield "page_16_window_4097", make(1, 9000, **ONE_HEAD, gain=0, page_size=16, window=4097)
    for length in (63, 64, 65, 128, 129, 1000):
        yield f"ring_64_at_{length}", make(1, length, ring=64, window=64, dtype="f16")
    yield "ring_chunk_of_tokens", make(20, 500, ring=83, window=64, kv_lens=[500, 90])
    yield "ring_keep_first", make(2, 500, ring=69, window=64, keep_first=4, alibi=SLOPES)
    yield (
        "long_decode",
        make(1, 40000, batch=1, heads=(8, 1), dim=128, dtype="f16", sinks=noise(8), causal=True),
    )
    for kv_dtype in ("q8_0", "q4_0"):
        yield f"{kv_dtype}_decode", make(1, 700, dim=128, kv_dtype=kv_dtype, page_size=32, causal=True)
        yield f"{kv_dtype}_prefill", make(130, 200, kv_dtype=kv_dtype, window=77)
    for kv_dtype in ("q4_1", "q5_0", "q5_1", "iq4_nl"):
        yield f"{kv_dtype}_mixed", make(70, 300, **ragged, kv_dtype=kv_dtype, causal=True)
    # Unscaled, the values would not fit.
    scaled = make(70, 300, **ragged, kv_dtype="f8_e4m3", k_scale=3 / 2048, v_scale=12, scale=2, page_size=16)
    scaled.k, scaled.v = scaled.k * 3 / 32, scaled.v * 768
    yield "f8_e4m3_mixed", scaled
    yield "packed_with_padding", make(70, 300, **ragged, packed=True, gap=9, causal=True)


def custom() -> Cases:
    documents = np.repeat(np.arange(4, dtype=np.int32), [7, 150, 1, 142])
    yield "documents", make(300, 300, causal=True, mask_fn="aux[p] == aux[j]", aux=documents)
    images = np.repeat(np.int32([-1, 0, -1, 1, -1]), [10, 80, 30, 100, 80])
    yield (
        "image_spans",
        make(300, 300, aux=images, window_left=60, mask_fn="(j <= p) | ((aux[p] >= 0) & (aux[p] == aux[j]))"),
    )
    yield "dilated_by_head", make(100, 260, causal=True, mask_fn="(p - j) % (h + 1) == 0")
    ancestors = np.int32([0b1, 0b11, 0b101, 0b1011, 0b10011, 0b100101])
    yield (
        "draft_tree",
        make(
            6,
            206,
            aux=ancestors,
            page_size=16,
            mask_fn="(j < 200) | (((aux[i] >> ((j + 24) % 32)) & 1) == 1)",
        ),
    )
    yield "block_sparse_mask", make(512, 512, mask=np.kron(noise(8, 8) > 0.5, np.ones((64, 64), bool)))
    yield (
        "documents_gradients",
        make(300, 300, grad=True, causal=True, mask_fn="aux[p] == aux[j]", aux=documents),
    )


def training() -> Cases:
    yield "full", make(70, 131, grad=True)
    yield "causal_after_cached_keys", make(97, 200, grad=True, causal=True)
    yield "causal_more_queries_than_keys", make(100, 40, grad=True, causal=True)
    yield "window_keep_first", make(300, 300, grad=True, window=65, keep_first=3, dtype="f16")
    yield "f16_compute_of_f32", make(90, 130, grad=True, window=65, compute_dtype="f16")
    yield "prefix", make(200, 200, grad=True, prefix=[67, 5], dtype="bf16", dim=128)
    yield (
        "packed",
        make(70, 90, batch=3, grad=True, packed=True, causal=True, q_lens=[70, 0, 5], kv_lens=[90, 4, 5]),
    )
    yield "packed_with_padding", make(30, 30, grad=True, packed=True, gap=4, causal=True, q_lens=[30, 25])
    yield "score_terms", make(60, 90, grad=True, softcap=3, alibi=SLOPES, sinks=noise(4), bias=noise(60, 90))
    yield "weights", make(50, 80, weights=True, prefix=40)
    for name, mask in (
        ("after_cached_keys", {"causal": True}),
        ("prefix", {"prefix": 60}),
        ("window", {"window": 30}),
    ):
        yield f"dropout_{name}", make(90, 130, grad=True, weights=True, dropout=0.17, seed=7, **mask)
    for steps in (1, 6):
        yield f"draft_{steps}", make(100, 100 * (steps + 1), grad=True, draft_steps=steps)
    yield "draft_padded", make(70, 210, grad=True, draft_steps=2, q_lens=[70, 31], kv_lens=[70, 31])


def random_problem(rng: np.random.Generator, group: str) -> Problem:
    def pick(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def upto(n: int) -> int:
        return int(rng.integers(n + 1))

    q_len = pick(1, 2 + upto(6), 1 + upto(200))
    kv_len = pick(q_len, q_len + upto(400), 1 + upto(300))
    o: dict[str, Any] = {"dtype": pick("f32", "f32", "f16", "bf16"), "layout": pick("bhsd", "bshd")}
    optional: dict[str, Any] = {
        "causal": True,
        "prefix": [upto(kv_len), upto(kv_len)],
        "keep_first": 1 + upto(70),
        "chunk": 1 + upto(150),
        "align": "start",
        "q_offset": upto(40) - 20,
        "q_lens": [q_len, upto(q_len)],
        "softcap": 4,
        "kv_lens": [upto(kv_len), kv_len],
        "sinks": noise(4),
        "alibi": SLOPES / 4,
    }
    o |= {name: value for name, value in optional.items() if rng.random() < 0.25}
    o |= pick({}, {"window": 1 + upto(200)}, {"window_left": upto(130), "window_right": upto(70) - 1})
    if group == "serving":
        o |= pick({"packed": True}, {"page_size": 1 + upto(40)}, {"packed": True, "page_size": 16})
    elif "kv_lens" not in o and rng.random() < 0.3:
        o["left_pad"] = [upto(kv_len), 0]
    if group == "custom":
        o |= pick({"mask": noise(2, 1, q_len, kv_len) > 0}, {"mask_fn": "(i + j + b + h) % 3 != 0"})
    return make(q_len, kv_len, heads=(4, pick(1, 2, 4)), dim=pick(64, 80), grad=group == "training", **o)


def layer_name(x: Problem) -> str:
    """The type, the head size and those features of a random problem that are compiled into a kernel."""
    features = (name for name in ("softcap", "alibi", "page_size", "mask", "mask_fn") if name in x.options)
    return "_".join((x.options["dtype"], str(x.q.shape[3]), *features))


GROUPS: dict[str, Callable[[], Cases]] = {f.__name__: f for f in (forward, serving, custom, training)}
