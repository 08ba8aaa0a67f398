/* The command line's tests work in a scratch folder, and run the executable as a user's shell would. */
#ifndef TESTS_CLI_FIXTURE_H
#define TESTS_CLI_FIXTURE_H

#include "npy/npy.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail /* cmocka has a macro of that name */
#include <cmocka.h>

/* Owns what a test reads or parses, until its folder is left. */
extern scope test_scope;

int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* Runs a shell command in which `clattn` is the executable under test, and asserts its exit status. Returns
 * its standard output. */
const char *shell(int status, const char *command);

/* The standard error of the last such command. */
const char *last_errors(void);

void assert_contains(const char *text, const char *part);

void save_text(const char *path, const char *text);
const char *load_text(const char *path);

void save_array(const char *path, npy_type type, npy_shape shape, const void *data);
npy_array load_array(const char *path);

#endif
