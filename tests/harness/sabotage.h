/* Breaks a kernel on its way to the driver's compiler. A test that uses this links the static library with
 * --wrap=clCreateProgramWithSource. */
#ifndef HARNESS_SABOTAGE_H
#define HARNESS_SABOTAGE_H

#define SYNTAX_ERROR "this is not OpenCL C\n"

/* Every work-group takes the same tile, so the kernel builds, stays in bounds, and is wrong. */
#define WRONG_RESULT "#undef get_group_id\n#define get_group_id(axis) 0\n"

/* From now on, puts `prelude` in front of the source of the named kernel. NULL ends the sabotage. */
void sabotage(const char *kernel, const char *prelude);

/* The same with the first `before` in its source replaced by `after`. */
void sabotage_by_edit(const char *kernel, const char *before, const char *after);

/* How many sources have been altered since the last call of sabotage. */
int sabotaged_builds(void);

#endif
