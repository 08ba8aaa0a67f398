/* Help, and the commands that need no files. They all use f32 with head size 64, to compile little. */
#include "cli/fixture.h"

#include "commands/command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double number_at(const char *json, const char *key) {
    assert_contains(json, key);
    return strtod(strchr(strstr(json, key), ':') + 1, NULL);
}

static void help_and_version_are_printed(void **state) {
    assert_contains(shell(0, "clattn --version"), clattn_version());
    assert_contains(shell(0, "clattn --help"), "selftest");
    assert_contains(shell(0, "clattn run --help"), "--window-left N");
    assert_contains(shell(0, "clattn tune --help"), " simple ");
    assert_contains(shell(0, "clattn help mask"), "Examples:\n  clattn mask");
    shell(2, "clattn");
    shell(2, "clattn benhc");
    assert_contains(last_errors(), "did you mean bench?");
}

static void every_example_in_the_help_parses(void **state) {
    for (size_t i = 0; i < command_count; i++)
        for (const char *line = commands[i]->examples; *line; line = strchr(line, '\n') + 1) {
            const char *flags = strstr(line, commands[i]->name) + strlen(commands[i]->name);
            char words[256];
            snprintf(words, sizeof words, "%.*s", (int)strcspn(flags, "\n"), flags);
            clattn_error error;
            void *options = scope_alloc(&test_scope, 1, commands[i]->options_size, &error);
            if (!flags_parse_line(commands[i]->sections, words, options, &test_scope, &error))
                fail_msg("%s%s: %s", commands[i]->name, words, error.message);
        }
}

static void devices_marks_the_choice_or_says_what_is_wrong(void **state) {
    assert_contains(shell(0, "clattn devices"), "(chosen)");
    assert_contains(shell(0, "clattn devices --device 0 --json"), "[{\"index\": 0, \"chosen\": true");
    assert_contains(shell(2, "clattn devices --device 999"), "0: ");
    shell(1, "mkdir none && export OCL_ICD_VENDORS=\"$PWD/none/\" OCL_ICD_FILENAMES= && clattn devices");
    assert_contains(last_errors(), "nstall");
}

static void a_compiled_folder_can_be_shipped(void **state) {
#define COMPILE "clattn compile --dim 64 --cache-dir "
    assert_contains(shell(0, COMPILE "built --dry-run"), ": not compiled");
    assert_contains(shell(0, COMPILE "built"), ": compiled");
    assert_contains(shell(0, "mv built shipped && " COMPILE "shipped --verbose"), ": compiled");
    assert_null(strstr(last_errors(), "compiling kernel"));
    assert_contains(shell(0, COMPILE "shipped --with decode,pages --dry-run"), "decode:cpu");
    shell(2, COMPILE "shipped --with paged");
    assert_contains(last_errors(), "'paged' is not one of");
}

static void the_demo_draws_checks_and_times(void **state) {
    const char *text = shell(0, "clattn --verbose demo");
    assert_contains(text, "Keys per query: 1 to 256.\nThe result matches");
    assert_contains(text, "Keys per query: 384 to 1024.\nThe result matches");
    assert_contains(last_errors(), "clattn: device: ");
}

static void bench_counts_visible_pairs_and_bytes(void **state) {
    const char *json =
        shell(0, "clattn bench --json --repeat 3 --dim 64 --heads 4 --tokens 1000 --window 100");
    assert_contains(json, "\"problem\": \"--heads 4 --dim 64 --tokens 1000 --window 100\"");
    assert_true(number_at(json, "\"calls\"") == 3);
    assert_true(number_at(json, "\"device_bytes\"") >= 4.0 * 4 * 1000 * 64 * sizeof(float));
    const double flops = number_at(json, "\"gflops\"") * number_at(json, "\"min_ms\"") * 1e6;
    const double pairs = 1000 * 100 - 99 * 100 / 2.0;
    assert_true(fabs(flops / (pairs * 4 * 2 * (64 + 64)) - 1) < 0.02);
}

static void bench_counts_the_bytes_that_decoding_reads(void **state) {
    const char *json = shell(0, "clattn bench --json --repeat 1 --dim 64 --heads 4 --kv-heads 2 --queries 2 "
                                "--keys 9000 --window 4000");
    assert_contains(json, "\"kernel\": \"decode:");
    assert_contains(json, "\"decode_tiles\": \"rows=");
    const double rate = number_at(json, "\"gb_per_s\"");
    assert_true(fabs(rate * number_at(json, "\"min_ms\"") * 1e6 / (4001.0 * 2 * (64 + 64) * sizeof(float)) -
                     1) < 0.05);
    assert_true(fabs(number_at(json, "\"read_share\"") - rate / number_at(json, "\"read_gb_per_s\"")) < 0.01);
}

