/* Writes a byte for each pair of a query and a key: whether it is visible.
 *
 *     work-group:  one query  ->  its row of bytes
 *     work-item:   some of the keys */
#define OWN_TENSORS PAIRS_TENSORS
#include "cl/common/dense_mask.h"

KERNEL pairs(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int i = w->first_row;
    const key_ranges keys = keys_of_query(&w->seq, i);
    for (int column = (int)get_local_id(0); column < slot_count(&w->args); column += GROUP_ITEMS)
        pair_row(w, OPERAND_VISIBLE, i)[column] = column_term(w, keys, i, column) != -INFINITY;
}
