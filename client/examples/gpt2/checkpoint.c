#include "checkpoint.h"

#include "folder.h"

#include <milkweed/tensor_io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FILE_NAME "model.safetensors"

typedef struct kind {
    const char *name;
    const char *sizes; /* a letter each: see size_of */
    const char *placements;
} kind;

/* A file has a layer's matrices as [inputs, outputs], and the 3 and the w of "3w" as one dimension.
 * Apart, they let each rank have the queries, keys and values of the same heads. */
static const kind layer_kinds[LAYER_WEIGHTS] = {
    [NORM_1] = {"ln_1.weight", "w", ""},
    [NORM_1_BIAS] = {"ln_1.bias", "w", ""},
    [QKV] = {"attn.c_attn.weight", "w3w", "tp=shard(2)"},
    [QKV_BIAS] = {"attn.c_attn.bias", "3w", "tp=shard(1)"},
    [MIX] = {"attn.c_proj.weight", "ww", "tp=shard(0)"},
    [MIX_BIAS] = {"attn.c_proj.bias", "w", ""},
    [NORM_2] = {"ln_2.weight", "w", ""},
    [NORM_2_BIAS] = {"ln_2.bias", "w", ""},
    [UP] = {"mlp.c_fc.weight", "wi", "tp=shard(1)"},
    [UP_BIAS] = {"mlp.c_fc.bias", "i", "tp=shard(0)"},
    [DOWN] = {"mlp.c_proj.weight", "iw", "tp=shard(0)"},
    [DOWN_BIAS] = {"mlp.c_proj.bias", "w", ""},
};

static const kind entry_kinds[ENTRY_WEIGHTS] = {
    [TOKENS] = {"wte.weight", "vw", "tp=shard(0)"},
    [POSITIONS] = {"wpe.weight", "pw", ""},
};

static const kind exit_kinds[EXIT_WEIGHTS] = {
    [NORM] = {"ln_f.weight", "w", ""},
    [NORM_BIAS] = {"ln_f.bias", "w", ""},
    [HEAD] = {"lm_head.weight", "vw", "tp=shard(0)"},
};

typedef struct weight {
    char name[64];
    const char *placements;
    mw_array held, stored; /* its sizes in the model and in the file */
} weight;

static int64_t size_of(const config *c, char letter) {
    return letter == 'v'   ? c->vocabulary
           : letter == 'p' ? c->positions
           : letter == 'w' ? c->width
           : letter == 'i' ? c->inner_width
                           : 3;
}

static size_t count_weights(const config *c) {
    return ENTRY_WEIGHTS + (size_t)c->layers * LAYER_WEIGHTS + EXIT_WEIGHTS;
}

/* The weights are numbered as those of all the stages, end to end. */
static const kind *name_weight(const checkpoint *c, const config *model_config, size_t number,
                               weight *w) {
    size_t exit_start = count_weights(model_config) - EXIT_WEIGHTS;
    if (number >= ENTRY_WEIGHTS && number < exit_start) {
        const kind *k = &layer_kinds[(number - ENTRY_WEIGHTS) % LAYER_WEIGHTS];
        snprintf(w->name, sizeof w->name, "%sh.%zu.%s", c->prefix,
                 (number - ENTRY_WEIGHTS) / LAYER_WEIGHTS, k->name);
        return k;
    }
    const kind *k = number < exit_start ? &entry_kinds[number] : &exit_kinds[number - exit_start];
    if (k == &exit_kinds[HEAD] && model_config->tied)
        k = &entry_kinds[TOKENS];
    snprintf(w->name, sizeof w->name, "%s%s", k == &exit_kinds[HEAD] ? "" : c->prefix, k->name);
    return k;
}

static weight describe(const checkpoint *c, const config *model_config, size_t number) {
    weight w = {0};
    const kind *k = name_weight(c, model_config, number, &w);
    w.placements = k->placements;
    for (const char *letter = k->sizes; *letter; letter++) {
        int64_t size = w.held.sizes[w.held.dims++] = size_of(model_config, *letter);
        if (letter > k->sizes && letter[-1] == '3')
            w.stored.sizes[w.stored.dims - 1] *= size;
        else
            w.stored.sizes[w.stored.dims++] = size;
    }
    return w;
}

