/* What every kernel must pass. Each case's state is a layer, and if that has a backward kernel, the case
 * checks gradients too. */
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
void ties_among_huge_scores(void **state);
void scales_of_any_size(void **state);
void softcaps_of_any_size(void **state);
void keys_hidden_by_the_dense_mask(void **state);
void keys_hidden_by_the_bias(void **state);
void what_the_bias_hides_changes_no_bit(void **state);
void the_lowest_bias_hides_nothing(void **state);
void the_lowest_bias_survives_its_scale(void **state);
void ties_among_drafts(void **state);

/* batches.c */
void packed_batches(void **state);
void one_long_sequence_among_short_ones(void **state);
void batch_invariance(void **state);
void nan_stays_in_its_sequence(void **state);

/* caches.c */
void pages_of_any_size(void **state);
void pages_hidden_by_the_dense_mask(void **state);
void rings_around_each_wrap(void **state);
void long_caches_with_sinks(void **state);
void values_inside_the_keys(void **state);

/* summaries.c */
void patchy_dense_masks(void **state);
void patchy_biases(void **state);
void islands_in_a_long_cache(void **state);
void documents_by_mask_fn(void **state);
void mask_fn_gets_every_variable(void **state);

/* training.c */
void dropout_keeps_the_documented_keys(void **state);
void dropout_does_not_depend_on_storage(void **state);
void weights_explain_the_output(void **state);
void drafts_show_one_key_a_step(void **state);
void drafts_under_every_option(void **state);

/* gradients.c */
void gradients_repeat_bit_for_bit(void **state);
void gradients_of_parts_add_up(void **state);
void gradients_of_any_size(void **state);
void keys_with_a_large_shared_part(void **state);

/* addresses.c */
void addresses_past_4_gib(void **state);
void nothing_is_read_past_the_end(void **state);

/* million.c */
void a_million_keys(void **state);
void a_million_queries(void **state);

/* long_sums.c */
void small_terms_add_up(void **state);
void creeping_scores(void **state);
void small_gradients_add_up(void **state);
void a_million_small_terms_add_up(void **state);
void the_output_may_replace_q(void **state);

/* bad_tables.c */
void bad_tables_of_lengths(void **state);
void bad_tables_of_offsets(void **state);
void bad_tables_of_caches(void **state);
void bad_tables_at_once(void **state);

/* empty.c */
void empty_extents(void **state);
void queries_that_see_nothing(void **state);

#endif
