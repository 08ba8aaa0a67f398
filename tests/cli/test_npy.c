/* Reading, converting and writing .npy files. No device is used. */
#include "cli/fixture.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define HEADER(descr, order, shape) "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static void save_raw(int version, const char *header, const char *data, size_t bytes) {
    FILE *file = fopen("raw.npy", "wb");
    assert_non_null(file);
    const char version_and_length[] = {(char)version, 0, (char)strlen(header), 0, 0, 0};
    fputs("\x93NUMPY", file);
    fwrite(version_and_length, 1, version == 1 ? 4 : 6, file);
    fputs(header, file);
    fwrite(data, 1, bytes, file);
    fclose(file);
}

static void assert_refused(const char *path, const char *cause) {
    npy_array array;
    clattn_error error;
    assert_false(npy_read("--q", path, &array, &test_scope, &error));
    assert_int_equal(exit_status(&error), 2);
    assert_contains(error.message, "--q");
    assert_contains(error.message, path);
    assert_contains(error.message, cause);
}

static void files_are_written_as_numpy_writes_them(void **state) {
    save_array("a.npy", NPY_F32, (npy_shape){1, {2}}, (float[]){1, 2});
    const char *file = load_text("a.npy");
    assert_memory_equal(file, "\x93NUMPY\x01\x00\x76\x00", 10);
    assert_contains(file + 10, "f4', 'fortran_order': False, 'shape': (2,), }   ");
    assert_int_equal(file[127], '\n');
    assert_memory_equal(file + 128, ((float[]){1, 2}), 8);
}

static void every_version_and_byte_order_is_read(void **state) {
    for (int version = 1; version <= 3; version++) {
        save_raw(version, HEADER("'>f4'", "False", "(1,)"), "\x3f\xc0\0\0", 4);
        assert_true(*(float *)load_array("raw.npy").data == 1.5F);
        save_raw(version, "{\"shape\":(),\"descr\":\"<f4\",\"fortran_order\":False}", "\0\0\xc0\x3f", 4);
        assert_true(*(float *)load_array("raw.npy").data == 1.5F);
    }
}

/* The first header is the one that ml_dtypes writes. NumPy writes the second if it loads and saves that. */
static void two_raw_bytes_are_bfloat16(void **state) {
    const char *const headers[] = {HEADER("'<V2'", "False", "(2,)"), HEADER("'|V2'", "False", "(2,)")};
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        save_raw(1, headers[i], "\x80\x3f\x20\xc0", 4);
        const npy_array array = load_array("raw.npy");
        const void *floats;
        clattn_error error;
        assert_true(npy_convert(&array, CLATTN_F32, &floats, &test_scope, &error));
        assert_memory_equal(floats, ((float[]){1, -2.5F}), 2 * sizeof(float));
    }
}

static void fortran_order_becomes_c_order(void **state) {
    save_raw(1, HEADER("'|b1'", "True", "(2, 3, 2)"), "agciekbhdjfl", 12);
    assert_memory_equal(load_array("raw.npy").data, "abcdefghijkl", 12);
}

static void bad_files_are_refused_with_their_cause(void **state) {
    static const char *const headers[][2] = {
        {HEADER("'<c8'", "False", "(1,)"), "type '<c8'"},
        {HEADER("'<V1'", "False", "(1,)"), "type '<V1'"},
        {HEADER("[('a', '<f4')]", "False", "(1,)"), "structured"},
        {HEADER("'<f4'", "0", "(1,)"), "damaged"},
        {HEADER("'<f4'", "False", "(-1,)"), "damaged"},
        {HEADER("'<f4'", "False", "(1, 1, 1, 1, 1)"), "more than 4 axes"},
        {HEADER("'<f4'", "False", "(99999999999999999999999,)"), "longer than the limit"},
        {HEADER("'<f4'", "False", "(1073741824, 0, 1073741824, 16)"), "beyond the limit"},
        {HEADER("'<f4'", "False", "(1073741824, 200)"), "truncated"},
        {"{'descr': '<f4', 'descr': '<f4', 'shape': (1,)}", "damaged"},
        {"{'descr': '<f4", "damaged"},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        save_raw(1, headers[i][0], "1234", 4);
        assert_refused("raw.npy", headers[i][1]);
    }
    static const char *const texts[][2] = {
        {"", "empty"},
        {"PK\3\4", ".npz"},
        {"1,2,3\n", "not a .npy file"},
        {"\x93NUMPY\4\1", "version is 4"},
        {"\x93NUMPY\2\1\xff\xff\xff\xff", "header is longer"},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        save_text("raw.npy", texts[i][0]);
        assert_refused("raw.npy", texts[i][1]);
    }
    assert_refused("absent.npy", "No such file");
    assert_refused(".", "directory");
}

