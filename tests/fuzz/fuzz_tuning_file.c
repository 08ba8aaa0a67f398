/* A tuning file gives sizes that could have been asked for, or leaves the sizes alone. */
#include "fuzz/fuzz.h"

#include "host/runtime/device.h"
#include "host/runtime/tuning_file.h"

static void check_warning(void *user, clattn_log_level level, const char *message) {
    PROMISE(strstr(message, "folder/tuning.txt: "));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const clattn_device device = {
        .target.info.name = "CPU #1", .cache_dir = "folder", .log.callback = check_warning};
    static const layer l = {
        .head_dim = 64, .value_dim = 64, .type = CLATTN_F32, .k_type = CLATTN_F16, .v_type = CLATTN_F16};
    tiles built_in = {0};
    PROMISE(parse_tiles("rows=96 keys=64 q_local=0", &built_in, NULL) == CLATTN_OK);

    char *contents = as_text(bytes, size), text[TILES_TEXT_BYTES];
    tiles sizes = built_in;
    if (find_tuned_tiles(&device, contents, size, "blocked", &l, &sizes)) {
        format_tiles(&sizes, text);
        PROMISE(parse_tiles(text, &built_in, NULL) == CLATTN_OK);
    }
    PROMISE(memcmp(&sizes, &built_in, sizeof sizes) == 0);
    free(contents);
    return 0;
}
