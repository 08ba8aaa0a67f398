#include "embedding/support/process.h"

#include "harness/checks.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

pid_t start_process(const char *const *words, int input) {
    pid_t child = 0;
    posix_spawn_file_actions_t actions;
    assert_int_equal(posix_spawn_file_actions_init(&actions), 0);
    assert_int_equal(posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO), 0);
    if (posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ) != 0)
        fail_with("cannot start %s", words[0]);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

int finish_process(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
