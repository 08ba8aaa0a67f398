/* Runs of numbers in any format. ggml's formats hold whole blocks only. */
#ifndef ORACLE_ROWS_H
#define ORACLE_ROWS_H

#include "oracle/formats.h"
#include "oracle/tensor.h"

#include <stdbool.h>

enum { BLOCK_LENGTH = 32 };

bool is_quantised(format f);

size_t row_size(format f, int count);
size_t row_alignment(format f);

/* A block that holds a NaN becomes all NaN. */
void row_store(format f, const double *values, int count, unsigned char *bytes);
void row_load(format f, const unsigned char *bytes, int count, double *values);

/* Replaces each value by what is left of it once stored. A second time changes nothing. */
void round_rows(format f, tensor *t);

#endif
