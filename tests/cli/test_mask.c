/* The pictures and counts of `clattn mask`. */
#include "cli/fixture.h"

#include <math.h>

static void a_small_mask_is_drawn_pair_by_pair(void **state) {
    assert_string_equal(shell(0, "clattn mask --tokens 5 --window 2 --keep-first 1"),
                        "  0  # . . . .  1\n"
                        "  1  # # . . .  2\n"
                        "  2  # # # . .  3\n"
                        "  3  # . # # .  3\n"
                        "  4  # . . # #  3\n"
                        "12 of 5 x 5 pairs are visible (48%). Keys per query: 1 to 3.\n");
}

static void flags_reach_the_mask(void **state) {
    static const char *const first_rows[][2] = {
        {"", "0  # # # # # #  6"},
        {"--causal", "0  # # # # . .  4"},
        {"--prefix 0", "0  # # # # . .  4"},
        {"--prefix 5", "0  # # # # # .  5"},
        {"--causal --align start --q-offset 1", "0  # # . . . .  2"},
        {"--window-left 1", "0  . . # # # #  4"},
        {"--window-right 1", "0  # # # # # .  5"},
        {"--chunk 2", "0  . . # # . .  2"},
        {"--q-lens 0", "0  . . . . . .  0"},
        {"--kv-lens 2 --left-pad 0,3 --sequence 1", "0  . . . # # .  2"},
    };
    for (size_t i = 0; i < COUNT_OF(first_rows); i++) {
        char command[128];
        snprintf(command, sizeof command, "clattn mask --queries 3 --keys 6 %s", first_rows[i][0]);
        assert_contains(shell(0, command), first_rows[i][1]);
    }
}

static void draft_steps_add_their_blocks(void **state) {
    assert_contains(shell(0, "clattn mask --tokens 3 --draft-steps 2 --q-lens 2 --kv-lens 2"),
                    "  0  # . . # . . # . .  3\n"
                    "  1  # # . . # . . # .  4\n"
                    "  2  . . . . . . . . .  0\n");

    save_array("mask.npy", NPY_BOOL, (npy_shape){1, {4}}, (char[]){1, 1, 0, 1});
    assert_contains(shell(0, "clattn mask --draft-steps 1 --mask mask.npy"),
                    "  0  # . . .  1\n  1  # # . #  3\n");
}

static void a_large_mask_is_shaded_and_counted_exactly(void **state) {
    const char *text = shell(0, "clattn mask --tokens 100000 --causal --size 3");
    assert_contains(text, "    0  + . .\n  33334  # + .\n  66668  # # +\n");
    assert_contains(text, "5,000,050,000 of");
    assert_contains(shell(0, "clattn mask --tokens 1000 --window 1 --size 2"), "0  - .\n");
}

static void dense_files_broadcast_and_give_the_extents(void **state) {
    save_array("mask.npy", NPY_BOOL, (npy_shape){3, {2, 1, 3}}, (char[]){1, 1, 1, 1, 0, 1});
    save_array("bias.npy", NPY_F64, (npy_shape){2, {2, 1}}, (double[]){-1e300, -INFINITY});
    assert_contains(shell(0, "cat mask.npy | clattn mask --mask /dev/stdin --bias bias.npy --head 1"),
                    "  0  # . #  2\n  1  . . .  0\n2 of 2 x 3");

    shell(2, "clattn mask --mask mask.npy --keys 4");
    assert_contains(last_errors(), "--mask mask.npy: its shape (2, 1, 3) does not broadcast");
    shell(2, "clattn mask --mask bias.npy");
    assert_contains(last_errors(), "pass it as --bias");
}

