/* From a recipe to an OpenCL program, through the cache. */
#ifndef CLATTN_RUNTIME_PROGRAM_H
#define CLATTN_RUNTIME_PROGRAM_H

#include "host/families/family.h"

/* `cached` says that the program passed its check earlier. One that failed it is CLATTN_WRONG_RESULT. */
clattn_status obtain_program(const clattn_device *device, const recipe *r, cl_program *program, bool *cached,
                             clattn_error *error);

/* Record a new program's verdict. */
void remember_correct(const clattn_device *device, const recipe *r, cl_program program);
void remember_wrong(const clattn_device *device, const recipe *r, const char *why);

#endif
