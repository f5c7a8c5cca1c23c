/* A folder's model.safetensors: the weights' names, sizes and placements. */
#ifndef GPT2_CHECKPOINT_H
#define GPT2_CHECKPOINT_H

#include "model.h"

typedef struct checkpoint {
    const char *folder;
    mw_tensor_file *file; /* for the caller to destroy, even if opening fails */
    const char *prefix;   /* of the names: some files have "transformer." */
} checkpoint;

/* Checks that it has every weight of such a model. */
MW_CHECK mw_status checkpoint_open(checkpoint *c, const char *folder, const config *wanted,
                                   mw_error *err);

/* Gives each rank its shards, as float32. */
MW_CHECK mw_status checkpoint_load(const checkpoint *c, model *m, mw_error *err);

/* Writes it again, with the model's weights, to a folder that exists and may be its own. */
MW_CHECK mw_status checkpoint_save(const checkpoint *c, const model *m, const char *folder,
                                   mw_error *err);

#endif
