#include "commands/command.h"

const flag common_flag_table[] = {
    {"--verbose", NULL, "say which device and kernel run, and what is compiled",
     SWITCH_AT(common_flags, verbose)},
    {"--help", NULL, "show this", SWITCH_AT(common_flags, help)},
    {0},
};
