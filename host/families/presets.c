/* The built-in tile sizes. */
#include <string.h>

#include "cl/shared/types.h"
#include "host/core/text.h"
#include "host/families/family.h"

typedef struct preset {
    const char *family; /* the start of its name */
    /* Part of a name, an architecture, a matrix unit or "no dpas", a vendor, a CPU's lanes, or "". */
    const char *scope;
    int max_dim; /* the largest head that it is meant for */
    const char *tiles;
} preset;

enum { ANY = CLATTN_MAX_HEAD_DIM };

/* A plan takes the first row that applies, and the next if that one fails. So each family's rows go from
 * device to architecture to vendor, and end on one that always applies. */
static const preset presets[] = {
    {"simple", "", ANY, "rows=32"},

    /* AVX-512 and NEON have 32 registers, AVX2 has 16. Panels of 16 or 32 rows divide the usual lengths. */
    {"blocked", "16 lanes", ANY, "rows=384 keys=128 lanes=16 vectors=2 block=8 pairs=1"},
    {"blocked", "4 lanes", ANY, "rows=384 keys=128 lanes=4 vectors=4 block=4 pairs=0"},
    {"blocked", "", ANY, "rows=384 keys=132 lanes=8 vectors=2 block=6 pairs=0"},

    /* Zen 4 streams faster into its second level of cache. NEON takes 8 lanes in pairs of registers. */
    {"decode:cpu", "zen4", ANY, "rows=64 keys=32 lanes=16 block=4 depth=256 level=2 split=256"},
    {"decode:cpu", "16 lanes", ANY, "rows=64 keys=32 lanes=16 block=4 depth=128 level=1 split=256"},
    {"decode:cpu", "", ANY, "rows=64 keys=32 lanes=8 block=4 depth=128 level=1 split=256"},
    {"decode:gpu", "intel", ANY, "rows=4 keys=64 items=256 across=4 values=576 split=256"},
    {"decode:gpu", "", ANY, "rows=8 keys=128 items=128 across=4 values=576 split=256"},
    {"decode:tiled", "dpas16", ANY, "rows=64 keys=32 items=256 across=16 depth=32 values=128 split=512"},
    {"decode:tiled", "dpas8", ANY, "rows=64 keys=32 items=256 across=8 depth=32 values=128 split=512"},
    {"decode:tiled", "intel", ANY, "rows=64 keys=32 items=512 across=8 depth=32 values=128 split=512"},
    {"decode:tiled", "", ANY, "rows=64 keys=64 items=256 across=16 depth=32 values=128 split=512"},

    /* llvmpipe's time to compile grows with what a work-item holds. */
    {"tiled", "llvmpipe", ANY, "rows=16 keys=16 items=256 across=16 depth=16 values=128"},
    {"backward:gpu", "llvmpipe", ANY, "rows=16 keys=16 items=256 across=16 depth=16 values=128"},

    /* Intel's lanes have 128 registers, or 256 beside a matrix unit. */
    {"tiled", "dpas16", ANY, "rows=128 keys=64 items=256 across=16 depth=16 values=128"},
    {"tiled", "dpas8", ANY, "rows=128 keys=32 items=256 across=8 depth=16 values=128"},
    {"tiled", "intel", 64, "rows=64 keys=32 items=256 across=8 depth=32 values=128"},
    {"tiled", "intel", ANY, "rows=32 keys=64 items=256 across=16 depth=32 values=128"},
    {"tiled", "nvidia", 64, "rows=64 keys=64 items=128 across=16 depth=16 values=128"},
    {"tiled", "sm_8", ANY, "rows=64 keys=48 items=128 across=16 depth=16 values=128"}, /* 64 keys spill */
    {"tiled", "sm_12", ANY, "rows=64 keys=64 items=256 across=16 depth=32 values=128"},
    {"tiled", "nvidia", ANY, "rows=64 keys=64 items=128 across=16 depth=16 values=128"},
    {"tiled", "", ANY, "rows=64 keys=64 items=256 across=16 depth=32 values=128"},

    {"backward:cpu", "16 lanes", ANY, "rows=192 keys=64 lanes=16 vectors=2 block=8"},
    {"backward:cpu", "4 lanes", ANY, "rows=128 keys=64 lanes=4 vectors=4 block=4"},
    {"backward:cpu", "", ANY, "rows=96 keys=66 lanes=8 vectors=2 block=6"},

    {"backward:gpu", "dpas16", ANY, "rows=64 keys=64 items=256 across=16 depth=16 values=128"},
    {"backward:gpu", "dpas8", ANY, "rows=64 keys=64 items=256 across=16 depth=16 values=128"},
    {"backward:gpu", "intel", ANY, "rows=32 keys=16 items=256 across=16 depth=16 values=128"},
    {"backward:gpu", "sm_12", ANY, "rows=64 keys=32 items=256 across=16 depth=16 values=128"},
    {"backward:gpu", "", ANY, "rows=64 keys=64 items=256 across=16 depth=16 values=128"},

    /* key_gradients holds two gradients, so its registers set these. */
    {"backward:mma:nvidia", "", 64, "rows=64 keys=32 items=128 values=64 q_local=0 v_local=0"},
    {"backward:mma:nvidia", "sm_90", 128, "rows=64 keys=32 items=128 values=128 q_local=1 v_local=1"},
    {"backward:mma:nvidia", "", 128, "rows=64 keys=32 items=128 values=128 q_local=0 v_local=1"},
    {"backward:mma:nvidia", "", ANY, "rows=64 keys=16 items=128 values=64 q_local=0 v_local=1"},
    {"backward:mma:cdna", "", ANY, "rows=64 keys=32 items=256 values=128 q_local=0 v_local=0"},
    {"backward:mma:rdna", "", 64, "rows=64 keys=32 items=128 values=64 q_local=0 v_local=0"},
    {"backward:mma:rdna4", "", 128, "rows=64 keys=16 items=128 values=128 q_local=1 v_local=1"},
    {"backward:mma:rdna", "", ANY, "rows=64 keys=16 items=128 values=64 q_local=1 v_local=1"},
    {"backward:mma:dpas", "", ANY, "rows=64 keys=16 items=64 values=64 q_local=1 v_local=1"},

    /* Where one subgroup's registers cannot hold a row of the accumulator, there are more subgroups than
       fragments of rows, and they work in teams. */
    {"mma:nvidia", "", 64, "rows=128 keys=64 items=128 values=128 q_local=0"},
    {"mma:nvidia", "sm_90", 128, "rows=128 keys=64 items=128 values=128 q_local=1"},
    {"mma:nvidia", "sm_90", 256, "rows=128 keys=64 items=256 values=256 q_local=1"},
    {"mma:nvidia", "sm_90", ANY, "rows=64 keys=32 items=256 values=512 q_local=1"},
    {"mma:nvidia", "", 192, "rows=64 keys=64 items=128 values=192 q_local=0"},
    {"mma:nvidia", "", 256, "rows=64 keys=32 items=128 values=256 q_local=0"},
    {"mma:nvidia", "", ANY, "rows=32 keys=16 items=256 values=512 q_local=0"},
    {"mma:cdna", "", 128, "rows=128 keys=32 items=256 values=128 q_local=0"},
    {"mma:cdna", "", 256, "rows=64 keys=32 items=256 values=256 q_local=0"},
    {"mma:cdna", "", ANY, "rows=64 keys=16 items=256 values=512 q_local=0"},
    {"mma:rdna3", "", 64, "rows=256 keys=16 items=256 values=128 q_local=0"},
    {"mma:rdna4", "", 64, "rows=256 keys=32 items=256 values=128 q_local=0"},
    {"mma:rdna", "", 128, "rows=128 keys=32 items=256 values=128 q_local=0"},
    {"mma:rdna3", "", 256, "rows=64 keys=16 items=256 values=256 q_local=0"},
    {"mma:rdna3", "", ANY, "rows=16 keys=16 items=256 values=512 q_local=0"},
    {"mma:rdna4", "", 256, "rows=64 keys=32 items=256 values=256 q_local=0"},
    {"mma:rdna4", "", ANY, "rows=32 keys=16 items=256 values=512 q_local=0"},
    {"mma:dpas16", "", 64, "rows=128 keys=32 items=128 values=128 q_local=0"},
    {"mma:dpas8", "", 64, "rows=256 keys=16 items=128 values=128 q_local=1"},
    {"mma:dpas", "", 128, "rows=128 keys=32 items=128 values=128 q_local=1"},
    {"mma:dpas", "", 192, "rows=128 keys=16 items=128 values=128 q_local=1"},
    {"mma:dpas", "", 256, "rows=128 keys=16 items=512 values=256 q_local=0"},
    {"mma:dpas16", "", ANY, "rows=64 keys=16 items=512 values=512 q_local=0"},
    {"mma:dpas", "", ANY, "rows=32 keys=16 items=256 values=512 q_local=0"},

    /* These need no teams, and complete the sizes of programs that were written for 0.1. */
    {"mma:nvidia", "", ANY, "rows=64 keys=32 items=128 values=256 q_local=1"},
    {"mma:cdna", "", ANY, "rows=64 keys=32 items=256 values=256 q_local=0"},
    {"mma:rdna", "", ANY, "rows=64 keys=16 items=128 values=128 q_local=1"},
    {"mma:dpas", "", ANY, "rows=128 keys=32 items=128 values=128 q_local=1"},

    /* 64 rows hold 16 queries of four heads. Splits are twice as long as decode:gpu's, since they may have
       twice the queries, and the workspace holds them all. On gfx90a, 32 keys would spill. */
    {"decode:mma:nvidia", "", 128, "rows=64 keys=64 items=128 values=128 q_local=0 split=512"},
    {"decode:mma:nvidia", "", 192, "rows=64 keys=32 items=128 values=192 q_local=1 split=512"},
    {"decode:mma:nvidia", "sm_90", 256, "rows=64 keys=32 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:nvidia", "sm_90", ANY, "rows=64 keys=32 items=256 values=512 q_local=1 split=512"},
    {"decode:mma:nvidia", "", 256, "rows=64 keys=16 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:nvidia", "", ANY, "rows=32 keys=16 items=256 values=512 q_local=0 split=512"},
    {"decode:mma:cdna", "gfx90a", 128, "rows=64 keys=64 items=256 values=128 q_local=0 split=512"},
    {"decode:mma:cdna", "", 256, "rows=64 keys=32 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:cdna", "gfx94", ANY, "rows=64 keys=16 items=512 values=512 q_local=0 split=512"},
    {"decode:mma:cdna", "", ANY, "rows=64 keys=16 items=256 values=512 q_local=0 split=512"},
    {"decode:mma:rdna3", "", 128, "rows=64 keys=16 items=128 values=128 q_local=0 split=512"},
    {"decode:mma:rdna4", "", 128, "rows=64 keys=32 items=128 values=128 q_local=0 split=512"},
    {"decode:mma:rdna3", "", 256, "rows=64 keys=16 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:rdna3", "", ANY, "rows=16 keys=16 items=256 values=512 q_local=0 split=512"},
    {"decode:mma:rdna4", "", 256, "rows=64 keys=32 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:rdna4", "gfx", ANY, "rows=64 keys=16 items=512 values=512 q_local=0 split=512"},
    {"decode:mma:rdna4", "", ANY, "rows=32 keys=16 items=256 values=512 q_local=0 split=512"},
    {"decode:mma:dpas", "", 192, "rows=64 keys=16 items=64 values=128 q_local=1 split=512"},
    {"decode:mma:dpas", "", 256, "rows=64 keys=16 items=256 values=256 q_local=0 split=512"},
    {"decode:mma:dpas", "", ANY, "rows=64 keys=16 items=512 values=512 q_local=0 split=512"},
};

