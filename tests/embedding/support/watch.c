#include "embedding/support/watch.h"

#include "harness/checks.h"

#include <errno.h>
#include <string.h>

enum { MOST_FUNCTIONS = 128, MOST_THINGS = 1024 };

device_look disguise;

static fault armed;
static const char *first_failed;

typedef struct record {
    const char *function;
    long calls;
    bool has_failed;
} record;

static record *record_of(const char *function) {
    static record records[MOST_FUNCTIONS];
    for (record *r = records; r < records + MOST_FUNCTIONS; r++) {
        r->function = r->function ? r->function : function;
        if (strcmp(r->function, function) == 0)
            return r;
    }
    fail_with("there are more than %d functions", MOST_FUNCTIONS);
}

void arm_fault(fault f) {
    armed = f;
    first_failed = NULL;
}

const char *disarm_fault(void) {
    armed = (fault){0};
    return first_failed;
}

bool has_ever_failed(const char *function) {
    return record_of(function)->has_failed;
}

long calls_of(const char *function) {
    return record_of(function)->calls;
}

cl_int interfere(const char *function) {
    record *r = record_of(function);
    r->calls++;
    const bool is_due = armed.at > 0 && --armed.at == 0;
    if (!is_due && !(armed.lasts && first_failed))
        return CL_SUCCESS;
    first_failed = first_failed ? first_failed : function;
    r->has_failed = true;
    errno = strstr(function, "alloc") || strstr(function, "dup") ? ENOMEM : ENOSPC;
    return armed.lasts ? CL_OUT_OF_RESOURCES : CL_OUT_OF_HOST_MEMORY;
}

/* An object is listed once for each reference. */
static struct {
    uintptr_t thing;
    const char *source;
} held[MOST_THINGS];
static int held_count;

void hold(uintptr_t thing, const char *function) {
    assert_true(held_count < MOST_THINGS);
    held[held_count].thing = thing;
    held[held_count++].source = function;
}

void let_go(uintptr_t thing, const char *function) {
    for (int n = held_count - 1; n >= 0; n--) {
        if (held[n].thing == thing) {
            held[n] = held[--held_count];
            return;
        }
    }
    fail_with("the library calls %s on something that it does not hold", function);
}

int things_held(void) {
    return held_count;
}

void print_things_held(void) {
    for (int n = 0; n < held_count; n++)
        print_error("held: one from %s\n", held[n].source);
}

void release_event(cl_event event) {
    let_go((uintptr_t)event, "release_event");
    assert_cl(clReleaseEvent(event));
}
