/* Greedy generation with a key-value cache. */
#ifndef GPT2_GENERATE_H
#define GPT2_GENERATE_H

#include "model.h"
#include "tokenise.h"

/* Is told each prompt's tokens as they come, up to but not with the end of the text. */
typedef void token_report(void *context, size_t prompt, int64_t token);

typedef struct generation {
    const tokens *prompts; /* none is empty, and each leaves the model room for the steps */
    size_t prompt_count;
    int64_t steps;
    size_t micro_batches;    /* at most */
    const char *logits_path; /* if set, gets [prompts, steps, vocabulary] */
    token_report *report;
    void *context;
} generation;

MW_CHECK mw_status generate(model *m, const generation *plan, mw_error *err);

#endif