/* What takes registers that the rows above do not always leave. */
enum { DROPOUT = 1, DENSE_RULES = 2, QUANTISED_KEYS = 4, PAGES = 8, RING = 16, SCORE_TERMS = 32 };

static unsigned burdens_of(const layer *l) {
    return (l->features & CLATTN_WITH_DROPOUT ? DROPOUT : 0) | (allows_dense_rules(l) ? DENSE_RULES : 0) |
           (IS_QUANTISED(l->k_type) || IS_QUANTISED(l->v_type) ? QUANTISED_KEYS : 0) |
           (l->features & CLATTN_WITH_PAGES ? PAGES : 0) | (l->features & CLATTN_WITH_RING ? RING : 0) |
           (l->features & (CLATTN_WITH_SOFTCAP | CLATTN_WITH_ALIBI) ? SCORE_TERMS : 0);
}

/* These come before the main table for a layer with any of the burdens. */
static const struct {
    unsigned burdens;
    preset row;
} lighter_presets[] = {
    {DROPOUT, {"tiled", "dpas16", ANY, "rows=64 keys=64 items=256 across=16 depth=32 values=128"}},
    {DROPOUT, {"tiled", "dpas8", ANY, "rows=128 keys=32 items=256 across=8 depth=16 values=128"}},
    {DROPOUT, {"tiled", "intel", ANY, "rows=32 keys=64 items=256 across=16 depth=32 values=128"}},
    {DENSE_RULES | PAGES, {"tiled", "no dpas", 64, "rows=64 keys=32 items=256 across=8 depth=32 values=128"}},
    {DENSE_RULES | PAGES,
     {"tiled", "no dpas", ANY, "rows=32 keys=32 items=256 across=8 depth=32 values=128"}},
    {DROPOUT, {"tiled", "nvidia", ANY, "rows=64 keys=64 items=256 across=16 depth=32 values=128"}},
    {DROPOUT, {"backward:gpu", "nvidia", ANY, "rows=64 keys=32 items=256 across=16 depth=16 values=128"}},
    {DROPOUT | DENSE_RULES,
     {"backward:mma:dpas8", "", ANY, "rows=64 keys=16 items=64 values=48 q_local=1 v_local=1"}},
    {DROPOUT | DENSE_RULES,
     {"backward:mma:nvidia", "", 128, "rows=64 keys=16 items=128 values=128 q_local=1 v_local=1"}},
    {DROPOUT | DENSE_RULES,
     {"backward:mma:rdna", "", 64, "rows=64 keys=16 items=128 values=64 q_local=0 v_local=0"}},
    {DROPOUT, {"mma:nvidia", "", 128, "rows=64 keys=64 items=128 values=128 q_local=0"}},
    {DROPOUT, {"mma:dpas16", "", 128, "rows=128 keys=16 items=128 values=128 q_local=1"}},
    {DENSE_RULES | QUANTISED_KEYS | PAGES,
     {"mma:dpas16", "", 128, "rows=256 keys=32 items=256 values=128 q_local=1"}},
    {DROPOUT | DENSE_RULES | QUANTISED_KEYS,
     {"mma:dpas8", "", 64, "rows=128 keys=32 items=128 values=128 q_local=1"}},
    {DENSE_RULES, {"mma:dpas8", "", 128, "rows=128 keys=16 items=128 values=128 q_local=1"}},
    {DROPOUT | DENSE_RULES | QUANTISED_KEYS,
     {"mma:rdna", "", 64, "rows=128 keys=32 items=256 values=128 q_local=0 team=2"}},
    {QUANTISED_KEYS, {"mma:nvidia", "sm_90", 128, "rows=256 keys=32 items=256 values=128 q_local=1"}},
    {DENSE_RULES | QUANTISED_KEYS,
     {"mma:nvidia", "", 128, "rows=128 keys=64 items=256 values=128 q_local=0"}},
    {QUANTISED_KEYS,
     {"decode:mma:dpas16", "", 128, "rows=64 keys=16 items=128 values=128 q_local=1 split=512"}},
    /* Or a head of 192 would get the next row, whose shorter tiles it does not need. */
    {DENSE_RULES, {"mma:nvidia", "sm_90", 192, "rows=128 keys=64 items=256 values=256 q_local=1"}},
    {DENSE_RULES, {"mma:nvidia", "sm_90", 256, "rows=128 keys=32 items=256 values=256 q_local=1"}},
};

