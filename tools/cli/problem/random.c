#include "problem/random.h"

#include <math.h>
#include <string.h>

/* In every float type, an element whose bytes are all this is a NaN. */
enum { NAN_BYTE = 0xff };

/* Larger tensors repeat their values, which is much faster. A prime, so that rows do not repeat with them. */
enum { PERIOD = 1000003 };

float random_value(uint32_t stream, uint32_t index) {
    uint64_t bits = ((uint64_t)stream << 32 | index) + 1;
    for (int round = 0; round < 3; round++) {
        bits *= UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 32;
    }
    const float between_0_and_1 = ((float)(bits >> 44) + 0.5F) / (1 << 20);
    return (between_0_and_1 - 0.5F) * sqrtf(12);
}

bool add_random_tensor(problem *work, tensor_id id, clattn_layout layout, scope *owner, clattn_error *error) {
    char *elements = problem_allocate(work, id, layout, owner, error);
    if (!elements)
        return false;
    const clattn_type type = problem_shape(work, id).type;
    const size_t bytes = (size_t)problem_tensor_bytes(work, id), size = clattn_type_bytes(type, 1);
    for (uint32_t i = 0; i < PERIOD && i * size < bytes; i++) {
        const float value = random_value(id, i);
        if (!ok(clattn_from_floats(type, &value, 1, elements + i * size, error)))
            return false;
    }
    const size_t period_bytes = PERIOD * size;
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

static void mark_seen(void *seen, clattn_span slots) {
    memset((char *)seen + slots.begin, 1, (size_t)(slots.end - slots.begin));
}

static void poison_slot(const problem *work, tensor_id id, int32_t sequence, int32_t slot) {
    const tensor_shape shape = problem_shape(work, id);
    for (int32_t head = 0; head < shape.heads; head++)
        memset(problem_row(work, id, sequence, head, slot), NAN_BYTE,
               clattn_type_bytes(shape.type, (size_t)shape.columns));
}

bool poison_unseen_keys(const problem *work, scope *owner, clattn_error *error) {
    for (int32_t sequence = 0; sequence < work->args.batch; sequence++) {
        char *seen = scope_alloc(owner, (size_t)work->args.kv_len, 1, error);
        if (!seen)
            return false;
        for (int32_t head = 0; head < work->layer.heads; head++)
            for (int32_t query = 0; query < work->args.q_len; query++)
                if (!problem_visit_keys(work, sequence, head, query, mark_seen, seen, error))
                    return false;
        for (int32_t slot = 0; slot < work->args.kv_len; slot++)
            if (!seen[slot]) {
                poison_slot(work, TENSOR_K, sequence, slot);
                poison_slot(work, TENSOR_V, sequence, slot);
            }
    }
    return true;
}