static void every_cut_of_a_header_is_refused(void **state) {
    save_array("a.npy", NPY_F32, (npy_shape){1, {1}}, (float[]){1});
    const char *file = load_text("a.npy");
    for (size_t size = 0; size <= 128; size++) {
        npy_header header;
        clattn_error error;
        char *cut = scope_alloc(&test_scope, size, 1, &error); /* so that a sanitizer sees a read past it */
        memcpy(cut, file, size);
        assert_int_equal(npy_parse_header(cut, size, &header, &error), size == 128);
    }
}

static float convert(double value, clattn_type type) {
    const npy_array array = {.type = NPY_F64, .data = &value, .flag = "--q", .path = "q.npy"};
    const void *element;
    float result;
    clattn_error error;
    assert_true(npy_convert(&array, type, &element, &test_scope, &error));
    assert_true(ok(clattn_to_floats(type, element, 1, &result, &error)));
    return result;
}

static void float64_is_rounded_once(void **state) {
    const double hair = 0x1p-40; /* float32 would lose it, and leave a tie */
    assert_true(convert(1 + 0x1p-11 + hair, CLATTN_F16) == 1 + 0x1p-10F);
    assert_true(convert(1 + 0x3p-11 - hair, CLATTN_F16) == 1 + 0x1p-10F);
    assert_true(convert(1 + 0x1p-11, CLATTN_F16) == 1);
    assert_true(convert(-1 - 0x1p-8 - hair, CLATTN_BF16) == -1 - 0x1p-7F);
    assert_true(convert(1 + hair, CLATTN_F32) == 1);
}

static void only_infinity_becomes_infinite_in_float32(void **state) {
    assert_true(convert(-DBL_MAX, CLATTN_F32) == -FLT_MAX);
    assert_true(convert(-INFINITY, CLATTN_F32) == -INFINITY);
    assert_true(convert(-INFINITY, CLATTN_F16) == -INFINITY);
    assert_true(isnan(convert(NAN, CLATTN_BF16)));
}

static void int64_is_narrowed_only_if_it_fits(void **state) {
    save_raw(1, HEADER("'>i8'", "False", "(2,)"), "\xff\xff\xff\xff\x80\0\0\0\0\0\0\0\x80\0\0\0", 16);
    npy_array array = load_array("raw.npy");
    const void *elements;
    clattn_error error;
    assert_false(npy_convert_integers(&array, &elements, &test_scope, &error));
    assert_contains(error.message, "it holds 2147483648");
    array.shape.extents[0] = 1;
    assert_true(npy_convert_integers(&array, &elements, &test_scope, &error));
    assert_true(*(const int32_t *)elements == INT32_MIN);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(files_are_written_as_numpy_writes_them),
        scratch_test(every_version_and_byte_order_is_read),
        scratch_test(two_raw_bytes_are_bfloat16),
        scratch_test(fortran_order_becomes_c_order),
        scratch_test(bad_files_are_refused_with_their_cause),
        scratch_test(every_cut_of_a_header_is_refused),
        scratch_test(float64_is_rounded_once),
        scratch_test(only_infinity_becomes_infinite_in_float32),
        scratch_test(int64_is_narrowed_only_if_it_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
