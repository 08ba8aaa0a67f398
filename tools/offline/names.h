/* The GPUs and the layers that the offline tools know by name. */
#ifndef CLATTN_OFFLINE_NAMES_H
#define CLATTN_OFFLINE_NAMES_H

#include "host/families/family.h"

/* A card of one architecture, as its vendor's driver reports it. */
typedef struct gpu {
    target target;
    int cores; /* multiprocessors, CUs or Xe cores, which need not be the driver's compute units */
} gpu;

clattn_status read_gpu(const char *architecture, gpu *g, clattn_error *error);

/* `head` is a size, or two as in 192x128. The layer has one key head. */
clattn_status read_layer(const char *type, const char *head, const char *features,
                         clattn_plan_options *options, clattn_error *error);

/* MLA, whose values are the first columns of its keys. */
bool is_latent(const clattn_plan_options *options);

#endif
