/* What every kernel must pass. Each case's state is a layer. */
#ifndef DEVICE_CASES_H
#define DEVICE_CASES_H

/* masks.c */
void every_small_mask(void **state);
void masks_at_the_ends_of_the_int_range(void **state);
void lengths_at_tile_edges(void **state);
void masks_at_tile_edges(void **state);

/* scores.c */
void random_problems(void **state);
void huge_scores(void **state);
void keys_hidden_by_the_dense_mask(void **state);
void keys_hidden_by_the_bias(void **state);
void the_lowest_bias_hides_nothing(void **state);

/* batches.c */
void packed_batches(void **state);
void batch_invariance(void **state);

/* caches.c */
void pages_of_any_size(void **state);
void pages_hidden_by_the_dense_mask(void **state);
void rings_around_each_wrap(void **state);
void long_caches_with_sinks(void **state);

/* summaries.c */
void patchy_dense_masks(void **state);
void patchy_biases(void **state);
void documents_by_mask_fn(void **state);
void mask_fn_gets_every_variable(void **state);

/* bad_tables.c */
void bad_tables(void **state);

/* bounds.c */
void empty_extents(void **state);
void garbage_in_device_tables(void **state);

#endif
