/* The tuning file's format and its writing, on made-up devices. It starts no OpenCL, so it may fork. */
#include "embedding/support/files.h"
#include "embedding/support/process.h"
#include "harness/checks.h"

#include "host/core/text.h"
#include "host/families/backward.h"
#include "host/runtime/device.h"
#include "host/runtime/tuning_file.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGEST_FILE = 1 << 20 };

typedef struct tuned {
    const char *device, *kernel;
    layer layer;
    const char *tiles;
} tuned;

#define LAYER_WITH(with, q, k, v, key_size, value_size)                                                      \
    {                                                                                                        \
        .heads = 1, .kv_heads = 1, .type = CLATTN_##q, .k_type = CLATTN_##k, .v_type = CLATTN_##v,           \
        .head_dim = (key_size), .value_dim = (value_size), .features = (with)                                \
    }
#define LAYER(...) LAYER_WITH(0, __VA_ARGS__)

/* What the first release's file says. Neither may ever change: every later release must read it so. */
static const char first_release[] = RELEASES "/0.1/tuning.txt";
static const tuned results[] = {
    {"Some CPU", "blocked", LAYER(F32, F32, F32, 64, 64), "rows=96 keys=128 lanes=8 vectors=3 block=4"},
    {"Some CPU", "decode:cpu", LAYER(F16, Q8_0, Q4_0, 128, 128),
     "rows=32 keys=16 lanes=8 block=4 depth=96 split=512"},
    {"Some GPU (gfx1100)", "tiled", LAYER(F32, F32, F32, 64, 64),
     "rows=64 keys=32 items=128 across=8 depth=16 values=64"},
    {"Some GPU (gfx1100)", "mma:rdna3", LAYER(BF16, BF16, BF16, 192, 128),
     "rows=128 keys=32 items=256 values=128 q_local=1"},
    {"Some GPU (gfx1100)", "decode:gpu", LAYER(F16, F16, F16, 128, 128),
     "rows=4 keys=64 items=64 across=4 values=576 split=1024"},
    {"Some GPU (gfx1100)", "tiled", LAYER_WITH(CLATTN_WITH_DROPOUT, F32, F32, F32, 64, 64),
     "rows=32 keys=32 items=128 across=8 depth=16 values=64"},
};

/* The same for the file of 0.2. */
static const tuned results_of_0_2[] = {
    {"Some CPU", "blocked", LAYER(F32, F32, F32, 64, 64),
     "rows=96 keys=128 lanes=8 vectors=3 block=4 pairs=0"},
    {"Some CPU", "blocked", LAYER(BF16, BF16, BF16, 64, 64),
     "rows=192 keys=64 lanes=16 vectors=2 block=8 pairs=1"},
    {"Some CPU", "decode:cpu", LAYER(F16, Q5_1, IQ4_NL, 128, 128),
     "rows=64 keys=16 lanes=8 block=4 depth=64 level=2 split=256"},
    {"Some CPU", "backward:cpu", LAYER_WITH(CLATTN_WITH_DROPOUT, F32, F32, F32, 64, 64),
     "rows=96 keys=64 lanes=8 vectors=3 block=4"},
    {"Some GPU (gfx1100)", "decode:tiled", LAYER(F32, Q4_1, Q5_0, 64, 64),
     "rows=64 keys=32 items=256 across=16 depth=16 values=128 split=512"},
    {"Some GPU (gfx1100)", "decode:mma:rdna3", LAYER(F16, F8_E4M3, F8_E4M3, 128, 128),
     "rows=64 keys=32 items=128 values=128 q_local=1 split=512"},
    {"Some GPU (gfx1100)", "backward:mma:rdna3", LAYER(BF16, BF16, BF16, 64, 64),
     "rows=64 keys=16 items=128 values=64 q_local=0 v_local=1"},
};

typedef struct release {
    const char *file;
    const tuned *results;
    int count;
} release;

static const release releases[] = {
    {first_release, results, COUNT(results)},
    {RELEASES "/0.2/tuning.txt", results_of_0_2, COUNT(results_of_0_2)},
};

static clattn_device made_up(sandbox *box, const char *name) {
    clattn_device device = {.cache_dir = box->directory, .log = {box->options.log, box->options.log_user}};
    append_text(device.target.info.name, sizeof device.target.info.name, "%s", name);
    return device;
}

static bool finds(sandbox *box, const tuned *t) {
    const clattn_device device = made_up(box, t->device);
    tiles sizes = {0};
    char text[TILES_TEXT_BYTES];
    const bool found = load_tuned_tiles(&device, t->kernel, &t->layer, &sizes);
    format_tiles(&sizes, text);
    assert_string_equal(text, found ? t->tiles : "");
    return found;
}

static clattn_status save(sandbox *box, const tuned *t, clattn_error *error) {
    const clattn_device device = made_up(box, t->device);
    tiles sizes = {0};
    TRY(parse_tiles(t->tiles, &sizes, error));
    TRY(check_tuning_can_be_saved(&device, error));
    return save_tuned_tiles(&device, t->kernel, &t->layer, &sizes, error);
}

