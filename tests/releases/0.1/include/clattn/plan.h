/* A plan is a kernel compiled for one attention layer's types, head sizes and features. Lengths and masks
 * are arguments of each call, so a growing sequence never compiles anything. */
#ifndef CLATTN_PLAN_H
#define CLATTN_PLAN_H

#include <clattn/device.h>

CLATTN_BEGIN_DECLS

#define CLATTN_MAX_HEAD_DIM 576

typedef struct clattn_plan clattn_plan;

/* An implementation that lives in another library: see clblast.h. */
typedef struct clattn_backend clattn_backend;

/* What costs time in the kernel, or to compile. A call may use what its plan names, and need not. */
enum {
    CLATTN_WITH_SOFTCAP = 1 << 0,
    CLATTN_WITH_ALIBI = 1 << 1,
    CLATTN_WITH_MASK = 1 << 2, /* the dense one: structured masks need no feature */
    CLATTN_WITH_BIAS = 1 << 3,
    CLATTN_WITH_PAGES = 1 << 4,
    CLATTN_WITH_RING = 1 << 5,
    /* A second kernel, which serves each sequence of a few queries at the speed of memory. Calls may then
     * need a workspace. A plan with a named kernel uses that one alone. */
    CLATTN_WITH_DECODE = 1 << 6,
    CLATTN_WITH_MERGE = 1 << 7,    /* for clattn_merge */
    CLATTN_WITH_BACKWARD = 1 << 8, /* for clattn_backward */
    CLATTN_WITH_DROPOUT = 1 << 9,
    CLATTN_WITH_WEIGHTS = 1 << 10,
    CLATTN_WITH_DRAFTS = 1 << 11
};

typedef struct clattn_plan_options {
    size_t size;

    int32_t heads;     /* of the queries; required */
    int32_t kv_heads;  /* divides `heads`, the default. Query head h reads h / (heads / kv_heads) */
    int32_t head_dim;  /* of Q and K, 1 to CLATTN_MAX_HEAD_DIM; required */
    int32_t value_dim; /* of V and the output; default head_dim */

    clattn_type type;      /* of Q and the output; default CLATTN_F32 */
    clattn_type k_type;    /* default `type` */
    clattn_type v_type;    /* default `k_type` */
    clattn_type bias_type; /* default CLATTN_F32 */

    uint32_t features; /* CLATTN_WITH_... */

    /* One of clattn_kernel_name's names, or "mma" or "decode" for the device's own of those. The default is
     * the fastest kernel that builds and passes its check; a named one that does not is an error. */
    const char *kernel;

    /* Tile sizes for the named kernel, as clattn_plan_info spells them: "rows=96 keys=48". Sizes that are
     * left out keep their built-in value. Default: the tuned sizes if any, else the built-in ones. */
    const char *tiles;

    const clattn_backend *backend; /* in place of `kernel` */

    /* A programmable mask: an OpenCL C expression that is true where a key is visible, such as
     * "aux[p] == aux[j]". It may use the ints b (sequence), h (query head), i (query), p (its position) and
     * j (key), and the call's int32 array aux. It is evaluated only for pairs that the other rules allow.
     * It is code, trusted like your own: nothing checks its reads of aux. If it does not compile, the status
     * is CLATTN_INVALID_ARGUMENT, with the compiler's message. */
    const char *mask_fn;

    /* As `tiles`, for the kernel of CLATTN_WITH_BACKWARD. That is "backward:gpu" beside a kernel for GPUs,
     * and "backward:cpu" beside one for CPUs. */
    const char *backward_tiles;
} clattn_plan_options;

/* The first plan of its kind on a device compiles its kernels, which takes seconds, and checks the main ones
 * against a computation on the host. The binary and the verdict are cached, so later ones take
 * milliseconds. */
CLATTN_API clattn_status clattn_plan_create(clattn_device *device, const clattn_plan_options *options,
                                            clattn_plan **plan, clattn_error *error);

/* Work that is already enqueued runs to its end. */
CLATTN_API void clattn_plan_release(clattn_plan *plan);

typedef enum clattn_kernel_kind {
    CLATTN_FORWARD_KERNEL = 0, /* every plan has one, which is the named kernel or the backend if given */
    CLATTN_DECODE_KERNEL = 1,  /* of CLATTN_WITH_DECODE */
    CLATTN_BACKWARD_KERNEL = 2 /* of CLATTN_WITH_BACKWARD */
} clattn_kernel_kind;

/* One of a plan's kernels. If the plan lacks it, the strings are empty and the rest is 0. */
typedef struct clattn_plan_info {
    size_t size;
    char kernel[32]; /* its name */
    char tiles[96];
    int32_t tile_rows;   /* the most queries that one work-group takes */
    int32_t tile_keys;   /* the keys that it takes in one step */
    int32_t max_queries; /* of a sequence that it serves: CLATTN_MAX_LENGTH, but for CLATTN_DECODE_KERNEL */
    bool emulated;       /* the device lacks the kernel's matrix unit or instruction: right, and slow */
    bool tuned;          /* the sizes came from the tuning file */
    bool cached;         /* the binary came from the cache */
} clattn_plan_info;

/* Fills `info`, whose `size` you set. */
CLATTN_API clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_kernel_kind kind,
                                              clattn_plan_info *info, clattn_error *error);

/* No decode kernel of the running library serves a sequence of more queries, on any device. If all yours are
 * longer, leave out CLATTN_WITH_DECODE and spare its compilation. */
CLATTN_API int32_t clattn_max_decode_queries(void);

/* The names of the kernels ("simple", "blocked", "tiled", "mma:nvidia", "decode:cpu", ...), then NULL. */
CLATTN_API const char *clattn_kernel_name(size_t index);

CLATTN_END_DECLS

#endif
