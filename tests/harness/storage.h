/* A tensor laid out in memory for the library. Every byte that is not an input's value is part of a NaN: the
 * guards at both ends, the gaps between rows, and a fresh output. A stray read therefore spoils the result,
 * and a stray write is found afterwards. */
#ifndef HARNESS_STORAGE_H
#define HARNESS_STORAGE_H

#include "oracle/rows.h"

#include <clattn/clattn.h>

/* A dense packed tensor has one order of axes, whichever layout its view names. */
typedef enum axis_order { AS_NAMED, HEADS_THEN_ROWS, ROWS_THEN_HEADS } axis_order;

/* Zero is a dense, aligned and guarded tensor in a buffer. */
typedef struct placement {
    clattn_layout layout; /* CLATTN_STRIDED leaves gaps, and repeats an input along its axes of extent 1 */
    axis_order order;
    bool on_host;
    bool misaligned; /* aligned to one element only */
    bool unguarded;  /* the memory ends where the view does: on the host, at a fence */
} placement;

typedef struct storage {
    clattn_tensor view; /* zero if the tensor is absent */
    tensor shape;       /* without values */
    format format;
    bool is_output, is_fenced;
    size_t strides[3]; /* of sequences, heads and rows, in bytes */
    size_t size;
    unsigned char *bytes;    /* the host's memory, or its copy of the buffer */
    unsigned char *original; /* the bytes before the call */
} storage;

/* An absent tensor gives an absent storage. */
storage storage_for_input(clattn_device *device, const tensor *values, format f, placement where);
storage storage_for_output(clattn_device *device, const tensor *shape, format f, placement where);
void storage_free(storage *s);

clattn_array storage_as_array(const storage *s);

/* Changes one entry of a table of int32, wherever it lies. */
void storage_set_entry(clattn_device *device, storage *s, int index, int32_t value);

/* Reads the memory back, and fails if any byte changed that is not one of an output's elements. */
void storage_collect(clattn_device *device, storage *s, const char *name);

/* The elements, as last collected. */
tensor storage_values(const storage *s);

/* A buffer of exactly this size and full of NaN; NULL for no bytes. */
cl_mem scratch_buffer(clattn_device *device, uint64_t size);
void scratch_release(cl_mem buffer);

/* The same, or a buffer over host memory that is guarded, and aligned to a float and no more. */
typedef struct scratch {
    cl_mem buffer;
    unsigned char *memory;
    size_t size;
} scratch;

scratch scratch_open(clattn_device *device, uint64_t size, bool on_host);

/* Checks the guards. The work must be finished. */
void scratch_close(scratch *s);

#endif
