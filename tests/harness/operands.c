#include "harness/operands.h"

const char *const operand_names[OPERAND_COUNT] = {
    "q",      "k",       "v",        "out",      "lse",   "mask",   "bias",       "weights", "dout",
    "dlse",   "dq",      "dk",       "dv",       "dbias", "dsinks", "alibi",      "sinks",   "bias_scales",
    "q_lens", "kv_lens", "left_pad", "prefixes", "cu_q",  "cu_kv",  "page_table", "aux"};

bool is_gradient(operand which) {
    return which >= DOUT && which <= DSINKS;
}

tensor *result_tensor(const result *r, operand which) {
    const tensor *places[OPERAND_COUNT] = {
        [OUT] = &r->out, [LSE] = &r->lse, [WEIGHTS] = &r->weights, [DQ] = &r->dq,
        [DK] = &r->dk,   [DV] = &r->dv,   [DBIAS] = &r->dbias,     [DSINKS] = &r->dsinks};
    return (tensor *)places[which];
}
