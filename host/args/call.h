/* One call's arguments, checked and in the form that kernels take. */
#ifndef CLATTN_ARGS_CALL_H
#define CLATTN_ARGS_CALL_H

#include "cl/shared/storage.h"
#include "host/args/layer.h"
#include "host/args/operand.h"

typedef struct call {
    launch_args args; /* but for offsets, strides and the grid, which the launch fills in */
    operand operands[OPERAND_COUNT];
    const volatile int32_t *stop;
} call;

/* Sequence b as kernels see it. Arrays that are in buffers count as absent. */
sequence sequence_on_host(const call *c, int b);

/* Whether sequence_on_host tells the truth: none of its arrays is in a buffer. */
bool sequences_are_known(const call *c);

/* The pairs that the structured mask shows in one head of all sequences, as sequence_on_host has them. */
uint64_t count_pairs(const call *c);

/* Refuses a call that has an operand in a buffer. */
clattn_status require_on_host(const call *c, clattn_error *error);

bool has_dense_rules(const call *c);

static inline bool has_operand(const call *c, int which) {
    return c->operands[which].span > 0;
}

static inline bool has_query_lengths(const call *c) {
    return has_operand(c, OPERAND_Q_LENS) || has_operand(c, OPERAND_CU_Q);
}

static inline const void *array_on_host(const call *c, int which) {
    return row_on_host(&c->operands[which], 0, 0, 0);
}

/* Without a buffer, the call asks for scratch memory. */
static inline void set_workspace(call *c, cl_mem buffer, uint64_t bytes) {
    c->operands[OPERAND_WORKSPACE] = bytes ? operand_in("workspace", buffer, 0, bytes) : (operand){0};
}

#endif
