#include "harness/sabotage.h"

#include "harness/checks.h"

#include <stdio.h>
#include <string.h>

static struct {
    char marker[64]; /* an embedded source quotes its file's name in #line directives */
    const char *prelude;
    int builds;
} victim;

void sabotage(const char *kernel, const char *prelude) {
    snprintf(victim.marker, sizeof victim.marker, "\"%s.cl\"", kernel);
    victim.prelude = prelude;
    victim.builds = 0;
}

int sabotaged_builds(void) {
    return victim.builds;
}

__typeof__(clCreateProgramWithSource) __real_clCreateProgramWithSource, __wrap_clCreateProgramWithSource;

cl_program __wrap_clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                            const size_t *lengths, cl_int *status) {
    if (!victim.prelude || !strstr(strings[0], victim.marker))
        return __real_clCreateProgramWithSource(context, count, strings, lengths, status);
    assert_int_equal(count, 1);
    victim.builds++;
    return __real_clCreateProgramWithSource(context, 2, (const char *[]){victim.prelude, strings[0]}, NULL,
                                            status);
}
