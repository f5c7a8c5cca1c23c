#include "model.h"

#include "folder.h"

#include <stdio.h>
#include <stdlib.h>

static mw_status init_stage(const model *m, size_t index, mw_engines *mesh, mw_error *err) {
    stage *st = &m->stages[index];
    bool first = index == 0;
    bool last = index + 1 == m->stage_count;
    char point[32];
    mw_engines *slice;
    snprintf(point, sizeof point, "pp=%zu", index);
    MW_TRY(mw_engines_slice(mesh, point, &slice, err));
    st->scope = mw_scope_create(slice);
    mw_engines_destroy(slice);

    /* The last stage has the logits too, so the earlier ones take the layers that are over. */
    int64_t each = m->config->layers / (int64_t)m->stage_count;
    int64_t over = m->config->layers % (int64_t)m->stage_count;
    st->config = m->config;
    st->first_layer = first ? 0 : st[-1].first_layer + st[-1].layer_count;
    st->layer_count = each + ((int64_t)index < over);

    size_t count = (first ? ENTRY_WEIGHTS : 0) + (size_t)st->layer_count * LAYER_WEIGHTS +
                   (last ? EXIT_WEIGHTS : 0);
    if (!st->scope || !(st->weights = calloc(count, sizeof *st->weights)))
        return OUT_OF_MEMORY(err);
    st->weight_count = count - (first && last && m->config->tied);
    st->entry = first ? st->weights : NULL;
    st->layers = st->weights + (first ? ENTRY_WEIGHTS : 0);
    st->exit = last ? st->layers + st->layer_count * LAYER_WEIGHTS : NULL;
    return MW_OK;
}

mw_status model_init(model *m, const config *c, mw_engines *mesh, mw_error *err) {
    size_t count = mw_shape_size(mw_engines_get_shape(mesh), 0);
    m->config = c;
    m->stages = calloc(count, sizeof *m->stages);
    m->running = calloc(count, sizeof *m->running);
    if (!m->stages || !m->running)
        return OUT_OF_MEMORY(err);
    m->stage_count = count;
    for (size_t i = 0; i < count; i++)
        MW_TRY(init_stage(m, i, mesh, err));
    return MW_OK;
}

void model_clear(model *m) {
    for (size_t i = 0; i < m->stage_count; i++) {
        mw_scope_destroy(m->stages[i].scope);
        free(m->stages[i].weights);
    }
    free(m->stages);
    free(m->running);
}

mw_pipeline model_begin_pass(model *m, mw_stage_function *function, void *job,
                             size_t micro_batches) {
    for (size_t i = 0; i < m->stage_count; i++) {
        stage *st = &m->stages[i];
        st->job = job;
        m->running[i] = (mw_stage){mw_scope_create_like(st->scope), function, st, st->weights,
                                   .parameter_count = st->weight_count};
    }
    return (mw_pipeline){sizeof(mw_pipeline), m->running, m->stage_count,
                         .micro_batches = micro_batches};
}

mw_status model_end_pass(model *m, mw_status status, mw_error *err) {
    for (size_t i = 0; i < m->stage_count; i++) {
        if (status == MW_OK)
            status = mw_scope_check(m->running[i].scope, err);
        mw_scope_destroy(m->running[i].scope);
        m->running[i].scope = NULL;
    }
    return status;
}
