"""The structs and constants of include/clattn that the package uses. A test holds them to the headers."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

INVALID_ARGUMENT, UNSUPPORTED, TOO_LARGE, OUT_OF_MEMORY = 1, 2, 3, 5
LOG_WARNING = 1
STRIDED = 2
MAX_LENGTH = 1 << 30

WITH_SOFTCAP = 1 << 0
WITH_ALIBI = 1 << 1
WITH_MASK = 1 << 2
WITH_BIAS = 1 << 3
WITH_PAGES = 1 << 4
WITH_RING = 1 << 5
WITH_DECODE = 1 << 6
WITH_MERGE = 1 << 7
WITH_BACKWARD = 1 << 8
WITH_DROPOUT = 1 << 9
WITH_WEIGHTS = 1 << 10
WITH_DRAFTS = 1 << 11
WITH_BIAS_SCALES = 1 << 12
WITH_DBIAS = 1 << 13

alignments = {"end": 0, "start": 1}
device_kinds = {1: "discrete", 2: "integrated", 3: "accelerator", 4: "cpu"}

LogFunction = CFUNCTYPE(None, c_void_p, c_int, c_char_p)


def _fields(*runs: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in runs for name in names.split()]


class Sized(Structure):
    """A struct that starts with its size."""

    _fields_ = _fields(("size", c_size_t))

    def __init__(self, **fields: Any) -> None:
        super().__init__(sizeof(self), **fields)


class Error(Structure):
    _fields_ = _fields(("status", c_int), ("message", c_char * 1020))


class Tensor(Structure):
    _fields_ = _fields(
        ("buffer host", c_void_p),
        ("offset", c_uint64),
        ("layout", c_int),
        ("batch_stride head_stride row_stride", c_uint64),
    )


class Array(Structure):
    _fields_ = _fields(("buffer host", c_void_p), ("offset", c_uint64))


class Distances(Structure):
    _fields_ = _fields(("left right", c_int32))


class Args(Sized):
    _fields_ = _fields(
        ("batch q_len kv_len", c_int32),
        ("q k v out lse", Tensor),
        ("q_lens kv_lens left_pad prefixes", Array),
        ("causal", c_bool),
        ("align", c_int),
        ("q_offset window", c_int32),
        ("distances", POINTER(Distances)),
        ("prefix keep_first chunk", c_int32),
        ("scale softcap", c_float),
        ("alibi sinks", Array),
        ("mask bias", Tensor),
        ("cu_q cu_kv", Array),
        ("q_tokens kv_tokens", c_int32),
        ("page_table", Array),
        ("page_size page_count page_table_width ring_slots", c_int32),
        ("aux", Array),
        ("aux_length", c_int32),
        ("summary", c_void_p),
        ("dropout", c_float),
        ("seed", c_uint64),
        ("draft_steps", c_int32),
        ("weights", Tensor),
        ("stop", POINTER(c_int32)),
        ("bias_scales", Array),
        ("k_scale v_scale", c_float),
    )


class Gradients(Sized):
    _fields_ = _fields(
        ("dout dlse dq dk dv", Tensor), ("dsinks", Array), ("merged", c_bool), ("dbias", Tensor)
    )


class Launch(Sized):
    _fields_ = _fields(
        ("queue", c_void_p),
        ("wait_list", POINTER(c_void_p)),
        ("wait_count", c_uint32),
        ("done", POINTER(c_void_p)),
        ("workspace", c_void_p),
        ("started", POINTER(c_void_p)),
    )


class MergeArgs(Sized):
    _fields_ = _fields(("batch q_len", c_int32), ("out_a lse_a out_b lse_b out lse", Tensor))


class DeviceOptions(Sized):
    _fields_ = _fields(
        ("selector", c_char_p),
        ("context id", c_void_p),
        ("cache_dir", c_char_p),
        ("log", LogFunction),
        ("log_user", c_void_p),
    )


class DeviceInfo(Sized):
    _fields_ = _fields(
        ("name vendor platform driver", c_char * 128),
        ("architecture matrix_unit", c_char * 32),
        ("kind", c_int),
        ("compute_units vector_width subgroup_size max_group_size", c_int32),
        ("shares_host_memory", c_bool),
        ("local_bytes global_bytes max_buffer_bytes", c_uint64),
    )


class PlanOptions(Sized):
    _fields_ = _fields(
        ("heads kv_heads head_dim value_dim", c_int32),
        ("type k_type v_type bias_type", c_int),
        ("features", c_uint32),
        ("kernel tiles", c_char_p),
        ("backend", c_void_p),
        ("mask_fn backward_tiles", c_char_p),
        ("compute_type", c_int),
        ("reserved", c_int32),
        ("decode_kernel", c_char_p),
    )


class CacheOptions(Sized):
    _fields_ = _fields(
        ("batch capacity window keep_first step rollback", c_int32),
        ("input_type", c_int),
        ("_padding", c_int32),
        ("k_scale v_scale", c_float),
    )


class CacheInfo(Sized):
    _fields_ = _fields(("length rows", c_int32), ("bytes", c_uint64), ("k v", Tensor))
