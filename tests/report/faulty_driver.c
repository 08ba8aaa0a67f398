/* Linked with PoCL, whose entry point the loader then finds through it, this makes a driver that misbehaves
 * in the processes whose arguments include the word in CRASH_AT, HANG_AT or MISCOMPILE_AT. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_asked(const char *variable, char **arguments) {
    const char *word = getenv(variable);
    for (; word && *arguments; arguments++)
        if (strcmp(*arguments, word) == 0)
            return true;
    return false;
}

/* glibc gives a constructor the arguments of main. */
__attribute__((constructor)) static void misbehave(int count, char **arguments) {
    if (is_asked("CRASH_AT", arguments)) {
        fprintf(stderr, "crashing in %s/secret/driver.c for %s\n", getenv("HOME"), getenv("PRIVATE_NAMES"));
        raise(SIGSEGV);
    }
    if (is_asked("HANG_AT", arguments)) {
        signal(SIGTERM, SIG_IGN);
        if (fork() == 0)
            fprintf(stderr, "hanging with helper %d\n", (int)getpid());
        sleep(600);
    }
    if (is_asked("MISCOMPILE_AT", arguments))
        setenv("POCL_EXTRA_BUILD_FLAGS", "-Dreturn=planted_fault", 1);
}
