/* Makes a plan and a call as the library would on a GPU that is not here.
 *
 *     clattn-rehearse ARCHITECTURE TYPE HEAD FEATURES forward|backward KV_HEADS BATCH QUERIES KEYS [SOURCE]
 *
 * The linker replaces three of the library's functions, so all that chooses and schedules is its own code.
 * This prints a line for each figure and each launch, an empty line, and the recipe that was launched.
 *
 * Given a file with that recipe's source, it also runs the launches on Oclgrind, as the kernel's twin. K and
 * V are then in the only read-only buffer, which count_loads.cpp watches. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"
#include "host/ops/backward.h"
#include "host/ops/forward.h"
#include "host/plan/plan.h"
#include "host/runtime/submit.h"
#include "tools/offline/names.h"
#include "tools/offline/print.h"

enum { PAGE_SIZE = 16, MOST_ARRAYS = 16 };

static struct {
    clattn_device *simulator; /* NULL if nothing runs */
    char source[1 << 20];
    compiled_kernel *launched, *twin;
    void *arrays[MOST_ARRAYS];
    int array_count;
} rehearsal;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker dictates the names */
__typeof__(load_kernel) __real_load_kernel, __wrap_load_kernel;
__typeof__(launch_kernel) __real_launch_kernel, __wrap_launch_kernel;
__typeof__(submit_from_host) __real_submit_from_host, __wrap_submit_from_host;

/* Every kernel builds and passes its check, so the plan keeps its first choices. */
clattn_status __wrap_load_kernel(const compiled_kernel *draft, compiled_kernel **kernel,
                                 clattn_error *error) {
    compiled_kernel *k = *kernel = malloc(sizeof *k);
    if (!k)
        return NO_MEMORY(error);
    *k = *draft;
    os_mutex_init(&k->lock);
    k->program.checked = true;
    int *size = k->recipe.tiles.size;
    if (rehearsal.simulator && size[TILE_SPLIT]) /* so that even a short call has the ends of splits */
        size[TILE_SPLIT] = size[TILE_KEYS];
    return CLATTN_OK;
}

static clattn_status load_twin(const compiled_kernel *k, clattn_error *error) {
    compiled_kernel draft = {.device = rehearsal.simulator, .layer = k->layer, .family = k->family};
    target t = rehearsal.simulator->target;
    t.has_watchdog = k->device->target.has_watchdog;
    TRY(make_recipe(k->family, &t, &k->layer, &k->recipe.tiles, &draft.recipe, error));
    draft.recipe.source = rehearsal.source;
    return __real_load_kernel(&draft, &rehearsal.twin, error);
}

clattn_status __wrap_launch_kernel(compiled_kernel *k, int entry, chain *ch, const call *c, const schedule *s,
                                   clattn_error *error) {
    if (!s->grid.groups || entry == KERNEL_COMBINE) /* it reads neither K nor V */
        return CLATTN_OK;
    if (rehearsal.launched && rehearsal.launched != k)
        return FAIL(error, CLATTN_UNSUPPORTED, "the call takes two programs, %s and %s",
                    rehearsal.launched->recipe.name, k->recipe.name);
    rehearsal.launched = k;
    printf("launch %s %" PRIu32 " %" PRIu32 "\n", k->recipe.kernels[entry], s->grid.groups,
           s->grid.tile_rows);
    if (!rehearsal.simulator)
        return CLATTN_OK;
    if (!rehearsal.twin)
        TRY(load_twin(k, error));
    return __real_launch_kernel(rehearsal.twin, entry, ch, c, s, error);
}

