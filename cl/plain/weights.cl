/* Writes out the weights of a finished forward pass.
 *
 *     work-group:  one query, with its saved lse  ->  its row of weights
 *     work-item:   some of the keys */
#define OWN_TENSORS WEIGHTS_TENSORS
#include "cl/common/saved_lse.h"

KERNEL weights(KERNEL_PARAMETERS) {
    FIND_WORK(w);
    const int i = w->first_row;
    const score_terms terms = score_terms_of(w);
    const key_ranges keys = keys_of_query(&w->seq, i);
    row_scale scale = {0, 0, 0};
    if (i < w->seq.q_len)
        scale = scale_of_row(w, i, w->args.draft_steps, true);
    for (int column = (int)get_local_id(0); column < slot_count(&w->args); column += GROUP_ITEMS) {
        const int j = column - w->seq.left_pad;
        const float term = column_term(w, keys, i, column);
        float weight = 0;
        if (term != -INFINITY && !is_dropped(w, i, j))
            weight = saved_weight(score_of_pair(w, terms, i, j, term), scale.base, scale.factor);
        store_element(Q_TYPE, pair_row(w, OPERAND_WEIGHTS, i), column, weight * dropout_gain(w));
    }
}
