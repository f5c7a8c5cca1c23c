/* A checkpoint's config.json. */
#ifndef GPT2_CONFIG_H
#define GPT2_CONFIG_H

#include <milkweed/status.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct config {
    int64_t vocabulary, positions, width, inner_width, heads, layers;
    int64_t end_of_text; /* -1 if there is no such token */
    double epsilon;
    bool exact_gelu;
    bool tied; /* whether the tokens' embeddings also give the logits */
} config;

MW_CHECK mw_status config_read(const char *folder, config *c, mw_error *err);

#endif