static void assert_finds_all(sandbox *box, const release *r) {
    for (int n = 0; n < r->count; n++)
        assert_true(finds(box, &r->results[n]));
    assert_string_equal(box->warnings, "");
}

static file_contents install(const sandbox *box, const release *r) {
    const file_contents file = file_read(r->file);
    write_text(tuning_path(box).text, file.bytes);
    return file;
}

static void assert_names_a_kernel_and_its_sizes(const tuned *t) {
    const target cpu = {
        .info = {.kind = CLATTN_CPU, .vector_width = 8, .max_group_size = 256, .local_bytes = 1 << 16},
        .runs_on_cpu = true};
    /* A backward kernel is found only through a forward one. */
    const char *backward = skip_ignoring_case(t->kernel, "backward:");
    const char *name = !backward ? t->kernel : strcmp(backward, "cpu") == 0 ? "blocked" : backward;
    const family *f = NULL;
    assert_ok(find_family(name, &cpu, &f, &last_error));
    f = backward ? backward_family(&cpu, f) : f;
    assert_string_equal(f->name, t->kernel);
    tiles sizes;
    assert_true(preset_tiles(f, &cpu, &t->layer, 0, &sizes));
    assert_ok(parse_tiles(t->tiles, &sizes, &last_error));
}

static void each_releases_file_opens(void **state) {
    for (const release *r = releases; r < releases + COUNT(releases); r++) {
        free(install(*state, r).bytes);
        assert_finds_all(*state, r);
        for (int n = 0; n < r->count; n++)
            assert_names_a_kernel_and_its_sizes(&r->results[n]);
    }
}

static void this_release_writes_the_same(void **state) {
    for (const release *r = releases; r < releases + COUNT(releases); r++) {
        for (int n = 0; n < 2 * r->count; n++)
            assert_ok(save(*state, &r->results[n % r->count], &last_error));
        file_contents expected = file_read(r->file);
        assert_file_holds(tuning_path(*state).text, expected.bytes);
        free(expected.bytes);
        assert_int_equal(unlink(tuning_path(*state).text), 0);
    }
}

static void it_may_be_typed_in_any_way(void **state) {
    sandbox *box = *state;
    write_text(
        tuning_path(box).text,
        "\xef\xbb\xbf# mine\r\n\r\n  Clattn  Tuning\t1 \r\n"
        "SOME  CPU|Blocked|F32 F32 F32\t64 64|keys = 128, rows=96 lanes=8 vectors=3 block=4 # fast\r"
        "Some CPU | decode:cpu | f16 q8_0 q4_0 128 128 | rows=32 keys=16 lanes=8 block=4 depth=96 split=512");
    assert_ok(save(box, &results[2], &last_error));
    for (int n = 0; n < 3; n++)
        assert_true(finds(box, &results[n]));
    assert_string_equal(box->warnings, "");
}

static void dropout_alone_needs_a_line_of_its_own(void **state) {
    sandbox *box = *state;
    free(install(box, &releases[0]).bytes);
    tuned t = results[0];
    t.layer.features = ~(uint32_t)CLATTN_WITH_DROPOUT;
    assert_true(finds(box, &t));
    t.layer.features = CLATTN_WITH_DROPOUT;
    assert_false(finds(box, &t));
}

static void a_later_releases_word_hides_its_line(void **state) {
    sandbox *box = *state;
    const char later[] = "clattn tuning 1\nSome CPU | blocked | f32 f32 f32 64 64 novelty | colour=8\n";
    write_text(tuning_path(box).text, later);
    assert_false(finds(box, &results[0]));
    assert_ok(save(box, &results[0], &last_error));
    assert_string_equal(box->warnings, "");
    file_contents file = file_read(tuning_path(box).text);
    assert_true(starts_with(file.bytes, later));
    free(file.bytes);
}

static void assert_left_alone(sandbox *box, const char *text, const char *cause) {
    *box->warnings = 0;
    write_text(tuning_path(box).text, text);
    assert_false(finds(box, &results[0]));
    assert_mentions(box->warnings, cause);
    assert_refused(save(box, &results[0], &last_error), CLATTN_IO_FAILED, cause);
    assert_file_holds(tuning_path(box).text, text);
}

static void other_formats_are_neither_read_nor_replaced(void **state) {
    file_contents file = file_read(first_release);
    *strchr(file.bytes, '1') = '2';
    assert_left_alone(*state, file.bytes, "newer");
    assert_left_alone(*state, "clattn tuning 10\n", "newer");
    assert_left_alone(*state, "[some other program]\n", "clattn tuning 1");
    free(file.bytes);

    sandbox *box = *state;
    file_write(tuning_path(box).text,
               "\xff\xfe"
               "c\0l\0",
               6);
    assert_false(finds(box, &results[0]));
    assert_mentions(box->warnings, "UTF-16");
}

