/* An engine may have set a locale with a decimal comma. */
#include "embedding/support/files.h"
#include "embedding/support/process.h"
#include "harness/checks.h"
#include "harness/generate.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Few machines have such a locale installed, so the test defines its own. */
static void use_a_decimal_comma(const sandbox *box) {
    const path source = sandbox_path(box, "comma.txt"), characters = sandbox_path(box, "ascii.txt"),
               compiled = sandbox_path(box, "comma");
    write_text(source.text,
               "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\ngrouping 3\nEND LC_NUMERIC\n");
    write_text(characters.text, "<code_set_name> ASCII\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    finish_process(start_process((const char *[]){"localedef", "--quiet", "--force", "-i", source.text, "-f",
                                                  characters.text, compiled.text, NULL},
                                 STDIN_FILENO));
    assert_int_equal(setenv("LOCPATH", box->directory, 1), 0);
    assert_non_null(setlocale(LC_NUMERIC, "comma"));
    assert_string_equal(localeconv()->decimal_point, ",");
}

typedef struct outcome {
    bool cached;
    float out[2 * 16];
    clattn_error complaint; /* about a wrong result: it holds numbers */
    file_contents tuning;
} outcome;

static outcome use_the_library(const sandbox *box) {
    clattn_plan_options options = plain_options;
    options.kernel = "simple";
    layer l = layer_open(&box->options, options);
    outcome o = {.cached = l.info.cached};
    float x[2 * 3 * 16];
    for (int n = 0; n < COUNT(x); n++)
        x[n] = (float)(n % 7) / 4;
    const clattn_args args = {.size = sizeof args,
                              .batch = 1,
                              .q_len = 1,
                              .kv_len = 3,
                              .q.host = x,
                              .k.host = x,
                              .v.host = x,
                              .out.host = o.out,
                              .scale = 0.375F};
    assert_ok(clattn_forward_host(l.plan, &args, &last_error));
    assert_ok(clattn_check_result(l.plan, &args, NULL, &last_error));
    o.out[0] = 1234.5F;
    assert_int_equal(clattn_check_result(l.plan, &args, NULL, &o.complaint), CLATTN_WRONG_RESULT);
    assert_ok(tune_briefly(l.device, &options, NULL, &last_error));
    o.tuning = file_read(tuning_path(box).text);
    layer_close(&l);
    return o;
}

static void a_decimal_comma_changes_nothing(void **state) {
    const sandbox *box = *state;
    use_a_decimal_comma(box);
    outcome comma = use_the_library(box);
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_non_null(setlocale(LC_NUMERIC, "C"));
    outcome point = use_the_library(box);

    assert_true(!comma.cached && point.cached); /* so the build options were the same */
    assert_memory_equal(comma.out, point.out, sizeof point.out);
    assert_mentions(comma.complaint.message, "1234.5");
    assert_string_equal(comma.complaint.message, point.complaint.message);
    assert_string_equal(comma.tuning.bytes, point.tuning.bytes);
    assert_string_equal(box->warnings, "");
    free(comma.tuning.bytes);
    free(point.tuning.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {sandboxed_test(a_decimal_comma_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