static mw_status check_weight(const checkpoint *c, const weight *w, mw_error *err) {
    const mw_array *wanted = &w->stored;
    size_t index;
    mw_array found;
    char sizes[64];
    MW_TRY(mw_tensor_file_find(c->file, w->name, &index, err));
    MW_TRY(mw_tensor_file_describe(c->file, index, &found, err));
    if (found.dtype != MW_FLOAT32 && found.dtype != MW_FLOAT16 && found.dtype != MW_BFLOAT16 &&
        found.dtype != MW_FLOAT64)
        return MW_FAIL(err, MW_WRONG_DTYPE, "%s/" FILE_NAME ": %s is %s, not floating-point",
                       c->folder, w->name, mw_dtype_name(found.dtype));
    if (found.dims == wanted->dims &&
        memcmp(found.sizes, wanted->sizes, found.dims * sizeof *found.sizes) == 0)
        return MW_OK;
    snprintf(sizes, sizeof sizes, wanted->dims == 1 ? "[%lld]" : "[%lld, %lld]",
             (long long)wanted->sizes[0], (long long)wanted->sizes[1]);
    return MW_FAIL(err, MW_WRONG_SHAPE, "%s/" FILE_NAME ": %s is not %s, as config.json has it",
                   c->folder, w->name, sizes);
}

mw_status checkpoint_open(checkpoint *c, const char *folder, const config *wanted, mw_error *err) {
    char path[PATH_MAX];
    c->folder = folder;
    MW_TRY(folder_path(folder, FILE_NAME, path, err));
    MW_TRY(mw_tensor_file_open(path, &c->file, err));
    bool bare = mw_tensor_file_find(c->file, "wte.weight", &(size_t){0}, NULL) == MW_OK;
    c->prefix = bare ? "" : "transformer.";
    for (size_t number = 0; number < count_weights(wanted); number++) {
        weight w = describe(c, wanted, number);
        MW_TRY(check_weight(c, &w, err));
    }
    return MW_OK;
}

static mw_tensor *load_weight(const checkpoint *c, mw_scope *s, const weight *w) {
    mw_tensor *loaded = mw_scope_load_as(mw_placed(s, w->placements), c->file, w->name,
                                         w->held.sizes, w->held.dims, __FILE__, __LINE__);
    mw_tensor *widened = mw_to(s, loaded, MW_FLOAT32);
    mw_tensor_drop(loaded);
    return widened;
}

mw_status checkpoint_load(const checkpoint *c, model *m, mw_error *err) {
    for (size_t i = 0, number = 0; i < m->stage_count; i++) {
        const stage *st = &m->stages[i];
        for (size_t j = 0; j < st->weight_count; j++) {
            weight w = describe(c, m->config, number++);
            st->weights[j] = load_weight(c, st->scope, &w);
            MW_TRY(mw_scope_check(st->scope, err));
        }
        if (st->exit && !st->exit[HEAD])
            st->exit[HEAD] = m->stages->weights[TOKENS];
    }
    return MW_OK;
}

typedef struct saving {
    weight *weights;
    mw_named_tensor *tensors;
    mw_scope **scopes;
    mw_value *metadata;
} saving;

static mw_status save(const checkpoint *c, const model *m, const char *path, saving *s,
                      mw_error *err) {
    size_t count = count_weights(m->config) - m->config->tied;
    for (size_t i = 0, number = 0; i < m->stage_count; i++) {
        const stage *st = &m->stages[i];
        s->scopes[i] = mw_scope_create_like(st->scope);
        mw_scope_set_grad_enabled(s->scopes[i], false);
        for (size_t j = 0; j < st->weight_count && number < count; j++, number++) {
            weight *w = &s->weights[number];
            *w = describe(c, m->config, number);
            mw_tensor *stored = mw_apply(s->scopes[i], "reshape", MW_TENSORS(1, st->weights[j]),
                                         .ints = w->stored.sizes, .int_count = w->stored.dims);
            s->tensors[number] = (mw_named_tensor){.name = w->name, .tensor = stored};
        }
    }
    MW_TRY(mw_value_create(&s->metadata, err, "{format: s}", "pt"));
    return mw_tensors_save(path, s->tensors, count, s->metadata, err);
}

mw_status checkpoint_save(const checkpoint *c, const model *m, const char *folder, mw_error *err) {
    char path[PATH_MAX];
    MW_TRY(folder_path(folder, FILE_NAME, path, err));
    saving s = {.weights = calloc(count_weights(m->config), sizeof *s.weights),
                .tensors = calloc(count_weights(m->config), sizeof *s.tensors),
                .scopes = calloc(m->stage_count, sizeof *s.scopes)};
    mw_status status =
        s.weights && s.tensors && s.scopes ? save(c, m, path, &s, err) : OUT_OF_MEMORY(err);
    for (size_t i = 0; s.scopes && i < m->stage_count; i++)
        mw_scope_destroy(s.scopes[i]);
    mw_value_destroy(s.metadata);
    free(s.weights);
    free(s.tensors);
    free(s.scopes);
    return status == MW_OK ? folder_copy(c->folder, folder, err) : status;
}
