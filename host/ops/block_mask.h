/* The block mask, which lets both passes skip the tiles that the dense rules hide. The public interface calls
 * it a summary. */
#ifndef CLATTN_OPS_BLOCK_MASK_H
#define CLATTN_OPS_BLOCK_MASK_H

#include "host/ops/kernel_set.h"
#include "host/runtime/submit.h"

/* 0 if the call would not use one. */
uint64_t block_mask_bytes(const kernel_set *set, const call *c);

/* Gives the call's block mask its size, or drops it if it would not be used. With `wanted`, a call without
 * one asks for scratch memory. */
void size_block_mask(const kernel_set *set, call *c, bool wanted);

/* An enqueue_fn for a kernel_set. */
clattn_status enqueue_block_mask(void *owner, chain *ch, const call *c, clattn_error *error);

/* As submit_from_host, after making a block mask if the call has none. */
clattn_status submit_with_block_mask(kernel_set *set, enqueue_fn enqueue, call *c, clattn_error *error);

#endif