enum {
    CACHES = PAGES | RING | QUANTISED_KEYS,
    LIGHT = PAGES | RING | SCORE_TERMS,
    ALL = LIGHT | CACHES | DROPOUT | DENSE_RULES
};

typedef struct room {
    unsigned burdens; /* all that it allows */
    int above_dim, max_value_dim;
} room;

/* These come first of all. They fill the registers, so each is only for a layer that it has room for. */
static const struct {
    room room;
    preset row;
} tight_presets[] = {
    /* Here a subgroup of RDNA or DPAS can hold two fragments of rows only in a team. */
    {{0, 32, 64}, {"mma:dpas16", "", 64, "rows=128 keys=32 items=128 values=128 q_local=0 team=2"}},
    {{CACHES, 64, 128}, {"mma:rdna3", "", 128, "rows=128 keys=32 items=256 values=128 q_local=0 team=2"}},
    {{ALL, 64, 128}, {"mma:rdna4", "", 192, "rows=128 keys=32 items=256 values=128 q_local=0 team=2"}},
    {{0, 64, 128}, {"mma:dpas", "", 128, "rows=128 keys=32 items=128 values=128 q_local=1 team=2"}},
    {{CACHES, 64, 128}, {"mma:dpas16", "", 128, "rows=256 keys=32 items=256 values=128 q_local=1 team=2"}},

    /* In MLA, 128 heads then share one or two tiles. */
    {{LIGHT, 256, ANY}, {"mma:rdna", "gfx", ANY, "rows=64 keys=16 items=512 values=512 q_local=0"}},
    {{LIGHT, 256, ANY}, {"mma:dpas8", "", ANY, "rows=64 keys=16 items=512 values=512 q_local=0"}},
    {{LIGHT, 256, ANY},
     {"decode:mma:nvidia", "sm_8", ANY, "rows=64 keys=16 items=256 values=512 q_local=0 split=512"}},
    {{LIGHT, 256, ANY},
     {"decode:mma:nvidia", "sm_12", ANY, "rows=64 keys=16 items=256 values=512 q_local=0 split=512"}},
    {{LIGHT, 256, ANY},
     {"decode:mma:rdna3", "gfx", ANY, "rows=64 keys=16 items=512 values=512 q_local=0 split=512"}},
    {{ALL, 256, ANY},
     {"decode:tiled", "gfx10", ANY,
      "rows=64 keys=16 items=512 across=16 depth=64 values=512 k_local=1 split=512"}},
    {{LIGHT, 256, 512},
     {"decode:tiled", "no dpas", ANY,
      "rows=64 keys=16 items=512 across=16 depth=32 values=512 k_local=1 split=512"}},
    {{ALL, 256, ANY},
     {"decode:tiled", "no dpas", ANY,
      "rows=64 keys=16 items=512 across=16 depth=32 values=256 k_local=1 split=512"}},
};

