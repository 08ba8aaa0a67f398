#include "commands/command.h"
#include "device/engine.h"
#include "support/console.h"
#include "support/spelling.h"
#include "system/system.h"

#include <errno.h>
#include <string.h>

static void print_overview(FILE *file) {
    fputs("Fused, masked attention on OpenCL devices.\n\nUsage: clattn COMMAND [FLAGS]\n\nCommands:\n", file);
    for (size_t i = 0; i < command_count; i++)
        fprintf(file, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  clattn demo\n"
          "  clattn mask --tokens 12 --window 4\n"
          "  clattn run --q q.npy --k k.npy --v v.npy --causal --out out.npy\n"
          "\n'clattn COMMAND --help' lists a command's flags, and 'clattn --version' prints the version.\n",
          file);
}

static void print_help(const command *chosen) {
    printf("%s.\n%s\n\nUsage: clattn %s [FLAGS]\n", chosen->summary, chosen->details, chosen->name);
    flags_print_help(chosen->sections, stdout);
    size_t offset;
    if (flags_find(chosen->sections, "--kernel", strlen("--kernel"), &offset))
        engine_print_kernels(stdout);
    printf("\nExamples:\n%s", chosen->examples);
}

static bool is(const char *word, const char *name) {
    return strcmp(word, name) == 0;
}

static bool asks_for_help(const char *word) {
    return is(word, "--help") || is(word, "-h");
}

static bool find_command(const char *name, const command **found, clattn_error *error) {
    guess best = {.word = name, .length = strlen(name)};
    for (size_t i = 0; i < command_count; i++) {
        if (is(name, commands[i]->name)) {
            *found = commands[i];
            return true;
        }
        guess_consider(&best, commands[i]->name);
    }
    if (best.meant)
        return refuse(error, "unknown command '%s'; did you mean %s?", name, best.meant);
    return refuse(error, "unknown command '%s'; --help lists the commands", name);
}

static bool run(const command *chosen, size_t count, const char *const *words, clattn_error *error) {
    for (size_t i = 0; i < count; i++)
        if (asks_for_help(words[i])) {
            print_help(chosen);
            return true;
        }
    scope owner = {0};
    common_flags *options = scope_alloc(&owner, 1, chosen->options_size, error);
    bool done = options && flags_parse(chosen->sections, count, words, options, &owner, error);
    if (done && options->verbose)
        console_be_verbose();
    done = done && chosen->run(options, &owner, error);
    scope_end(&owner);
    if (!done && exit_status(error) == 2)
        flags_reword(chosen->sections, error);
    return done;
}

static bool dispatch(size_t count, const char *const *words, const command **chosen, clattn_error *error) {
    for (; count > 0 && is(words[0], "--verbose"); count--, words++)
        console_be_verbose();
    if (count == 0) {
        print_overview(stderr);
        return refuse(error, "a command is needed");
    }
    if (is(words[0], "--version")) {
        printf("clattn %s\n", clattn_version());
        return true;
    }
    if (is(words[0], "help") || asks_for_help(words[0])) {
        if (count == 1)
            print_overview(stdout);
        else if (find_command(words[1], chosen, error))
            print_help(*chosen);
        return count == 1 || *chosen;
    }
    return find_command(words[0], chosen, error) && run(*chosen, count - 1, words + 1, error);
}

static bool flush_results(clattn_error *error) {
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail(error, CLATTN_IO_FAILED, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv) {
    const char *const *words = system_start(&argc, (const char *const *)argv);
    if (!words) {
        fputs("clattn: out of memory\n", stderr);
        return 1;
    }
    const command *chosen = NULL;
    clattn_error error = {0};
    if (dispatch(argc > 0 ? (size_t)argc - 1 : 0, words + 1, &chosen, &error) && flush_results(&error))
        return 0;
    progress_hide();
    fflush(stdout);
    fprintf(stderr, "clattn%s%s: %s\n", chosen ? " " : "", chosen ? chosen->name : "", error.message);
    return exit_status(&error);
}
