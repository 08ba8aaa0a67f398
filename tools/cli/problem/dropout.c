#include "problem/dropout.h"

const flag dropout_flag_table[] = {
    {"--dropout", "P", "drops each weight with this chance, and scales the rest by 1 / (1 - P)",
     REAL_AT(dropout_flags, chance)},
    {"--seed", "N", "chooses the dropped weights; up to 64 bits, default 0", BITS_AT(dropout_flags, seed)},
    {0},
};

bool dropout_apply(const dropout_flags *flags, problem *work, clattn_error *error) {
    const float chance = flags->chance.value;
    if (chance < 0 || chance >= 1)
        return refuse(error, "--dropout: must be at least 0 and below 1, not %g", chance);
    if (chance > 0)
        work->layer.features |= CLATTN_WITH_DROPOUT;
    work->args.dropout = chance;
    work->args.seed = flags->seed.value;
    return true;
}
