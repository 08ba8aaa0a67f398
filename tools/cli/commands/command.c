#include "commands/command.h"

const command *const commands[] = {&demo_command,  &run_command,      &mask_command, &devices_command,
                                   &bench_command, &selftest_command, &tune_command, &compile_command};
const size_t command_count = COUNT_OF(commands);

const flag common_flag_table[] = {
    {"--verbose", NULL, "say which device and kernel run, and what is compiled",
     SWITCH_AT(common_flags, verbose)},
    {"--help", NULL, "show this", SWITCH_AT(common_flags, help)},
    {0},
};
