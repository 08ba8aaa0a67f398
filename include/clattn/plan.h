/* A plan holds the kernels that were compiled for one attention layer's types, head sizes and features.
 * Lengths and masks are arguments of each call, so a growing sequence never causes a compilation. */
#ifndef CLATTN_PLAN_H
#define CLATTN_PLAN_H

#include <clattn/device.h>

CLATTN_BEGIN_DECLS

#define CLATTN_MAX_HEAD_DIM 576

typedef struct clattn_plan clattn_plan;

/* An implementation that lives in another library: see clblast.h. */
typedef struct clattn_backend clattn_backend;

/* Features are options that must be compiled into a plan, because they make the kernels slower to run or to
 * compile. A call may use any of its plan's features, but does not have to. */
enum {
    CLATTN_WITH_SOFTCAP = 1 << 0,
    CLATTN_WITH_ALIBI = 1 << 1,
    CLATTN_WITH_MASK = 1 << 2, /* a dense mask; structured masks need no feature */
    CLATTN_WITH_BIAS = 1 << 3,
    CLATTN_WITH_PAGES = 1 << 4,
    CLATTN_WITH_RING = 1 << 5,
    /* Adds a decode kernel, with split-KV, for sequences that have only a few queries. Calls may then need a
     * workspace. A plan that names its kernel uses only that kernel, unless it names decode_kernel too. */
    CLATTN_WITH_DECODE = 1 << 6,
    CLATTN_WITH_MERGE = 1 << 7,    /* for clattn_merge */
    CLATTN_WITH_BACKWARD = 1 << 8, /* for clattn_backward */
    CLATTN_WITH_DROPOUT = 1 << 9,
    CLATTN_WITH_WEIGHTS = 1 << 10,
    CLATTN_WITH_DRAFTS = 1 << 11,
    CLATTN_WITH_BIAS_SCALES = 1 << 12,
    CLATTN_WITH_DBIAS = 1 << 13 /* for the bias's gradient; needs CLATTN_WITH_BIAS and CLATTN_WITH_BACKWARD */
};

typedef struct clattn_plan_options {
    size_t size;

    int32_t heads;     /* query heads; required */
    int32_t kv_heads;  /* for GQA; default `heads`. Query head h reads h / (heads / kv_heads) */
    int32_t head_dim;  /* of Q and K, 1 to CLATTN_MAX_HEAD_DIM; required */
    int32_t value_dim; /* of V and the output; default head_dim */

    clattn_type type;      /* of Q and the output; default CLATTN_F32 */
    clattn_type k_type;    /* default `type` */
    clattn_type v_type;    /* default `k_type` */
    clattn_type bias_type; /* default CLATTN_F32 */

    uint32_t features; /* CLATTN_WITH_... */

    /* One of the names from clattn_kernel_name. "mma", "decode" and "decode:mma" stand for the variant that
     * suits the device. The default is the fastest kernel that compiles and passes its check. If you name a
     * kernel and it does not, creating the plan fails. */
    const char *kernel;

    /* Tile sizes for the named kernel, written as in clattn_plan_info: "rows=96 keys=48". A size that you
     * leave out keeps its built-in value. The default is the tuned sizes if there are any, and otherwise the
     * built-in ones. */
    const char *tiles;

    const clattn_backend *backend; /* instead of `kernel` */

    /* A programmable mask: an OpenCL C expression that is true where a key is visible, such as "aux[p] ==
     * aux[j]". It may use the ints b (sequence), h (query head), i (query), p (the query's position) and j
     * (key), and the call's int32 array aux. floor_div(a, b) and floor_mod(a, b) are Python's // and %. It is
     * evaluated only for pairs that the other rules allow. If it does not compile, the status is
     * CLATTN_INVALID_ARGUMENT, with the compiler's message.
     *
     * It is compiled into the kernel, and nothing checks its reads of aux. Never build it from untrusted
     * input. */
    const char *mask_fn;

    /* Like `tiles`, but for the backward kernel. That is "backward:gpu" if the forward kernel is one for
     * GPUs, and "backward:cpu" if it is one for CPUs. If the forward kernel is "mma", it is usually
     * "backward:mma", but sizes without q_local or v_local select "backward:gpu". */
    const char *backward_tiles;

    /* Allows kernels to round Q, K, V and the weights to this type for their products. Sums stay in f32. With
     * CLATTN_F16 or CLATTN_BF16, a GPU's matrix unit can serve f32 queries, or keys of another type than the
     * queries. Inputs must then be within that type's range. CLATTN_F32 forbids all such rounding, and so
     * the matrix unit. CLATTN_Q8_0 lets a CPU with AVX2 decode q8_0 and q4_0 keys with integer products.
     *
     * The backward pass may round dout and the scores' gradients in the same way. By default, only the
     * weights, the scores' gradients and the values of quantised K and V may be rounded, to `type`. */
    clattn_type compute_type;
    int32_t reserved; /* must be 0 */

    /* Like `kernel`, but for the one that CLATTN_WITH_DECODE adds. Its name starts with "decode". */
    const char *decode_kernel;
} clattn_plan_options;

