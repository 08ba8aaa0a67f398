/* Stores new tokens in a cache. They stand where the queries would: they are their sequence's last, and have
 * Q's type.
 *
 *     work-group:  one token of one key head  ->  its row of K and of V in the cache
 *     work-item:   some of the elements, or of the quantised blocks */
#define OWN_TENSORS APPEND_TENSORS
#include "cl/common/elements.h"
#include "cl/shared/quantise.h"

INLINE void append_row(int tensor, float scale, global const uchar *from, global uchar *to) {
    const int type = TYPE_OF(tensor), item = (int)get_local_id(0);
    if (!IN_BLOCKS(type)) {
        for (int d = item; d < DIM_OF(tensor); d += GROUP_ITEMS) {
            const float value = load_element(Q_TYPE, from, d);
            store_element(type, to, d, type == TYPE_F8_E4M3 ? value / scale : value);
        }
        return;
    }
    for (int block = item; block < DIM_OF(tensor) / BLOCK_ELEMENTS(type); block += GROUP_ITEMS) {
        float values[MAX_BLOCK_ELEMENTS];
        EACH(e, MAX_BLOCK_ELEMENTS)
            if (e < BLOCK_ELEMENTS(type))
                values[e] = load_element(Q_TYPE, from, block * BLOCK_ELEMENTS(type) + e);
        quantise_block(type, values, to + block * BLOCK_BYTES(type));
    }
}

KERNEL append(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int i = w->first_row, j = (int)query_position(&w->seq, i);
    const int keep_first = w->seq.rules.keep_first, turn = w->args.ring_turn.value;
    const bool overwritten = turn && j >= keep_first && j < oldest_in_ring(w->seq.kv_len, keep_first, turn);
    if (is_idle(w) || overwritten)
        return;
    append_row(OPERAND_K, w->args.k_scale, query_row(w, OPERAND_NEW_K, i), key_row(w, OPERAND_K, j));
    append_row(OPERAND_V, w->args.v_scale, query_row(w, OPERAND_NEW_V, i), key_row(w, OPERAND_V, j));
}
