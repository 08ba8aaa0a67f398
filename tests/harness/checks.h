/* cmocka, and assertions about the library's statuses and sentences. */
#ifndef HARNESS_CHECKS_H
#define HARNESS_CHECKS_H

#include <clattn/clattn.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))

/* Takes the lowest digit off a number of mixed radix, so that one count walks every combination. */
static inline int take_digit(int *number, int radix) {
    const int digit = *number % radix;
    *number /= radix;
    return digit;
}

/* The last argument of any call that is wrapped in assert_ok or assert_refused. */
extern clattn_error last_error;

#define assert_ok(call) check_status(call, CLATTN_OK, NULL, __FILE__, __LINE__)
#define assert_refused(call, status, words) check_status(call, status, words, __FILE__, __LINE__)
#define assert_cl(call) assert_int_equal(call, CL_SUCCESS)

/* The words must stand alone: "q" is not found in "q_len". */
#define assert_mentions(text, words) check_mention(text, words, __FILE__, __LINE__)
#define assert_mentions_number(text, number) check_number(text, number, __FILE__, __LINE__)

/* As cmocka's fail_msg, and the compiler knows that it does not return. */
#define fail_with(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

void check_status(clattn_status got, clattn_status wanted, const char *words, const char *file, int line);
void check_mention(const char *text, const char *words, const char *file, int line);
void check_number(const char *text, uint64_t number, const char *file, int line);
_Noreturn void fail_at(const char *file, int line, const char *pattern, ...)
    __attribute__((format(printf, 3, 4)));

#endif
