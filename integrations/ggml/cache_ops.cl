/* The operators that write to a cache in place. The host defines FROM_TYPE and TO_TYPE. */

/* elements.h asks for a layer. Only its types matter: there are decoders for no others than K's and V's. */
#define TARGET_STANDARD
#define HEAD_DIM 1
#define VALUE_DIM 1
#define VALUE_SLICES 1
#define GROUP_ITEMS 1
#define Q_TYPE TO_TYPE
#define K_TYPE FROM_TYPE
#define V_TYPE TO_TYPE
#define BIAS_TYPE TO_TYPE
#define WITH_PAGES 0
#define WITH_RING 0

#include "cl/common/elements.h"
#include "cl/shared/quantise.h"
#include "integrations/ggml/cache_args.h"

#define CACHE_PARAMETERS const cache_args a, global uchar *to, global uchar *from, global uchar *table

/* The indices of element n, with the fastest axis first. */
INLINE ulong4 indices_of(const tensor_view *t, ulong n) {
    const ulong row = n / t->extents[0], matrix = row / t->extents[1];
    return (ulong4)(n % t->extents[0], row % t->extents[1], matrix % t->extents[2], matrix / t->extents[2]);
}

/* Of the element, or of its block. */
INLINE global uchar *address_of(int type, const tensor_view *t, global uchar *buffer, ulong4 at) {
    return buffer + t->offset + at.x / BLOCK_ELEMENTS(type) * t->strides[0] + at.y * t->strides[1] +
           at.z * t->strides[2] + at.w * t->strides[3];
}

/* CPY, or with a table of rows SET_ROWS. A work-item writes one element or block. */
kernel void copy(CACHE_PARAMETERS) {
    const ulong first = get_global_id(0) * BLOCK_ELEMENTS(TO_TYPE);
    if (get_global_id(0) >= a.count)
        return;
    const ulong4 source = indices_of(&a.from, first);
    ulong4 target = a.index_bytes ? source : indices_of(&a.to, first);
    if (a.index_bytes) {
        const ulong4 at = (ulong4)(source.y, source.z % a.table.extents[1], source.w % a.table.extents[2], 0);
        global const uchar *entry = address_of(TYPE_F32, &a.table, table, at);
        target.y = a.index_bytes == 8 ? *(global const long *)entry : *(global const int *)entry;
        if (target.y >= a.to.extents[1])
            return;
    }
    global uchar *block = address_of(TO_TYPE, &a.to, to, target);
    global const uchar *origin = address_of(FROM_TYPE, &a.from, from, source);
    if (FROM_TYPE == TO_TYPE) {
        for (int n = 0; n < BLOCK_BYTES(TO_TYPE) / 2; n++)
            ((global ushort *)block)[n] = ((global const ushort *)origin)[n];
    } else if (IN_BLOCKS(TO_TYPE)) {
        float values[MAX_BLOCK_ELEMENTS];
        for (int e = 0; e < MAX_BLOCK_ELEMENTS; e++)
            values[e] = load_element(FROM_TYPE, origin + e * a.from.strides[0], 0);
        quantise_block(TO_TYPE, values, block);
    } else {
        store_element(TO_TYPE, block, 0,
                      load_element(FROM_TYPE, origin, source.x % BLOCK_ELEMENTS(FROM_TYPE)));
    }
}

/* SCALE, with which llama.cpp clears a recurrent layer's state. */
kernel void scale(CACHE_PARAMETERS) {
    if (get_global_id(0) >= a.count)
        return;
    global uchar *element = address_of(TO_TYPE, &a.to, to, indices_of(&a.to, get_global_id(0)));
    store_element(TO_TYPE, element, 0, load_element(TO_TYPE, element, 0) * a.factor + a.addend);
}

/* ROPE, with which it shifts keys to other positions. `from` has those, and `table` any divisors of the
 * frequencies. A work-item turns one pair. */
kernel void rope(CACHE_PARAMETERS) {
    if (get_global_id(0) >= a.count)
        return;
    const int pair = get_global_id(0) % a.rope.pairs;
    const ulong4 row = indices_of(&a.to, get_global_id(0) / a.rope.pairs * a.to.extents[0]);
    const float position = ((global const int *)(from + a.from.offset))[row.z];
    const float slowing = table ? ((global const float *)(table + a.table.offset))[pair] : 1;
    const float ramp = (pair - a.rope.ramp_begin) / fmax(a.rope.ramp_end - a.rope.ramp_begin, 0.001F);
    const float angle = position * pown(a.rope.step, pair) / slowing *
                        mix(a.rope.interpolation, 1, (1 - clamp(ramp, 0.0F, 1.0F)) * a.rope.extrapolation);
    const float2 turn = (float2)(cos(angle), sin(angle)) * a.rope.gain;

    global uchar *elements = address_of(TO_TYPE, &a.to, to, row);
    const int2 d =
        a.rope.first + (a.rope.halves_apart ? pair + (int2)(0, a.rope.pairs) : 2 * pair + (int2)(0, 1));
    const float x = load_element(TO_TYPE, elements, d.x), y = load_element(TO_TYPE, elements, d.y);
    store_element(TO_TYPE, elements, d.x, x * turn.x - y * turn.y);
    store_element(TO_TYPE, elements, d.y, x * turn.y + y * turn.x);
}
