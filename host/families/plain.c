/* The small kernels of cl/plain, each with the list that its source names as OWN_TENSORS. */
#include "host/families/family.h"

extern const char plain_append_source[], plain_dbias_source[], plain_drafts_source[], plain_merge_source[],
    plain_pairs_source[], plain_weights_source[];

const plain_kernel append_kernel = {"append", plain_append_source, SIGNATURE(APPEND_TENSORS), 0};
const plain_kernel dbias_kernel = {"dbias", plain_dbias_source, SIGNATURE(DBIAS_TENSORS), 8};
const plain_kernel drafts_kernel = {"drafts", plain_drafts_source, SIGNATURE(GRADIENT_TENSORS), 0};
const plain_kernel merge_kernel = {"merge", plain_merge_source, SIGNATURE(MERGE_TENSORS), 0};
const plain_kernel pairs_kernel = {"pairs", plain_pairs_source, SIGNATURE(PAIRS_TENSORS), 0};
const plain_kernel weights_kernel = {"weights", plain_weights_source, SIGNATURE(WEIGHTS_TENSORS), 0};

#define PLUS_ONE(name) +1 /* NOLINT(bugprone-macro-parentheses): part of a sum */
#define ASSERT_FITS(own_tensors)                                                                             \
    _Static_assert(0 COMMON_TENSORS(PLUS_ONE) own_tensors(PLUS_ONE) <= MOST_KERNEL_TENSORS,                  \
                   "launch_args has too few strides for a kernel's tensors")
ASSERT_FITS(APPEND_TENSORS);
ASSERT_FITS(DBIAS_TENSORS);
ASSERT_FITS(MERGE_TENSORS);
ASSERT_FITS(PAIRS_TENSORS);
ASSERT_FITS(WEIGHTS_TENSORS);
