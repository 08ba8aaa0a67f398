#include "npy/npy.h"

const npy_type_info npy_types[NPY_TYPE_COUNT] = {
    [NPY_BOOL] = {"bool", "b1", 1},   [NPY_F16] = {"float16", "f2", 2}, [NPY_F32] = {"float32", "f4", 4},
    [NPY_F64] = {"float64", "f8", 8}, [NPY_I32] = {"int32", "i4", 4},   [NPY_I64] = {"int64", "i8", 8},
};

bool npy_holds_floats(const npy_array *array) {
    return npy_types[array->type].code[0] == 'f';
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
