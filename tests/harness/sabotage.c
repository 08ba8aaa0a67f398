#include "harness/sabotage.h"

#include "harness/checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    char marker[64]; /* an embedded source quotes its file's path in #line directives */
    const char *prelude, *before, *after;
    int builds;
} victim;

static const char *file_of(const char *kernel) {
    static const char *const named_otherwise[][2] = {
        {"blocked", "cpu/forward"}, {"backward_cpu", "cpu/backward"}, {"backward_gpu", "gpu/backward"}};
    for (int n = 0; n < COUNT(named_otherwise); n++)
        if (strcmp(kernel, named_otherwise[n][0]) == 0)
            return named_otherwise[n][1];
    return kernel;
}

void sabotage(const char *kernel, const char *prelude) {
    snprintf(victim.marker, sizeof victim.marker, "/%s.cl\"", file_of(kernel));
    victim.prelude = prelude;
    victim.before = victim.after = "";
    victim.builds = 0;
}

void sabotage_by_edit(const char *kernel, const char *before, const char *after) {
    sabotage(kernel, "\n");
    victim.before = before;
    victim.after = after;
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
    const char *at = strstr(strings[0], victim.before);
    assert_non_null(at);
    char *start = strndup(strings[0], (size_t)(at - strings[0]));
    const char *parts[] = {victim.prelude, start, victim.after, at + strlen(victim.before)};
    cl_program program = __real_clCreateProgramWithSource(context, COUNT(parts), parts, NULL, status);
    free(start);
    return program;
}