static bool has_room(const room *r, const layer *l) {
    return greater(l->head_dim, l->value_dim) > r->above_dim && l->value_dim <= r->max_value_dim &&
           !(burdens_of(l) & ~r->burdens);
}

/* Row n of those that hold for the layer, or NULL past the last. */
static const preset *preset_at(const layer *l, size_t n) {
    for (size_t row = 0; row < LENGTH_OF(tight_presets); row++)
        if (has_room(&tight_presets[row].room, l) && n-- == 0)
            return &tight_presets[row].row;
    for (size_t row = 0; row < LENGTH_OF(lighter_presets); row++)
        if (lighter_presets[row].burdens & burdens_of(l) && n-- == 0)
            return &lighter_presets[row].row;
    return n < LENGTH_OF(presets) ? &presets[n] : NULL;
}

static bool names_architecture(const char *scope, const target *t) {
    return *scope && starts_with(t->info.architecture, scope);
}

static bool in_scope(const char *scope, const target *t) {
    char lanes[32] = "";
    append_text(lanes, sizeof lanes, "%d lanes", t->info.vector_width);
    const bool lacks_dpas =
        t->dialect == DIALECT_INTEL && t->info.kind != CLATTN_CPU && !*t->info.matrix_unit;
    const char *unit = lacks_dpas ? "no dpas" : t->info.matrix_unit;
    return !*scope || strstr(t->info.name, scope) || names_architecture(scope, t) ||
           strcmp(unit, scope) == 0 ||
           equal_ignoring_case(scope, t->info.kind == CLATTN_CPU ? lanes : dialect_name(t->dialect));
}

