/* Tile sizes are refused with a reason, or give a recipe within the device's limits. */
#include "fuzz/fuzz.h"

#include "host/families/family.h"

static const target device = {
    .runs_on_cpu = true,
    .info = {.kind = CLATTN_CPU, .vector_width = 8, .max_group_size = 4096, .local_bytes = 1 << 20}};

static const family *family_number(size_t index) {
    size_t count = 0;
    while (family_at(count))
        count++;
    index %= count + 2 + mma_family_count;
    if (index >= count + 2)
        return &backward_mma_families[index - count - 2];
    return index < count ? family_at(index) : index == count ? &backward_cpu_family : &backward_gpu_family;
}

static void try_tiles(const family *f, const layer *l, const char *text) {
    tiles sizes;
    recipe r;
    clattn_error error = {0};
    PROMISE(preset_tiles(f, &device, l, 0, &sizes));
    if (parse_tiles(text, &sizes, &error) != CLATTN_OK ||
        make_recipe(f, &device, l, &sizes, &r, &error) != CLATTN_OK) {
        PROMISE(strstr(error.message, "tiles"));
        return;
    }
    PROMISE(r.items >= 1 && r.items <= device.info.max_group_size);
    PROMISE(r.local_bytes >= 0 && (uint64_t)r.local_bytes <= device.info.local_bytes);
    PROMISE(r.slices >= 1 && r.row_step >= 1 && r.tiles.size[TILE_ROWS] % r.row_step == 0);
    PROMISE(strlen(r.options) < sizeof r.options - 1); /* none was cut off */
}

/* The first byte chooses the kernel, and the second the head size. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const int dims[] = {64, 1, 33, CLATTN_MAX_HEAD_DIM};
    if (size < 2)
        return 0;
    const clattn_plan_options options = {
        .heads = 1, .head_dim = dims[bytes[1] % LENGTH_OF(dims)], .type = CLATTN_F16};
    layer l;
    PROMISE(describe_layer(&options, &l, NULL) == CLATTN_OK);
    const family *f = family_number((uint8_t)(bytes[0] - 'a'));
    char *text = as_text(bytes + 2, size - 2);
    if (check_family(f, &device, &l, NULL) == CLATTN_OK)
        try_tiles(f, &l, text);
    free(text);
    return 0;
}