clattn_status __wrap_submit_from_host(clattn_device *device, enqueue_fn enqueue, void *owner, call *c,
                                      clattn_error *error) {
    (void)device;
    printf("workspace %" PRIu64 "\n", c->operands[OPERAND_WORKSPACE].span);
    return rehearsal.simulator ? __real_submit_from_host(rehearsal.simulator, enqueue, owner, c, error)
                               : enqueue(owner, &(chain){0}, c, error);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static clattn_status open_simulator(const char *source_path, clattn_error *error) {
    FILE *file = fopen(source_path, "r");
    const size_t length = file ? fread(rehearsal.source, 1, sizeof rehearsal.source, file) : 0;
    if (!file || fclose(file) != 0 || length == 0 || length == sizeof rehearsal.source)
        return INVALID(error, "SOURCE must name a file of less than 1 MiB");
    const clattn_device_options options = {.size = sizeof options, .selector = "Oclgrind", .cache_dir = ""};
    TRY(clattn_device_create(&options, &rehearsal.simulator, error));
    /* Inputs that are used in place would be read-only too. */
    rehearsal.simulator->target.info.shares_host_memory = false;
    return CLATTN_OK;
}

/* They last until the program ends. If there is no room, the call reports its tensor as missing. */
static void *zeros(size_t rows, size_t row_bytes) {
    if (rehearsal.array_count == MOST_ARRAYS)
        return NULL;
    return rehearsal.arrays[rehearsal.array_count++] = calloc(rows, row_bytes);
}

static clattn_tensor floats(size_t rows, int columns) {
    return (clattn_tensor){.host = zeros(rows, (size_t)columns * sizeof(float))};
}

static void add_pages(clattn_args *a) {
    a->page_size = PAGE_SIZE;
    a->page_count = a->batch * DIVIDE_UP(a->kv_len, PAGE_SIZE);
    int32_t *table = zeros((size_t)a->page_count, sizeof *table);
    for (int n = 0; table && n < a->page_count; n++)
        table[n] = a->page_count - 1 - n;
    a->page_table.host = table;
}

/* V follows K in one allocation, or is a view of K. */
static clattn_status add_keys(const layer *l, bool is_view, clattn_args *a, clattn_error *error) {
    const size_t slots = (size_t)(a->page_size ? a->page_size : a->kv_len),
                 rows = (size_t)(a->page_size ? a->page_count : a->batch) * (size_t)l->kv_heads * slots,
                 k_bytes = clattn_type_bytes(l->k_type, (size_t)l->head_dim),
                 row_bytes = k_bytes + (is_view ? 0 : clattn_type_bytes(l->v_type, (size_t)l->value_dim));
    printf("kv_bytes %" PRIu64 "\n", (uint64_t)a->batch * l->kv_heads * a->kv_len * row_bytes);
    void *host = zeros(rows, row_bytes);
    clattn_tensor both = {.host = host};
    if (rehearsal.simulator) {
        cl_int code = CL_SUCCESS;
        both = (clattn_tensor){.buffer = clCreateBuffer(rehearsal.simulator->context,
                                                        CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                                        rows * row_bytes, host, &code)};
        TRY(opencl_status(code, "clCreateBuffer", error));
    }
    a->k = a->v = both;
    if (is_view) {
        a->v.layout = CLATTN_STRIDED;
        a->v.row_stride = k_bytes;
        a->v.head_stride = slots * k_bytes;
        a->v.batch_stride = (size_t)l->kv_heads * slots * k_bytes;
    } else {
        a->v.offset = rows * k_bytes;
    }
    return CLATTN_OK;
}

/* Every query sees every key. */
static clattn_status make_call(kernel_set *set, bool is_view, clattn_args *a, clattn_error *error) {
    const layer *l = &set->layer;
    const size_t rows = (size_t)a->batch * (size_t)l->heads * (size_t)a->q_len;
    a->q = floats(rows, l->head_dim);
    a->out = floats(rows, l->value_dim);
    a->lse = floats(rows, 1);
    if (l->features & CLATTN_WITH_PAGES)
        add_pages(a);
    if (l->features & CLATTN_WITH_BIAS) { /* one for all sequences and heads, as an additive mask is */
        a->bias = floats((size_t)a->q_len, a->kv_len);
        a->bias.layout = CLATTN_STRIDED;
        a->bias.row_stride = clattn_type_bytes(l->bias_type, (size_t)a->kv_len);
    }
    TRY(add_keys(l, is_view, a, error));
    if (!set->backward)
        return run_forward_from_host(set, a, error);
    const size_t keys = (size_t)a->batch * (size_t)l->kv_heads * (size_t)a->kv_len;
    const clattn_gradients gradients = {.size = sizeof gradients,
                                        .dout = floats(rows, l->value_dim),
                                        .dq = floats(rows, l->head_dim),
                                        .dk = floats(keys, l->head_dim),
                                        .dv = floats(keys, l->value_dim)};
    return run_backward_from_host(set, a, &gradients, error);
}

static bool read_extent(const char *text, int32_t *extent) {
    return read_count(&text, extent) && !*text && *extent > 0 && *extent <= 1 << 16;
}

static clattn_status rehearse(int argc, char **argv, clattn_error *error) {
    clattn_args a = {.size = sizeof a};
    int32_t kv_heads = 0;
    const bool backward = argc > 5 && strcmp(argv[5], "backward") == 0;
    if (argc < 10 || argc > 11 || (!backward && strcmp(argv[5], "forward") != 0) ||
        !read_extent(argv[6], &kv_heads) || !read_extent(argv[7], &a.batch) ||
        !read_extent(argv[8], &a.q_len) || !read_extent(argv[9], &a.kv_len))
        return INVALID(error, "usage: clattn-rehearse ARCHITECTURE TYPE HEAD FEATURES forward|backward "
                              "KV_HEADS BATCH QUERIES KEYS [SOURCE], with numbers from 1 to 65536");
    gpu g;
    clattn_plan_options options;
    TRY(read_gpu(argv[1], &g, error));
    TRY(read_layer(argv[2], argv[3], argv[4], &options, error));
    options.heads *= kv_heads;
    options.kv_heads = kv_heads;
    options.features |= backward ? CLATTN_WITH_BACKWARD : CLATTN_WITH_DECODE;
    if (argc > 10)
        TRY(open_simulator(argv[10], error));

    static clattn_device absent = {.references = 1};
    static clattn_plan *plan;
    absent.target = g.target;
    TRY(create_plan(&absent, &options, &plan, error));
    printf("cores %d\n", g.cores);
    return make_call(&plan->set, is_latent(&options), &a, error);
}

int main(int argc, char **argv) {
    clattn_error error;
    if (rehearse(argc, argv, &error) != CLATTN_OK) {
        (void)fprintf(stderr, "clattn-rehearse: %s\n", error.message);
        return 2;
    }
    return putchar('\n') == EOF || !print_recipe(&rehearsal.launched->recipe);
}
