#include "problem/random.h"

#include "problem/sequences.h"
#include "problem/visible.h"

#include <math.h>
#include <string.h>

/* In every type, bytes that are all this make a NaN: an element's, or a block's scale. */
enum { NAN_BYTE = 0xff };

/* Larger tensors repeat their values, which is much faster. A prime, so that rows do not repeat with them. */
enum { PERIOD = 1000003 };

static uint64_t random_bits(uint32_t stream, uint32_t index) {
    uint64_t bits = ((uint64_t)stream << 32 | index) + 1;
    for (int round = 0; round < 3; round++) {
        bits *= UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 32;
    }
    return bits;
}

float random_value(uint32_t stream, uint32_t index) {
    const float between_0_and_1 = ((float)(random_bits(stream, index) >> 44) + 0.5F) / (1 << 20);
    return (between_0_and_1 - 0.5F) * sqrtf(12);
}

void shuffle(int32_t *values, int32_t count) {
    for (uint32_t left = (uint32_t)count; left > 1; left--) {
        int32_t *chosen = &values[random_bits(TENSOR_COUNT, left) % left];
        const int32_t last = values[left - 1];
        values[left - 1] = *chosen;
        *chosen = last;
    }
}

bool add_random_tensor(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error) {
    char *elements = problem_allocate(work, id, layout, owner, error);
    if (!elements)
        return false;
    const clattn_type type = problem_shape(work, id).type;
    const uint32_t block = BLOCK_ELEMENTS(type), blocks = PERIOD / block;
    const size_t bytes = (size_t)problem_tensor_bytes(work, id), size = clattn_type_bytes(type, block);
    for (uint32_t i = 0; i < blocks && i * size < bytes; i++) {
        float values[MAX_BLOCK_ELEMENTS];
        for (uint32_t n = 0; n < block; n++)
            values[n] = random_value(id, i * block + n);
        if (!ok(clattn_from_floats(type, values, block, elements + i * size, error)))
            return false;
    }
    const size_t period_bytes = blocks * size;
    for (size_t done = period_bytes; done < bytes; done += period_bytes)
        memcpy(elements + done, elements, bytes - done < period_bytes ? bytes - done : period_bytes);
    return true;
}

bool add_nan_tensor(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error) {
    void *elements = problem_allocate(work, id, layout, owner, error);
    if (elements)
        memset(elements, NAN_BYTE, (size_t)problem_tensor_bytes(work, id));
    return elements != NULL;
}

static void poison_row(const problem *work, tensor_id id, key_place place) {
    const tensor_shape shape = problem_shape(work, id);
    for (int32_t head = 0; head < shape.heads; head++)
        memset(problem_row(work, id, place.item, head, place.row), NAN_BYTE,
               clattn_type_bytes(shape.type, (size_t)shape.columns));
}

bool poison_unseen_keys(const problem *work, scope *owner, clattn_error *error) {
    const tensor_shape keys = problem_shape(work, TENSOR_K);
    const size_t rows = (size_t)keys.rows, places = (size_t)keys.batch * rows;
    bool *seen = scope_alloc(owner, (size_t)work->args.kv_len, sizeof *seen, error);
    bool *needed = seen ? scope_alloc(owner, places, sizeof *needed, error) : NULL;
    if (!needed)
        return false;
    for (int32_t sequence = 0; sequence < work->args.batch; sequence++) {
        if (!visible_slots(work, sequence, seen, error))
            return false;
        for (int32_t slot = 0; slot < work->args.kv_len; slot++)
            if (seen[slot]) {
                const key_place place = sequence_key_place(&work->args, sequence, slot);
                needed[(size_t)place.item * rows + (size_t)place.row] = true;
            }
    }
    for (size_t i = 0; i < places; i++)
        if (!needed[i]) {
            const key_place place = {(int32_t)(i / rows), (int32_t)(i % rows)};
            poison_row(work, TENSOR_K, place);
            poison_row(work, TENSOR_V, place);
        }
    return true;
}
