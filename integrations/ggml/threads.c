#include "threads.h"

#include <omp.h>

#include "plans.h"

/* After a graph, ggml's OpenMP workers spin for milliseconds, and the driver would get one core. So they are
 * given a lock to wait for. OMP_WAIT_POLICY=passive would put them to sleep at each of ggml's barriers too.
 */
bool with_all_cores(graph_fn compute, struct ggml_cgraph *graph, int threads) {
    if (opencl.info.kind != CLATTN_CPU)
        return compute(graph);
    bool done = false;
    pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(&gate);
#pragma omp parallel num_threads(threads)
    {
        if (omp_get_thread_num() == 0)
            done = compute(graph);
        else
            pthread_rwlock_rdlock(&gate);
        pthread_rwlock_unlock(&gate);
    }
    pthread_rwlock_destroy(&gate);
    return done;
}

bool is_too_small(struct ggml_cgraph *graph) {
    double multiply_adds = 0;
    for (int n = 0; n < ggml_graph_n_nodes(graph); n++) {
        const struct ggml_tensor *op = ggml_graph_node(graph, n);
        if (op->op != GGML_OP_FLASH_ATTN_EXT)
            continue;
        const struct ggml_tensor *k = op->src[SOURCE_K];
        multiply_adds += (double)ggml_nrows(op) * (double)k->ne[1] * (double)(k->ne[0] + op->ne[0]);
    }
    return opencl.shares_memory && multiply_adds < (double)opencl.least_work;
}
