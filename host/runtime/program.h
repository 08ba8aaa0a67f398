/* From a recipe to an OpenCL program and its kernels, through the cache. */
#ifndef CLATTN_RUNTIME_PROGRAM_H
#define CLATTN_RUNTIME_PROGRAM_H

#include "host/families/family.h"

typedef struct program {
    cl_program handle;
    bool cached;     /* it was not compiled now */
    bool checked;    /* it passed its check earlier */
    int group_limit; /* the work-items that its kernels can have, which may be fewer than the device can */
} program;

/* One that failed its check earlier is CLATTN_WRONG_RESULT. */
clattn_status obtain_program(const clattn_device *device, const recipe *r, program *p, clattn_error *error);

/* Lowers the program's group_limit to the kernel's. */
clattn_status create_kernel(const clattn_device *device, program *p, const char *name, cl_kernel *kernel,
                            clattn_error *error);

/* Refuses a program whose kernels cannot have the recipe's work-items. */
clattn_status check_group_limit(const clattn_device *device, const recipe *r, const program *p,
                                clattn_error *error);

/* Keeps the binary of a program that gets no check. */
void remember_unchecked(const clattn_device *device, const recipe *r, const program *p);

/* Takes the outcome of a check, and returns it. A check that could not run to its end leaves no verdict. */
clattn_status remember_check(const clattn_device *device, const recipe *r, const program *p,
                             clattn_status outcome, const clattn_error *why, clattn_error *error);

#endif
