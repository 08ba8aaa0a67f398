/* The rows that a CPU needs next. Its products fetch them in passing, a few cache lines at a time: a core
 * drops prefetches that come in larger bursts. */
#ifndef CLATTN_CPU_PREFETCH_PREFILL_H
#define CLATTN_CPU_PREFETCH_PREFILL_H

#include "cl/cpu/simd.h"

/* Rows are listed in spans of whole lines, sized so that the longer row of K and V wastes little. */
enum {
    FETCH_LINES = 8,
    KEY_LINES = DIVIDE_UP(MAX_OF(BYTES_OF(OPERAND_K), BYTES_OF(OPERAND_V)), LINE_BYTES),
    SPAN_LINES = DIVIDE_UP(KEY_LINES, DIVIDE_UP(KEY_LINES, FETCH_LINES)),
    SPAN_BYTES = SPAN_LINES * LINE_BYTES,
    MOST_SPANS = 2048 /* the list is on the stack */
};
#define SPANS_OF(tensor) DIVIDE_UP(BYTES_OF(tensor), SPAN_BYTES)

typedef struct row_prefetcher {
    global const uchar *spans[MOST_SPANS];
    int next, end;
} row_prefetcher;

/* Adds the rows from `first` that a tile which sees `keys` needs, as far as there is room. */
INLINE void expect_rows(row_prefetcher *ahead, const work *w, int tensor, key_ranges keys, int first,
                        int count) {
    const key_ranges needed = rows_needed(w, tensor, keys);
    int end = ahead->end;
    count = min(count, (MOST_SPANS - end) / SPANS_OF(tensor));
    NO_UNROLL
    for (int index = first; index < first + count; index++) {
        if (SEES(needed, index))
            EACH(span, SPANS_OF(tensor))
                ahead->spans[end++] = input_row(w, tensor, index) + span * SPAN_BYTES;
    }
    ahead->end = end;
}

INLINE void fetch_some(row_prefetcher *ahead) {
    EACH(span, FETCH_LINES / SPAN_LINES) {
        if (ahead->next == ahead->end)
            return;
        global const uchar *start = ahead->spans[ahead->next++];
        EACH(line, SPAN_LINES)
            prefetch_line(start + line * LINE_BYTES);
    }
}

#endif
