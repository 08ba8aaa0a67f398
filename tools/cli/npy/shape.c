#include "npy/npy.h"

/* NumPy has no code for ml_dtypes' bfloat16, and saves it as two raw bytes. */
const npy_type_info npy_types[NPY_TYPE_COUNT] = {
    [NPY_BOOL] = {"bool", "b1", 1, 0},
    [NPY_F16] = {"float16", "f2", 2, CLATTN_F16},
    [NPY_BF16] = {"bfloat16", "V2", 2, CLATTN_BF16},
    [NPY_F32] = {"float32", "f4", 4, CLATTN_F32},
    [NPY_F64] = {"float64", "f8", 8, CLATTN_F32},
    [NPY_I8] = {"int8", "i1", 1, 0},
    [NPY_I16] = {"int16", "i2", 2, 0},
    [NPY_I32] = {"int32", "i4", 4, 0},
    [NPY_I64] = {"int64", "i8", 8, 0},
    [NPY_U8] = {"uint8", "u1", 1, 0},
    [NPY_U16] = {"uint16", "u2", 2, 0},
    [NPY_U32] = {"uint32", "u4", 4, 0},
    [NPY_U64] = {"uint64", "u8", 8, 0},
};

bool npy_holds_floats(const npy_array *array) {
    return npy_types[array->type].storage != CLATTN_TYPE_DEFAULT;
}

size_t npy_count(const npy_shape *shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->extents[axis];
    return count;
}

int32_t npy_extent_from_end(const npy_shape *shape, int axis) {
    return axis < shape->rank ? shape->extents[shape->rank - 1 - axis] : 1;
}

formatted npy_format_shape(const npy_shape *shape) {
    formatted result = {"("};
    size_t length = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%d",
                                   axis ? ", " : "", shape->extents[axis]);
    snprintf(result.text + length, sizeof result.text - length, "%s", shape->rank == 1 ? ",)" : ")");
    return result;
}
