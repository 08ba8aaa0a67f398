#include "picture/picture.h"

#include "problem/visible.h"
#include "support/console.h"

typedef struct row_tally {
    const picture_axis *columns;
    uint64_t *counts;
    int32_t keys;
} row_tally;

static int32_t divide_up(int32_t a, int32_t b) {
    return (a + b - 1) / b;
}

static picture_axis divide_axis(int32_t length, int32_t max_cells) {
    const int32_t step = divide_up(length, max_cells);
    return (picture_axis){length, step, divide_up(length, step)};
}

static int32_t cell_length(const picture_axis *axis, int32_t cell) {
    return cell + 1 < axis->cells ? axis->step : axis->length - cell * axis->step;
}

static void add_span(void *user, clattn_span slots) {
    row_tally *tally = user;
    tally->keys += slots.end - slots.begin;
    for (int32_t cell = slots.begin / tally->columns->step; slots.begin < slots.end; cell++) {
        const int32_t cell_end = cell * tally->columns->step + cell_length(tally->columns, cell);
        const int32_t end = slots.end < cell_end ? slots.end : cell_end;
        tally->counts[cell] += (uint64_t)(end - slots.begin);
        slots.begin = end;
    }
}

bool picture_make(const problem *work, int32_t sequence, int32_t head, int32_t max_cells, picture *made,
                  scope *owner, clattn_error *error) {
    enum { QUERIES_PER_REDRAW = 1 << 18 };
    *made = (picture){.rows = divide_axis(work->args.q_len, max_cells),
                      .columns = divide_axis(work->args.kv_len, max_cells),
                      .fewest = INT32_MAX};
    const size_t width = (size_t)made->columns.cells;
    made->counts = scope_alloc(owner, (size_t)made->rows.cells * width, sizeof *made->counts, error);
    if (!made->counts)
        return false;
    for (int32_t query = 0; query < work->args.q_len; query++) {
        row_tally tally = {&made->columns, made->counts + (size_t)(query / made->rows.step) * width, 0};
        if (!visit_visible_keys(work, sequence, head, query, add_span, &tally, error))
            return false;
        made->pairs += (uint64_t)tally.keys;
        made->fewest = tally.keys < made->fewest ? tally.keys : made->fewest;
        made->most = tally.keys > made->most ? tally.keys : made->most;
        if ((query + 1) % QUERIES_PER_REDRAW == 0)
            progress_show((size_t)query, (size_t)work->args.q_len, "counting visible keys");
    }
    progress_hide();
    return true;
}

int picture_shade(const picture *mask, int32_t row, int32_t column, int full) {
    const uint64_t visible = mask->counts[(size_t)row * (size_t)mask->columns.cells + (size_t)column];
    const uint64_t all =
        (uint64_t)cell_length(&mask->rows, row) * (uint64_t)cell_length(&mask->columns, column);
    /* At most 2 ** 60 pairs times a `full` of at most 16 cannot overflow. */
    return visible == 0 ? 0 : 1 + (int)(visible * (uint64_t)(full - 1) / all);
}
