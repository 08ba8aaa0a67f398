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

/* bounds.c */
void empty_extents(void **state);
void garbage_in_device_tables(void **state);

#endif
