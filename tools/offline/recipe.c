/* Prints what the library would compile on a GPU that is not here.
 *
 *     clattn-recipe ARCHITECTURE TYPE HEAD [FEATURES [KERNEL [TILES]]]
 */
#include <stdio.h>
#include <string.h>

#include "host/core/text.h"
#include "host/families/backward.h"
#include "tools/offline/names.h"
#include "tools/offline/print.h"

/* The kernels that have no family and no tiles. */
static bool find_small_recipe(const char *name, const target *t, const layer *l, recipe *r) {
    const plain_kernel *const kernels[] = {&weights_kernel, &drafts_kernel, &dbias_kernel};
    for (size_t n = 0; n < LENGTH_OF(kernels); n++) {
        if (strcmp(name, kernels[n]->name) == 0) {
            *r = make_plain_recipe(kernels[n], t, l);
            r->kernels[0] = name;
            return true;
        }
    }
    return false;
}

/* A backward kernel is named after the forward one that it goes with, unless it goes with any. */
static clattn_status find_any_family(const char *name, const target *t, const family **f,
                                     clattn_error *error) {
    const char *forward = skip_ignoring_case(name, "backward:");
    if (!forward)
        return find_family(name, t, f, error);
    TRY(find_family(strcmp(forward, "gpu") == 0 ? "tiled" : forward, t, f, error));
    *f = backward_family(t, *f);
    return starts_with((*f)->name, name) ? CLATTN_OK : INVALID(error, "there is no kernel '%s'", name);
}

static clattn_status choose_recipe(int argc, char **argv, recipe *r, clattn_error *error) {
    if (argc < 4)
        return INVALID(error, "usage: clattn-recipe ARCHITECTURE TYPE HEAD [FEATURES [KERNEL [TILES]]]");
    gpu g;
    clattn_plan_options options;
    layer l;
    TRY(read_gpu(argv[1], &g, error));
    TRY(read_layer(argv[2], argv[3], argc > 4 ? argv[4] : "plain", &options, error));
    TRY(describe_layer(&options, &l, error));

    const target t = g.target;
    const family *f = automatic_family(&t, &l, false, 0);
    if (argc > 5 && find_small_recipe(argv[5], &t, &l, r))
        return CLATTN_OK;
    if (argc > 5) {
        TRY(find_any_family(argv[5], &t, &f, error));
        TRY(check_family(f, &t, &l, error));
    }
    tiles sizes;
    preset_tiles(f, &t, &l, 0, &sizes);
    if (argc > 6 && *argv[6]) {
        tiles given = blank_tiles(f, &t, &l);
        TRY(parse_tiles(argv[6], &given, error));
        sizes = complete_tiles(f, &t, &l, given);
    }
    return make_recipe(f, &t, &l, &sizes, r, error);
}

int main(int argc, char **argv) {
    recipe r;
    clattn_error error;
    if (choose_recipe(argc, argv, &r, &error) != CLATTN_OK) {
        (void)fprintf(stderr, "clattn-recipe: %s\n", error.message);
        return 2;
    }
    return !print_recipe(&r);
}
