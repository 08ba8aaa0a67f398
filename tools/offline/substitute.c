/* Linked into the command line, it compiles the file that CLATTN_SUBSTITUTE names in place of any kernel. */
#include <stdio.h>
#include <stdlib.h>

#include <clattn/base.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker dictates the names */
__typeof__(clCreateProgramWithSource) __real_clCreateProgramWithSource, __wrap_clCreateProgramWithSource;

cl_program __wrap_clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                            const size_t *lengths, cl_int *status) {
    (void)count, (void)strings, (void)lengths;
    static char source[1 << 20];
    const char *path = getenv("CLATTN_SUBSTITUTE");
    FILE *file = path ? fopen(path, "r") : NULL;
    const size_t length = file ? fread(source, 1, sizeof source, file) : 0;
    if (!file || fclose(file) != 0 || length == 0 || length == sizeof source) {
        (void)fputs("clattn-substitute: CLATTN_SUBSTITUTE must name a source of less than 1 MiB\n", stderr);
        abort();
    }
    return __real_clCreateProgramWithSource(context, 1, (const char *[]){source}, &length, status);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
