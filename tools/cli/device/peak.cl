/* Nothing but multiply-adds. Each work-item advances CHAINS independent registers of type LANES, enough to
 * hide the instruction's latency, by ROUNDS steps a trip. The factors are arguments and the sum is stored,
 * so that the compiler can drop nothing. */
kernel void multiply_add(global LANES *sums, float factor, float addend, int trips) {
    LANES chains[CHAINS];
    const LANES first = sums[get_global_id(0)];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        chains[chain] = first + (float)chain;

    for (int trip = 0; trip < trips; trip++) {
#pragma unroll
        for (int round = 0; round < ROUNDS; round++) {
#pragma unroll
            for (int chain = 0; chain < CHAINS; chain++)
                chains[chain] = chains[chain] * factor + addend;
        }
    }

    LANES sum = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        sum += chains[chain];
    sums[get_global_id(0)] = sum;
}
