/* A kernel family: an OpenCL source, and the rules for its sizes. Nothing here calls OpenCL. */
#ifndef CLATTN_FAMILIES_FAMILY_H
#define CLATTN_FAMILIES_FAMILY_H

#include "host/args/call.h"
#include "host/families/target.h"
#include "host/families/tiles.h"

/* What every GPU has. */
enum { PORTABLE_LOCAL_BYTES = 32 * 1024 };

/* The most queries of a sequence that decode:mma and decode:tiled serve. */
enum { FEW_IN_ONE_TILE = 16 };

/* The kernels that a family's program may hold. */
typedef enum kernel_role {
    KERNEL_ATTEND,
    KERNEL_BLOCK_MASK,
    KERNEL_COMBINE,
    KERNEL_PREPARE_ROWS,
    KERNEL_QUERY_GRADIENTS,
    KERNEL_KEY_GRADIENTS,
    KERNEL_REMOVE_DRIFT,
    KERNEL_DRAFT_GRADIENTS,
    KERNEL_SINK_GRADIENTS,
    KERNEL_ROLE_COUNT
} kernel_role;

/* Bit n: the kernel has operand n as a parameter. */
typedef uint64_t signature;
#define OPERAND_BIT(name)                                                                                    \
    | UINT64_C(1) << OPERAND_##name /* NOLINT(bugprone-macro-parentheses): part of a list */
#define SIGNATURE(own_tensors)                                                                               \
    (0 COMMON_TENSORS(OPERAND_BIT) own_tensors(OPERAND_BIT) FOR_EACH_ARRAY(OPERAND_BIT))

/* All that it takes to build and launch one kernel. */
typedef struct recipe {
    const char *name, *source;
    const char *mask_fn; /* or NULL */
    char options[800];
    signature signature;
    tiles tiles;       /* in use: `configure` may shrink them to the device's memory */
    tiles given_tiles; /* as they were asked for */
    int items;         /* per work-group */
    int row_step;      /* a launch may use fewer rows per tile, in steps of this */
    int slices;        /* work-groups that share one tile's value columns */
    int query_slices;  /* those of query_gradients, if they are fewer; otherwise 0 */
    int local_bytes;   /* the kernel asserts this figure, as it does pause_quads */
    double slowness;   /* against a tuned kernel in float32: it bounds the work of one launch */
    int pause_quads;   /* that a work-item keeps between the legs of a walk; 0 if it has no legs */
    int leg_tiles;     /* for a check of the legs; otherwise 0, and they follow from the budget */
    int few; /* a decode kernel splits the keys of sequences with this many queries at most; else 0 */
    bool packs_queries; /* a GPU decode kernel whose tile has rows for all of those */
    bool emulated;
    clattn_type compute_type;               /* what it rounds to for its products, or 0 */
    bool heeds_stop;                        /* it reads the caller's stop itself, between tiles */
    bool bundles;                           /* a work-group can take several key heads */
    bool combines;                          /* its splits itself, in the same launch */
    bool surveys;                           /* it finds the tiles that dense rules hide, with no block mask */
    bool keeps_dkv_in_workspace;            /* a backward kernel gathers dK and dV in the workspace */
    const char *kernels[KERNEL_ROLE_COUNT]; /* their names, or NULL */
    int registers;                          /* that a work-item needs for its results alone */
} recipe;

typedef struct family family;
struct family {
    const char *name;
    const char *source;
    const void *variant;
    bool decodes, differentiates, makes_block_mask;

    /* Whether plans pick it unasked on this device. */
    bool (*suits)(const family *f, const target *t);

    /* Why they do not pick it for this layer, though it can serve it; NULL if they do. Optional. */
    const char *(*drawback)(const layer *l);

    /* Why it cannot serve this layer here at any size; NULL if it can. Optional. */
    const char *(*objection)(const target *t, const layer *l);

    /* Completes a recipe from its tiles, or says why they are not valid. */
    const char *(*configure)(const family *f, const target *t, const layer *l, recipe *r);

    /* Adapts built-in sizes to a layer and a device that they were not chosen for. */
    void (*fit)(const family *f, const target *t, const layer *l, tiles *sizes);

    /* The sizes that tuning tries, as pick_tiles reads them. */
    const char *search_space;

    /* Bit n: `fit` takes size n from the heads that share a key, which a line of the tuning file does not
     * name. */
    unsigned by_head_ratio;

    /* Bit n: it has size n, which is optional. Where that is not given, no preset completes it. */
    unsigned optional_sizes;
};

/* For the `suits` and `objection` of several families. */
bool suits_any(const family *f, const target *t);
bool suits_cpu(const family *f, const target *t);
const char *objection_off_cpu(const target *t, const layer *l);

/* Whether `blocked` multiplies bf16 in pairs unasked. */
bool suits_pairs(const target *t, const layer *l);

extern const family simple_family, blocked_family, tiled_family;
extern const family decode_cpu_family, decode_gpu_family, decode_tiled_family;
extern const family backward_cpu_family, backward_gpu_family;
/* Each has a family for every matrix unit. */
extern const family mma_families[], decode_mma_families[], backward_mma_families[];
extern const size_t mma_family_count;

/* All forward families; NULL past the last. */
const family *family_at(size_t index);

/* The families that plans try unasked, for many queries or to decode, best first; NULL past the last. For
 * many queries there is always one. */
const family *automatic_family(const target *t, const layer *l, bool decodes, int index);

clattn_status find_family(const char *name, const target *t, const family **found, clattn_error *error);

clattn_status check_family(const family *f, const target *t, const layer *l, clattn_error *error);

/* The built-in sizes, best first. Returns false past the last; there is always one. */
bool preset_tiles(const family *f, const target *t, const layer *l, int index, tiles *sizes);

/* The index of the first built-in sizes with no more work-items than the driver reports. */
int first_portable_preset(const family *f, const target *t, const layer *l);

/* For sizes of which only some are given. Parse those into blank tiles, and the rest are then completed from
 * the built-in ones. A GPU kernel's depend on each other, so it takes the first that are valid beside those
 * given. */
tiles blank_tiles(const family *f, const target *t, const layer *l);
tiles complete_tiles(const family *f, const target *t, const layer *l, tiles given);

clattn_status make_recipe(const family *f, const target *t, const layer *l, const tiles *sizes, recipe *r,
                          clattn_error *error);

/* Refuses a recipe whose build options were cut to fit. */
clattn_status check_options(const recipe *r, clattn_error *error);

/* A source without tiles. */
typedef struct plain_kernel {
    const char *name, *source;
    signature signature;
    int cpu_lanes; /* of its vectors on a CPU, or 0 if it has none */
} plain_kernel;
extern const plain_kernel append_kernel, dbias_kernel, drafts_kernel, merge_kernel, pairs_kernel,
    weights_kernel;

recipe make_plain_recipe(const plain_kernel *k, const target *t, const layer *l);

/* Lets the kernel take a long walk in legs, on a device that needs that. See cl/common/legs.h. */
void allow_legs(const target *t, int pause_quads, recipe *r);

/* The local memory of cl/gpu/dropout_tile.h. */
int dropped_bytes(const layer *l, const tiles *sizes);

/* That of one query in query_states, of cl/gpu/backward_pairs.h. */
enum { QUERY_STATE_BYTES = sizeof(key_ranges) + 3 * sizeof(float) };

/* Splits the columns evenly into slices of at most TILE_VALUES, each a multiple of `unit` wide. */
int even_slice_width(int columns, const tiles *sizes, int unit);
void define_slices(int columns, int width, recipe *r);

#endif
