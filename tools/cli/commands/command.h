/* A subcommand is one file that defines one of these, and an entry in command.c. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "support/flags.h"

/* The first member of every command's options. */
typedef struct common_flags {
    bool verbose, help;
} common_flags;

extern const flag common_flag_table[];

#define COMMON_SECTION                                                                                       \
    { common_flag_table, 0, "General" }

typedef struct command {
    const char *name;
    const char *summary; /* one line */
    const char *details;
    const char *examples;
    const flag_section *sections;
    size_t options_size;
    bool (*run)(const void *options, scope *owner, clattn_error *error);
} command;

extern const command bench_command, demo_command, devices_command, mask_command, run_command,
    selftest_command, tune_command, compile_command;

/* In the order of the help. */
extern const command *const commands[];
extern const size_t command_count;

#endif