static void ones_and_zeros_of_any_type_are_a_mask(void **state) {
    const struct {
        npy_type type;
        const void *lower, *other;
    } masks[] = {
        {NPY_F64, (double[]){1, -0.0, 1, 1}, (double[]){1, 0, 1, 1 + 1e-12}},
        {NPY_F32, (float[]){1, 0, 1, 1}, (float[]){0, -INFINITY, 0, 0}},
        {NPY_F32, (float[]){1, 0, 1, 1}, (float[]){0, 0, 0, 0}},
        {NPY_F32, (float[]){1, 0, 1, 1}, (float[]){1, NAN, 1, 1}},
        {NPY_F16, (uint16_t[]){0x3c00, 0, 0x3c00, 0x3c00}, (uint16_t[]){1, 0, 1, 1}},
        {NPY_BF16, (uint16_t[]){0x3f80, 0, 0x3f80, 0x3f80}, (uint16_t[]){0x3c00, 0, 0, 0}},
        {NPY_U8, (uint8_t[]){1, 0, 1, 1}, (uint8_t[]){255, 0, 1, 1}},
        {NPY_I16, (int16_t[]){1, 0, 1, 1}, (int16_t[]){1, 256, 1, 1}},
        {NPY_I32, (int32_t[]){1, 0, 1, 1}, (int32_t[]){1, -1, 1, 1}},
        {NPY_I64, (int64_t[]){1, 0, 1, 1}, (int64_t[]){1, INT64_C(1) << 32, 1, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        save_array("mask.npy", masks[i].type, (npy_shape){2, {2, 2}}, masks[i].lower);
        assert_contains(shell(0, "clattn mask --mask mask.npy"), "  0  # .  1\n  1  # #  2\n");
        save_array("mask.npy", masks[i].type, (npy_shape){2, {2, 2}}, masks[i].other);
        shell(2, "clattn mask --mask mask.npy");
        assert_contains(last_errors(),
                        npy_types[masks[i].type].storage ? "pass it as --bias" : "astype(bool)");
    }
}

static void an_expression_is_evaluated_for_the_chosen_head(void **state) {
    save_array("aux.npy", NPY_I64, (npy_shape){1, {4}}, (int64_t[]){0, 0, 1, 1});
    assert_contains(
        shell(0, "clattn mask --causal --aux aux.npy --head 1 --mask-fn 'aux[p] == aux[j] || j < h'"),
        "  0  # . . .  1\n"
        "  1  # # . .  2\n"
        "  2  # . # .  2\n"
        "  3  # . # #  3\n");
    shell(2, "clattn mask --mask-fn 'j < position'");
    assert_contains(last_errors(), "--mask-fn");
    assert_contains(last_errors(), "position");
}

static void only_an_expression_needs_a_device(void **state) {
    assert_contains(shell(0, "clattn mask --device 999 --causal"), "136 of 16 x 16");
    shell(2, "clattn mask --device 999 --mask-fn 1");
    assert_contains(last_errors(), "--device");
}

static void images_hold_the_mask(void **state) {
    shell(0, "clattn mask --tokens 3 --window 2 --image a.svg");
    assert_contains(load_text("a.svg"),
                    "<rect x=\"1\" y=\"2\" width=\"2\" height=\"1\" fill=\"#1d4f91\"/>\n</svg>");

    /* The checksum is that of a file that libpng reads as the right picture. */
    assert_contains(shell(0, "clattn mask --tokens 3 --window 2 --image a.png && cksum a.png"),
                    "3450759940 133233");

    shell(2, "clattn mask --image a.gif");
    assert_contains(last_errors(), ".png or .svg");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_small_mask_is_drawn_pair_by_pair),
        scratch_test(flags_reach_the_mask),
        scratch_test(draft_steps_add_their_blocks),
        scratch_test(a_large_mask_is_shaded_and_counted_exactly),
        scratch_test(dense_files_broadcast_and_give_the_extents),
        scratch_test(ones_and_zeros_of_any_type_are_a_mask),
        scratch_test(an_expression_is_evaluated_for_the_chosen_head),
        scratch_test(only_an_expression_needs_a_device),
        scratch_test(images_hold_the_mask),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
