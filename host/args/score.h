/* The arguments that change scores and weights without hiding a key. */
#ifndef CLATTN_ARGS_SCORE_H
#define CLATTN_ARGS_SCORE_H

#include "host/args/call.h"

/* The call must have its bias already. */
clattn_status describe_score(const layer *l, const clattn_args *a, call *c, clattn_error *error);

/* Checks "k_scale" or "v_scale" for a tensor of `type`, and fills in its default. */
clattn_status describe_stored_scale(const char *name, float given, clattn_type type, float *scale,
                                    clattn_error *error);

/* Gives both to a call that has had none but the default. */
clattn_status apply_stored_scales(float k_scale, float v_scale, call *c, clattn_error *error);

#endif
