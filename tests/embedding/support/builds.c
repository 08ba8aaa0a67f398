#include "embedding/support/builds.h"

#include "harness/checks.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_BUILDS = 32 };

typedef struct build {
    cl_context context;
    char *source, *options;
    cl_program program;
    cl_int code;
    cl_program replaces; /* the latest with the same source and options */
} build;

static build builds[MOST_BUILDS];
static int count;

static char *source_of(cl_program program) {
    size_t bytes = 0;
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &bytes));
    char *source = calloc(bytes + 1, 1);
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_SOURCE, bytes + 1, source, NULL));
    return source;
}

cl_int build_once(cl_program program, cl_device_id id, const char *options) {
    cl_context context = NULL;
    assert_cl(clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL));
    char *source = source_of(program);
    const build *same = NULL;
    for (build *b = builds; b < builds + count; b++) {
        if (b->replaces == program)
            b->replaces = NULL; /* an earlier program had this address */
        if (b->context == context && strcmp(b->source, source) == 0 && strcmp(b->options, options) == 0) {
            b->replaces = program;
            same = b;
        }
    }
    const cl_int code = same ? same->code : clBuildProgram(program, 1, &id, options, NULL, NULL);
    if (same || !*source || count == MOST_BUILDS) {
        free(source);
        return code;
    }
    assert_cl(clRetainProgram(program));
    builds[count++] = (build){context, source, strdup(options), program, code, NULL};
    return code;
}

cl_program built(cl_program program) {
    for (const build *b = builds; b < builds + count; b++)
        if (b->replaces == program)
            return b->program;
    return program;
}

void forget_builds(void) {
    for (; count > 0; count--) {
        assert_cl(clReleaseProgram(builds[count - 1].program));
        free(builds[count - 1].source);
        free(builds[count - 1].options);
    }
}
