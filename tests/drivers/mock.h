/* A mock driver with the habits of the vendors' own. It stands between the library and the CPU's driver,
 * which does the computing. The linker sends the calls here: see CMakeLists.txt. */
#ifndef DRIVERS_MOCK_H
#define DRIVERS_MOCK_H

#include <clattn/clattn.h>

/* Zero is the driver beneath. A device reads its part when it is opened. */
typedef struct habits {
    cl_device_type type;
    const char *vendor, *name, *driver, *extensions;
    cl_uint compute_units;
    bool has_own_memory;
    cl_device_info refused_query;

    size_t kernel_limit; /* work-items; a larger launch is refused */
    bool refuses_read_only_memory;

    /* This command from now, counted from 1, does nothing and ends in an error. As on ROCm, only its own
     * event shows that. */
    int failing_command;
    /* The launch, counted from 1, at which `stop` gets set. */
    int stopping_launch;
    int32_t stop;
    bool skips_kernels;
} habits;

/* What the library has done. */
typedef struct observations {
    int builds, commands, launches, launches_of_last_kernel;
    int buffers_in_place, unaligned_in_place;
    size_t groups, most_groups;                    /* of all launches, and of one */
    int unflushed, most_unflushed, most_in_flight; /* launches */
} observations;

extern habits mock;
extern observations seen;

/* A tear-down for cmocka, which forgets both. */
int reset_mock(void **state);

#endif
