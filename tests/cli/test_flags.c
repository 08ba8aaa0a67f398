/* Parsing flags, spelling them again, and naming them in refusals. No device is used. */
#include "cli/fixture.h"

#include "problem/mask_flags.h"
#include "problem/workload.h"
#include "support/flags.h"

typedef struct options {
    bool causal;
    const char *out;
    optional_int offset, align;
    optional_real scale;
    optional_bits seed;
    int_list lens;
} options;

static const flag table[] = {
    {"--causal", NULL, "", SWITCH_AT(options, causal)},
    {"--out", "FILE", "", TEXT_AT(options, out), .required = true},
    {"--offset", "N", "", INT_AT(options, offset, INT32_MIN, INT32_MAX)},
    {"--align", "end|start", "", CHOICE_AT(options, align, 5)},
    {"--scale", "X", "", REAL_AT(options, scale)},
    {"--seed", "N", "", BITS_AT(options, seed)},
    {"--lens", "LIST", "", LIST_AT(options, lens, 0, 100)},
    {0},
};

static const flag_section sections[] = {{table, 0, "Flags"}, {0}};

static options parse(const char *line) {
    options parsed = {0};
    clattn_error error;
    assert_true(flags_parse_line(sections, line, &parsed, &test_scope, &error));
    return parsed;
}

static void every_kind_is_read_in_both_spellings(void **state) {
    const char *const lines[] = {
        "--causal --out a=b --offset -2147483648 --align start --scale -2.5e-1 --lens 0,100",
        "--causal --out=a=b --offset=-2147483648 --align=start --scale=-2.5e-1 --lens=0,100",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const options parsed = parse(lines[i]);
        assert_true(parsed.causal);
        assert_string_equal(parsed.out, "a=b");
        assert_true(parsed.offset.value == INT32_MIN);
        assert_int_equal(parsed.align.value, 6);
        assert_true(parsed.scale.value == -0.25F);
        assert_int_equal(parsed.lens.count, 2);
        assert_memory_equal(parsed.lens.values, ((int32_t[]){0, 100}), 2 * sizeof(int32_t));
    }
}

static void types_go_by_their_usual_names(void **state) {
    static const struct {
        const char *word;
        clattn_type type;
    } names[] = {{"f32", CLATTN_F32},
                 {"float32", CLATTN_F32},
                 {"fp32", CLATTN_F32},
                 {"torch.float", CLATTN_F32},
                 {"float16", CLATTN_F16},
                 {"FP16", CLATTN_F16},
                 {"half", CLATTN_F16},
                 {"torch.float16", CLATTN_F16},
                 {"np.half", CLATTN_F16},
                 {"BF16", CLATTN_BF16},
                 {"bfloat16", CLATTN_BF16},
                 {"jax.numpy.bfloat16", CLATTN_BF16},
                 {"float64", 0},
                 {"torch.int16", 0},
                 {"float160", 0},
                 {"torch.", 0}};
    const flag_section layer[] = {{layer_flag_table, 0, "Layer"}, {0}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *const words[] = {"--dtype", names[i].word, "--kv-dtype", names[i].word};
        layer_flags parsed = {0};
        clattn_error error;
        assert_int_equal(flags_parse(layer, COUNT_OF(words), words, &parsed, &test_scope, &error),
                         names[i].type != 0);
        assert_true(!names[i].type || (parsed.dtype.value == (int32_t)names[i].type &&
                                       parsed.kv_dtype.value == (int32_t)names[i].type));
    }
}

static void zero_differs_from_absent_and_the_last_value_counts(void **state) {
    assert_int_equal(int_or(parse("--out x").offset, 7), 7);
    assert_int_equal(int_or(parse("--out x --offset 3 --offset 0").offset, 7), 0);
}