/* The first plan for a given layer and device compiles its kernels, which takes seconds, and checks them
 * against a computation on the host. The binaries and the result of the check are cached on disk, so later
 * plans take milliseconds. */
CLATTN_API clattn_status clattn_plan_create(clattn_device *device, const clattn_plan_options *options,
                                            clattn_plan **plan, clattn_error *error);

/* Work that is already enqueued runs to its end. */
CLATTN_API void clattn_plan_release(clattn_plan *plan);

typedef enum clattn_kernel_kind {
    CLATTN_FORWARD_KERNEL = 0,  /* every plan has one; it is the named kernel or the backend, if given */
    CLATTN_DECODE_KERNEL = 1,   /* with CLATTN_WITH_DECODE */
    CLATTN_BACKWARD_KERNEL = 2, /* with CLATTN_WITH_BACKWARD */
    /* Some plans with a decode kernel have this too. It then takes the sequences that have one query. */
    CLATTN_ONE_QUERY_KERNEL = 3
} clattn_kernel_kind;

/* Describes one of a plan's kernels. If the plan has no such kernel, the strings are empty and the other
 * fields are 0. */
typedef struct clattn_plan_info {
    size_t size;
    char kernel[32]; /* its name */
    char tiles[96];
    int32_t tile_rows;   /* the most queries that one work-group takes */
    int32_t tile_keys;   /* the keys that it takes in one step */
    int32_t max_queries; /* per sequence: CLATTN_MAX_LENGTH, except for the kernels that decode */
    bool emulated;       /* the kernel's matrix unit or instruction is emulated: correct, but slow */
    bool tuned;          /* the sizes came from the tuning file */
    bool cached;         /* the binary came from the cache */
} clattn_plan_info;

/* Fills `info`. Set info->size first. */
CLATTN_API clattn_status clattn_plan_describe(const clattn_plan *plan, clattn_kernel_kind kind,
                                              clattn_plan_info *info, clattn_error *error);

/* Asks whether the device supports a plan with these options, without compiling anything. It fails where
 * clattn_plan_create would refuse them, with the same message. Otherwise `info`, which may be NULL, describes
 * the kernel that the plan would get, and info->cached says whether it has been compiled before. It does not
 * notice if PoCL's own cache has been deleted since.
 *
 * Only the driver can find out that a mask_fn does not compile, or that a kernel fails its check. The plan
 * then fails, or gets another kernel. A failed check is remembered, and counts in later answers. */
CLATTN_API clattn_status clattn_plan_query(const clattn_device *device, const clattn_plan_options *options,
                                           clattn_kernel_kind kind, clattn_plan_info *info,
                                           clattn_error *error);

/* The most queries in a sequence that any decode kernel of the running library serves, on any device. If all
 * your sequences have more, leave out CLATTN_WITH_DECODE to save its compilation. */
CLATTN_API int32_t clattn_max_decode_queries(void);

/* The name of kernel number `index`, such as "blocked" or "mma:nvidia". Returns NULL after the last one.
 * Backward kernels are not listed, because a plan derives them from its forward kernel. */
CLATTN_API const char *clattn_kernel_name(size_t index);

CLATTN_END_DECLS

#endif
