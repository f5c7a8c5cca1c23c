/* A checkpoint of a tiny GPT-2 with random weights, which are the same on every run. It has 5
 * layers, 4 heads and 48 positions, and no split cuts its vocabulary or its inner width evenly. */
#ifndef MW_TESTS_GPT2_TINY_H
#define MW_TESTS_GPT2_TINY_H

#include <milkweed/status.h>

/* A byte's token is its value. These come after. */
enum {
    TINY_HE = 256,
    TINY_T, /* " t" */
    TINY_THE,
    TINY_AA,
    TINY_AAAA,
    TINY_E_ACUTE,
    TINY_TWO_SPACES,
    TINY_END_OF_TEXT,
    TINY_VOCABULARY = 269 /* the last few have no text */
};

/* The folder must exist. `prefix` starts the tensors' names. */
MW_CHECK mw_status tiny_write(const char *folder, const char *prefix, mw_error *err);

#endif