static void a_file_that_is_cut_keeps_its_whole_lines(void **state) {
    sandbox *box = *state;
    file_contents file = file_read(first_release);
    int lines = 0;
    for (size_t size = 0; size < file.size; size++) {
        lines += file.bytes[size] == '\n';
        file_write(tuning_path(box).text, file.bytes, size);
        for (int n = 0; n < lines - 2; n++)
            assert_true(finds(box, &results[n]));
    }
    free(file.bytes);
}

/* The first release's file, with a last line that brings it to `size` bytes. */
static char *padded(size_t size, const char *line, char filler) {
    file_contents file = file_read(first_release);
    char *text = memset(calloc(size + 1, 1), filler, size);
    *text = 0;
    append_text(text, size, "%s%s", file.bytes, line);
    text[strlen(text)] = filler;
    free(file.bytes);
    return text;
}

static void the_limits_of_size_hold(void **state) {
    sandbox *box = *state;
    char *long_line = padded(2000, "Some CPU | blocked | f32 f32 f32 64 64 | rows=4", ',');
    write_text(tuning_path(box).text, long_line);
    assert_true(finds(box, &results[0]));
    assert_mentions(box->warnings, "line 9");
    assert_mentions_number(box->warnings, 510);

    char *full = padded(LARGEST_FILE, "#", '#'), *too_large = padded(LARGEST_FILE + 1, "#", '#');
    tuned another = results[0];
    another.device = "Another CPU";
    write_text(tuning_path(box).text, full);
    assert_refused(save(box, &another, &last_error), CLATTN_IO_FAILED, "limit");
    assert_true(finds(box, &results[0]));
    assert_left_alone(box, too_large, "too large");
    free(long_line);
    free(full);
    free(too_large);
}

/* The system stops the child's write after 100 bytes, with a signal that kills it unless it is ignored. */
static int save_in_a_cramped_child(sandbox *box, void (*on_signal)(int)) {
    const pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, on_signal);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});
        _exit(save(box, &results[0], NULL));
    }
    return finish_process(child);
}

static void a_write_that_is_cut_short_leaves_the_file_whole(void **state) {
    sandbox *box = *state;
    file_contents file = install(box, &releases[0]);
    assert_int_equal(save_in_a_cramped_child(box, SIG_IGN), CLATTN_IO_FAILED);
    assert_int_equal(sandbox_visit_files(box, NULL), 2); /* the file and its lock */
    assert_int_equal(save_in_a_cramped_child(box, SIG_DFL), -SIGXFSZ);
    assert_file_holds(tuning_path(box).text, file.bytes);

    assert_ok(save(box, &results[0], &last_error));
    assert_finds_all(box, &releases[0]);
    free(file.bytes);
}

enum { WRITERS = 4, SAVES = 10 };

static tuned result_of(int writer, int save) {
    tuned t = results[0];
    t.layer.head_dim = 1 + writer;
    t.layer.value_dim = 1 + save;
    return t;
}

typedef struct writer {
    sandbox *box;
    int index, failures;
    pthread_t thread;
} writer;

static void *save_many(void *argument) {
    writer *w = argument;
    for (int n = 0; n < SAVES; n++) {
        const tuned t = result_of(w->index, n);
        w->failures += save(w->box, &t, NULL) != CLATTN_OK;
    }
    return NULL;
}

static void threads_and_processes_keep_each_others_lines(void **state) {
    writer writers[2 * WRITERS];
    pid_t children[WRITERS];
    for (int n = 0; n < COUNT(writers); n++)
        writers[n] = (writer){.box = *state, .index = n};
    for (int n = 0; n < WRITERS; n++) {
        children[n] = fork();
        if (children[n] == 0) {
            save_many(&writers[WRITERS + n]);
            _exit(writers[WRITERS + n].failures);
        }
    }
    for (int n = 0; n < WRITERS; n++)
        assert_int_equal(pthread_create(&writers[n].thread, NULL, save_many, &writers[n]), 0);
    int failures = 0;
    for (int n = 0; n < WRITERS; n++) {
        pthread_join(writers[n].thread, NULL);
        failures += writers[n].failures + (finish_process(children[n]) != 0);
    }
    assert_int_equal(failures, 0);
    for (int n = 0; n < COUNT(writers) * SAVES; n++) {
        const tuned t = result_of(n / SAVES, n % SAVES);
        assert_true(finds(*state, &t));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        sandboxed_test(each_releases_file_opens),
        sandboxed_test(this_release_writes_the_same),
        sandboxed_test(it_may_be_typed_in_any_way),
        sandboxed_test(dropout_alone_needs_a_line_of_its_own),
        sandboxed_test(a_later_releases_word_hides_its_line),
        sandboxed_test(other_formats_are_neither_read_nor_replaced),
        sandboxed_test(a_file_that_is_cut_keeps_its_whole_lines),
        sandboxed_test(the_limits_of_size_hold),
        sandboxed_test(a_write_that_is_cut_short_leaves_the_file_whole),
        sandboxed_test(threads_and_processes_keep_each_others_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
