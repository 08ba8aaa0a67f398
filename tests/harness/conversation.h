/* Sequences that go through the cache helper in steps. Every step must give the rows that the oracle gives
 * for one pass over the whole sequences.
 *
 *     conversation c = conversation_open(layer, &options, 60);
 *     conversation_attend(&c, TOKENS(20));
 *     conversation_attend(&c, (portion){.rows = 3, .left_pad = {0, 2}});
 *     conversation_close(&c);
 */
#ifndef HARNESS_CONVERSATION_H
#define HARNESS_CONVERSATION_H

#include "harness/trial.h"

typedef struct conversation {
    clattn_cache *cache;
    clattn_cache_options options;
    layer inputs; /* the plan's layer, but with the type that new keys and values come in */
    trial whole;  /* all tokens as they come in, and the results expected of them */
    int lengths[MAX_BATCH];
    bool on_host; /* where the next steps' tensors lie */
} conversation;

/* A step's rows, and how many of them each sequence leaves out at either end. */
typedef struct portion {
    int rows;
    int left_pad[MAX_BATCH], right_pad[MAX_BATCH];
} portion;

#define TOKENS(count) ((portion){.rows = (count)})

/* Sequences of `length` random tokens. The conversation must not move once it has made a step. */
conversation conversation_open(const layer *l, const clattn_cache_options *given, int length);
void conversation_close(conversation *c);

/* Asks the oracle again, after a change to the whole problem. */
void conversation_update(conversation *c);

/* Takes a sequence back to `length` and gives it other tokens from there on. The cache is not told. */
void conversation_rewrite(conversation *c, int b, int length);

/* The next tokens as a staged trial, whose expected results are set. It moves the lengths on. */
trial conversation_step(conversation *c, portion p);

/* Checks and frees a step that has been run. */
void conversation_finish(const conversation *c, trial *step);

/* Makes a step, runs it through the cache and finishes it. */
void conversation_attend(conversation *c, portion p);

/* Steps of one token, until the longest sequence has `length`. */
void conversation_decode_to(conversation *c, int length);

clattn_cache_info conversation_describe(const conversation *c, int b);

#endif
