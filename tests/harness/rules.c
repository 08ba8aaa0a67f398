#include "harness/rules.h"

#include "harness/checks.h"

void rules_to_args(const mask_rules *rules, clattn_args *args, clattn_distances *distances) {
    *distances = (clattn_distances){rules->left, rules->right};
    args->causal = rules->causal;
    args->align = rules->align_start ? CLATTN_ALIGN_START : CLATTN_ALIGN_END;
    args->q_offset = rules->q_offset;
    args->window = rules->window;
    args->distances = rules->has_distances ? distances : NULL;
    args->prefix = rules->prefix;
    args->keep_first = rules->keep_first;
    args->chunk = rules->chunk;
    args->draft_steps = rules->draft_steps;
}

void rules_print(const mask_rules *rules) {
    print_error("causal %d, align_start %d, q_offset %d, window %d, prefix %d, own_prefixes %d, "
                "keep_first %d, chunk %d, draft_steps %d\n",
                rules->causal, rules->align_start, rules->q_offset, rules->window, rules->prefix,
                rules->own_prefixes, rules->keep_first, rules->chunk, rules->draft_steps);
    if (rules->has_distances)
        print_error("distances %d and %d\n", rules->left, rules->right);
}

void sequence_print(const sequence *s) {
    print_error("a sequence of %d queries and %d keys, left_pad %d, own prefix %d\n", s->q_len, s->kv_len,
                s->left_pad, s->prefix);
}

static int32_t take_choice(int *number, const choices *from) {
    return from->values[take_digit(number, from->count)];
}

bool rule_grid_at(const rule_grid *grid, int index, mask_rules *rules) {
    *rules = (mask_rules){0};
    rules->causal = take_digit(&index, 2);
    rules->align_start = take_digit(&index, 2);
    rules->q_offset = take_choice(&index, &grid->q_offset);
    rules->prefix = take_choice(&index, &grid->prefix);
    rules->keep_first = take_choice(&index, &grid->keep_first);
    rules->chunk = take_choice(&index, &grid->chunk);

    int pairs = grid->distance.count * grid->distance.count;
    int reach = take_digit(&index, pairs + grid->window.count);
    rules->has_distances = reach < pairs;
    if (rules->has_distances) {
        rules->left = take_choice(&reach, &grid->distance);
        rules->right = take_choice(&reach, &grid->distance);
    } else {
        rules->window = grid->window.values[reach - pairs];
    }
    return index == 0;
}
