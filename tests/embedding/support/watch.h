/* What the library asks of OpenCL and of libc, as wrappers.c reports it: any call can be made to fail, and
 * all that the library holds is counted. For one thread at a time. */
#ifndef EMBEDDING_WATCH_H
#define EMBEDDING_WATCH_H

#include <clattn/clattn.h>

typedef struct fault {
    int at;     /* the call that fails, from 1 */
    bool lasts; /* every later call fails too */
} fault;

void arm_fault(fault f);

/* Returns the first function that failed, or NULL if the fault was not reached. */
const char *disarm_fault(void);

bool has_ever_failed(const char *function);
long calls_of(const char *function);

/* Allocations, open files and references to OpenCL objects. */
int things_held(void);
void print_things_held(void);

/* For an event that the library handed over. */
void release_event(cl_event event);

/* How the devices that are opened from now on look: host arrays take another way to each. */
typedef enum device_look { AS_IT_IS, WITH_ITS_OWN_MEMORY, OF_ANOTHER_DRIVER } device_look;
extern device_look disguise;

/* For wrappers.c. */

/* Counts a call. Returns 0 if it may go ahead, and else an OpenCL error, with errno set too. */
cl_int interfere(const char *function);

void hold(uintptr_t thing, const char *function);
void let_go(uintptr_t thing, const char *function);

#endif