static void bench_counts_both_passes_and_the_draft_keys(void **state) {
    const char *json =
        shell(0, "clattn bench --json --repeat 1 --kernel simple --dim 64 --heads 4 --tokens 100 "
                 "--draft-steps 9 --backward --dropout 0.25");
    assert_contains(json, "--draft-steps 9 --backward --dropout 0.25\", \"kernel\": \"simple+backward:");
    assert_contains(json, "\"backward_tiles\": \"rows=");
    const double flops = number_at(json, "\"gflops\"") * number_at(json, "\"min_ms\"") * 1e6;
    assert_true(fabs(flops / ((5050 + 900) * 4 * 2 * 7 * 64) - 1) < 0.02);
    shell(2, "clattn bench --causal --backward-tiles rows=16");
    assert_contains(last_errors(), "--backward-tiles needs --backward");
}

static void bench_refuses_a_ring_that_has_lost_a_key(void **state) {
    shell(2, "clattn bench --kernel simple --dim 64 --queries 20 --kv-lens 500 --window 64 --ring-slots 82");
    assert_contains(last_errors(), "--ring-slots is 82");
}

#define TUNE_BRIEFLY                                                                                         \
    "export XDG_CACHE_HOME=\"$PWD\" && "                                                                     \
    "clattn tune --dtype f32 --dim 64 --heads 4 --batch 1 --tokens 128 --candidates 1"

static void tune_saves_the_winners(void **state) {
    const char *text = shell(0, TUNE_BRIEFLY);
    assert_contains(text, "built in\nSaved decode:");
    assert_true(strstr(text, "built in\nSaved ") < strstr(text, "decode:"));
    assert_null(strstr(text, "backward:"));
    assert_contains(load_text("clattn/tuning.txt"), "f32");
}

static void tune_searches_the_backward_kernel_on_request(void **state) {
    const char *text = shell(0, TUNE_BRIEFLY " --backward --kernel simple");
    assert_contains(text, "built in\nSaved backward:");
    assert_null(strstr(text, "decode:"));
    assert_contains(load_text("clattn/tuning.txt"), "backward:");
}

static void tune_saves_lines_for_dropout_on_request(void **state) {
    shell(0, TUNE_BRIEFLY " --dropout --kernel simple");
    assert_contains(load_text("clattn/tuning.txt"), "| f32 f32 f32 64 64 dropout |");
}

static void flags_that_would_do_nothing_are_refused(void **state) {
    shell(2, "clattn bench --peak --window 3");
    assert_contains(last_errors(), "--peak times no problem, and cannot be combined with --window 3");
    shell(2, "clattn selftest --quick --only f32-1/");
    assert_contains(last_errors(), "no quick test's name");
}

static void json_keeps_its_names(void **state) {
#define NAMES " | grep -o '\"[a-z_]*\":' | tr -d '\"\\n'"
#define DEVICE                                                                                               \
    "name:kind:vendor:platform:driver:architecture:matrix_unit:compute_units:vector_width:subgroup_size:"    \
    "max_group_size:shares_host_memory:local_bytes:global_bytes:max_buffer_bytes:"
    assert_string_equal(shell(0, "clattn devices --json | sed -n 1p" NAMES), "index:chosen:" DEVICE);
    assert_string_equal(shell(0, "clattn bench --json --repeat 1 --dim 64 --heads 4 --tokens 100" NAMES),
                        "device:" DEVICE "peak_gflops:results:problem:kernel:tiles:calls:min_ms:median_ms:"
                        "gflops:peak_share:device_bytes:");
}

static void json_holds_a_long_problem_whole(void **state) {
    assert_contains(shell(0, "clattn bench --json --repeat 1 --dim 64 --heads 4 --tokens 100 "
                             "--q-lens $(yes 100,0 | head -n 200 | paste -sd,),99"),
                    ",100,0,99\", \"kernel\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(help_and_version_are_printed),
        scratch_test(every_example_in_the_help_parses),
        scratch_test(devices_marks_the_choice_or_says_what_is_wrong),
        scratch_test(a_compiled_folder_can_be_shipped),
        scratch_test(the_demo_draws_checks_and_times),
        scratch_test(bench_counts_visible_pairs_and_bytes),
        scratch_test(bench_counts_the_bytes_that_decoding_reads),
        scratch_test(bench_counts_both_passes_and_the_draft_keys),
        scratch_test(bench_refuses_a_ring_that_has_lost_a_key),
        scratch_test(tune_saves_the_winners),
        scratch_test(tune_searches_the_backward_kernel_on_request),
        scratch_test(tune_saves_lines_for_dropout_on_request),
        scratch_test(flags_that_would_do_nothing_are_refused),
        scratch_test(json_keeps_its_names),
        scratch_test(json_holds_a_long_problem_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
