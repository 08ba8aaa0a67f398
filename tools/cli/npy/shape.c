#include "npy/npy.h"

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
