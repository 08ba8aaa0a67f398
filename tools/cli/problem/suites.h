/* The problems that bench times by default, as lines of a workload's flags. */
#ifndef CLI_SUITES_H
#define CLI_SUITES_H

/* Both end with NULL. */
extern const char *const cpu_suite[], *const gpu_suite[];

#endif