/* Only an architecture's own row may take more than the driver reports. Should the driver refuse it, the
 * later rows still fit. */
static void fit_row(const preset *p, const family *f, target t, const layer *l, tiles *sizes) {
    if (names_architecture(p->scope, &t)) {
        t.info.local_bytes = local_limit(&t);
        t.info.max_group_size = item_limit(&t);
    }
    f->fit(f, &t, l, sizes);
}

bool preset_tiles(const family *f, const target *t, const layer *l, int index, tiles *sizes) {
    for (size_t n = 0; preset_at(l, n); n++) {
        const preset *p = preset_at(l, n);
        const bool applies = starts_with(f->name, p->family) && in_scope(p->scope, t) &&
                             greater(l->head_dim, l->value_dim) <= p->max_dim;
        if (applies && index-- == 0) {
            *sizes = (tiles){0};
            if (parse_tiles(p->tiles, sizes, NULL) != CLATTN_OK)
                return false;
            set_to_default(f->optional_sizes & ~sizes->used, sizes);
            fit_row(p, f, *t, l, sizes);
            return true;
        }
    }
    return false;
}

int first_portable_preset(const family *f, const target *t, const layer *l) {
    tiles sizes;
    for (int index = 0; preset_tiles(f, t, l, index, &sizes); index++)
        if (sizes.size[TILE_ITEMS] <= t->info.max_group_size)
            return index;
    return 0;
}

enum { NOT_GIVEN = -1 };

tiles blank_tiles(const family *f, const target *t, const layer *l) {
    tiles sizes;
    preset_tiles(f, t, l, 0, &sizes);
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        sizes.size[n] = NOT_GIVEN;
    set_to_default(f->optional_sizes, &sizes);
    return sizes;
}

static bool complete_from(const family *f, const target *t, const layer *l, int index, tiles given,
                          tiles *sizes) {
    if (!preset_tiles(f, t, l, index, sizes))
        return false;
    for (int n = 0; n < TILE_SIZE_COUNT; n++)
        sizes->size[n] = given.size[n] == NOT_GIVEN ? sizes->size[n] : given.size[n];
    return true;
}

tiles complete_tiles(const family *f, const target *t, const layer *l, tiles given) {
    tiles sizes;
    recipe r;
    const int first = first_portable_preset(f, t, l); /* nothing is tried after the completed sizes */
    const bool tries_all = f->variant || !suits_cpu(f, t);
    for (int index = first; tries_all && complete_from(f, t, l, index, given, &sizes); index++)
        if (make_recipe(f, t, l, &sizes, &r, NULL) == CLATTN_OK)
            return sizes;
    complete_from(f, t, l, first, given, &sizes);
    return sizes;
}
