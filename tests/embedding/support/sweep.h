/* Makes each call of OpenCL and libc that a function of the library makes fail in turn: first that call
 * alone, then it and all that follow.
 *
 *     for (sweep s = {.forgiven = POOLING}; next_fault(&s);) {
 *         assert_survives(&s, clattn_buffer_acquire(device, 100, &buffer, &last_error));
 *         ... check the result, and release it ...
 *     }
 */
#ifndef EMBEDDING_SWEEP_H
#define EMBEDDING_SWEEP_H

#include "embedding/support/watch.h"
#include "harness/checks.h"

/* The pool tries twice, and may drop a buffer. Memory that cannot be used in place is copied.
 * Trouble with the cache's files or a binary costs a build. */
#define POOLING "clCreateBuffer clGetMemObjectInfo"
#define BUILDING                                                                                             \
    POOLING " malloc calloc strdup open fstat read close faccessat mkdir write fsync rename flock "          \
            "clCreateProgramWithBinary clBuildProgram clGetProgramInfo"

typedef struct sweep {
    const char *forgiven;  /* the functions, besides clRelease..., whose failure may have a fallback */
    clattn_device *device; /* whose pool is emptied before leaks are looked for; optional */
    int limit;             /* of the calls that are tried; optional */

    fault fault;
    const char *failed; /* in this round; NULL in the last of each kind, which has no fault */
    int held;
} sweep;

/* Checks that the round before leaked nothing. */
bool next_fault(sweep *s);

/* Disarms the fault and checks the status and last_error. Returns whether the call failed. */
bool judge(sweep *s, clattn_status status);

#define fails_under_fault(s, call) (arm_fault((s)->fault), judge(s, call))

/* If the call fails, it must then work when it is repeated. */
#define assert_survives(s, call)                                                                             \
    do {                                                                                                     \
        if (fails_under_fault(s, call))                                                                      \
            assert_ok(call);                                                                                 \
    } while (0)

/* Of the whole program. */
extern int faults_injected, faults_reported;

#endif