static void set_flags_are_spelt_again(void **state) {
    const options parsed =
        parse("--lens=1,2 --seed=18446744073709551615 --scale=.1 --align=end --offset=+4 --out=x --causal");
    clattn_error error;
    assert_string_equal(
        flags_spell(sections, &parsed, &test_scope, &error),
        "--causal --out 'x' --offset 4 --align end --scale 0.1 --seed 18446744073709551615 --lens 1,2");
    assert_string_equal(flags_spell(sections, &(options){0}, &test_scope, &error), "");
}

static void lists_repeat_and_quotes_hold_spaces(void **state) {
    const options parsed = parse("--out 'a  b' --lens 5,7x2,7,1");
    assert_int_equal(parsed.lens.count, 5);
    assert_memory_equal(parsed.lens.values, ((int32_t[]){5, 7, 7, 7, 1}), 5 * sizeof(int32_t));
    clattn_error error;
    assert_string_equal(flags_spell(sections, &parsed, &test_scope, &error), "--out 'a  b' --lens 5,7x3,1");
}

static void bad_flags_are_refused_by_name(void **state) {
    static const char *const refusals[][2] = {
        {"", "--out FILE is required"},
        {"--out", "--out: needs a value"},
        {"--out=", "--out: needs a value"},
        {"--out --causal", "--out: needs a value"},
        {"--causal=1", "--causal: takes no value"},
        {"--casual", "'--casual'; did you mean --causal?"},
        {"-scale 1", "did you mean --scale?"},
        {"--temperature=1", "'--temperature'; --help lists"},
        {"q.npy", "unexpected word 'q.npy'"},
        {"--offset 4k", "--offset: '4k' is not a whole number"},
        {"--offset -", "not a whole number"},
        {"--offset 2147483648", "at most 2147483647"},
        {"--offset -99999999999999999999999", "at least -2147483648"},
        {"--align sta", "'sta' is not one of end|start"},
        {"--scale nan", "--scale: 'nan' is not a finite number"},
        {"--scale 0,5", "not a finite number"},
        {"--scale 1e39", "range of float32"},
        {"--seed -1", "--seed: '-1' is not a whole number from 0 to"},
        {"--seed 18446744073709551616", "from 0 to 18446744073709551615"},
        {"--lens 1,,2", "--lens: '' is not a whole number"},
        {"--lens 1,", "not a whole number"},
        {"--lens 1,101", "at most 100, not 101"},
        {"--lens 1x0", "the count in '1x0': must be at least 1"},
        {"--lens 1x", "the count in '1x': '' is not a whole number"},
        {"--lens 1x16777216,1", "more than 16777216 numbers"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        clattn_error error;
        assert_false(flags_parse_line(sections, refusals[i][0], &(options){0}, &test_scope, &error));
        assert_int_equal(exit_status(&error), 2);
        assert_contains(error.message, refusals[i][1]);
    }
}

static void the_librarys_arguments_become_flags(void **state) {
    static const flag_section masks[] = {{mask_flag_table, 0, NULL}, {0}};
    static const char *const messages[][2] = {
        {"kv_lens[0] is past kv_len less left_pad, or a window",
         "--kv-lens[0] is past kv_len less --left-pad, or a window"},
        {"chunk fails: q_lens", "--chunk fails: q_lens"},
        {"prefix_count is 2", "--prefix: prefix_count is 2"},
        {"--q q_lens is empty", "--q q_lens is empty"},
    };
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        clattn_error error;
        error_set(&error, CLATTN_INVALID_ARGUMENT, "%s", messages[i][0]);
        flags_reword(masks, &error);
        assert_string_equal(error.message, messages[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_kind_is_read_in_both_spellings),
        scratch_test(types_go_by_their_usual_names),
        scratch_test(zero_differs_from_absent_and_the_last_value_counts),
        scratch_test(set_flags_are_spelt_again),
        scratch_test(lists_repeat_and_quotes_hold_spaces),
        scratch_test(bad_flags_are_refused_by_name),
        scratch_test(the_librarys_arguments_become_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
