#include "problem/suites.h"

#include <stddef.h>

#define DECODE "--heads 32 --kv-heads 8 --queries 1 "

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): DECODE is meant to join what follows it */

const char *const cpu_suite[] = {
    "--tokens 2048 --dim 64 --causal",
    "--tokens 2048",
    "--tokens 2048 --causal",
    "--tokens 2048 --dtype f16 --causal",
    "--tokens 2048 --dtype bf16 --causal",
    "--tokens 4096 --prefix 1024",
    "--tokens 4096 --window 512",
    "--tokens 40960 --window 512",
    "--tokens 4096 --causal",
    "--tokens 4096 --documents 8",
    "--tokens 4096 --documents 8 --dense",
    "--packed --q-lens 2048,32x64 --causal",
    "--tokens 2048 --causal --backward",
    "--tokens 2048 --causal --backward --dropout 0.1",
    "--tokens 2048 --draft-steps 6 --backward",
    "--tokens 4096 --window 512 --backward",
    DECODE "--keys 16384",
    DECODE "--keys 16384 --dtype f16",
    DECODE "--keys 16384 --dtype f16 --kv-dtype q8_0",
    DECODE "--keys 16384 --dtype f16 --page-size 16",
    DECODE "--keys 16384 --dtype f16 --window 1024",
    DECODE "--keys 163840 --dtype f16 --window 1024",
    NULL,
};

/* Each decode problem streams at least 1 GB. For the windows that takes so many sequences that only pages,
 * which are freed behind the window, let them fit. */
const char *const gpu_suite[] = {
    "--heads 16 --batch 4 --tokens 4096 --dtype f16 --causal",
    "--heads 16 --batch 2 --tokens 8192 --dtype f16 --causal",
    "--heads 16 --tokens 16384 --dtype f16 --causal",
    "--heads 16 --tokens 16384 --dtype f16 --window 1024",
    "--heads 16 --tokens 8192 --dtype f16 --prefix 2048",
    "--heads 16 --tokens 8192 --dtype f16",
    "--heads 32 --tokens 8192 --dtype f16 --dim 64 --causal",
    "--heads 16 --tokens 8192 --dtype bf16 --causal",
    "--heads 16 --tokens 4096 --causal",
    "--heads 16 --batch 4 --tokens 4096 --dtype f16 --documents 8",
    "--heads 16 --batch 4 --tokens 4096 --dtype f16 --documents 8 --dense",
    "--heads 16 --packed --q-lens 8192,32x256 --dtype f16 --causal",
    "--heads 16 --batch 4 --tokens 4096 --dtype bf16 --causal --backward",
    "--heads 16 --batch 4 --tokens 4096 --dtype bf16 --causal --backward --dropout 0.1",
    "--heads 16 --batch 4 --tokens 4096 --dtype bf16 --draft-steps 6 --backward",
    "--heads 16 --tokens 16384 --dtype bf16 --window 1024 --backward",
    DECODE "--batch 8 --keys 16384",
    DECODE "--batch 32 --keys 16384 --dtype f16",
    DECODE "--batch 32 --keys 16384 --dtype f16 --kv-dtype q8_0",
    DECODE "--batch 32 --keys 16384 --dtype f16 --page-size 16",
    DECODE "--batch 256 --keys 16384 --dtype f16 --page-size 16 --window 1024",
    DECODE "--batch 256 --keys 163840 --dtype f16 --page-size 16 --window 1024",
    NULL,
};

/* NOLINTEND(bugprone-suspicious-missing-comma) */
