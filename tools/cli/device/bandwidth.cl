/* Nothing but reads. Both kernels give each work-item LOADS vectors of type LANES a trip. */

/* Memory that was never written may be one shared page, and regular contents may be stored compressed. */
kernel void scribble(global LANES *data, int trips) {
    const size_t width = get_local_size(0), count = (size_t)trips * LOADS;
    const size_t first = get_group_id(0) * count * width + get_local_id(0);
    LANES noise = (LANES)((uint)first);
    noise.s0123 += (uint4)(0, 1, 2, 3);
    for (size_t n = 0; n < count; n++) {
        noise = (noise ^ noise >> 15) * 0x2c1b3c6dU + 1;
        data[first + n * width] = noise;
    }
}

/* A CPU streams faster when asked ahead, and OpenCL's own prefetch does nothing on CPU runtimes. */
#if defined(__x86_64__) || defined(__aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
#else
#define PREFETCH(address)
#endif

/* A group reads its share of the buffer as `streams` runs side by side. The sum decides about a store that
 * hardly ever happens, so that the compiler can drop nothing and no writes compete with the reads. */
kernel void stream(global LANES *data, int trips, int streams, int ahead) {
    const size_t width = get_local_size(0), step = LOADS / streams * width, run = trips * step;
    global const LANES *next = data + get_group_id(0) * streams * run + get_local_id(0);
    size_t offsets[LOADS];
#pragma unroll
    for (int load = 0; load < LOADS; load++)
        offsets[load] = load % streams * run + load / streams * width;

    LANES sum = 0;
    for (int trip = 0; trip < trips; trip++, next += step) {
#pragma unroll
        for (int load = 0; load < LOADS; load++) {
            PREFETCH((size_t)(next + offsets[load]) + ahead);
            sum += next[offsets[load]];
        }
    }
    const union {
        LANES vector;
        uint lanes[vec_step(LANES)];
    } parts = {sum};
    uint total = 0;
    for (int lane = 0; lane < vec_step(LANES); lane++)
        total += parts.lanes[lane];
    if (total == 0)
        data[get_global_id(0)] = sum;
}
