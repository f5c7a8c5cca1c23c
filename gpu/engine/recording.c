/* Defining recordings, and forgetting them. */
#include "gpu/engine/recording.h"

#include "api/decode.h"
#include "api/status.h"

#include <utlist.h>

enum {
    RECORDINGS_MAX = 4096
};

/* One mention of a tensor. Sorted, each tensor's are together, in the block's order. */
typedef struct mention {
    uint64_t id;
    size_t step; /* 0 for a parameter; then an instruction's place + 1; SIZE_MAX for an output */
    bool makes;
} mention;

static int compare_mentions(const void *left, const void *right) {
    const mention *a = left;
    const mention *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return a->step != b->step ? (a->step < b->step ? -1 : 1) : a->makes - b->makes;
}

static void mention_all(mw_vector *mentions, const uint64_t *ids, size_t count, size_t step,
                        bool makes) {
    for (size_t i = 0; i < count; i++)
        if (ids[i])
            mw_vector_append(mentions, &(mention){ids[i], step, makes}, sizeof(mention));
}

static mw_status list_mentions(const Pb__Define *define, mw_vector *mentions, mw_error *err) {
    for (size_t i = 0; i < define->n_parameters; i++)
        mention_all(mentions, &define->parameters[i]->id, 1, 0, true);
    for (size_t i = 0; i < define->n_instructions; i++) {
        const Pb__Instruction *step = define->instructions[i];
        if (step->control_case || step->mesh || step->stream || step->n_drops)
            return MW_FAIL(
                err, MW_INVALID_ARGUMENT,
                "a recording has only operations, with no mesh, stream or drops of their own");
        mention_all(mentions, step->inputs, step->n_inputs, i + 1, false);
        mention_all(mentions, step->results, step->n_results, i + 1, !step->out);
    }
    mention_all(mentions, define->outputs, define->n_outputs, SIZE_MAX, false);
    if (mentions->size)
        qsort(mentions->data, mentions->size / sizeof(mention), sizeof(mention), compare_mentions);
    return mentions->failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

/* Here an instruction's drops come after it. It has room for all that it mentions. */
static mw_status add_drop(mw_recording *self, Pb__Instruction *step, uint64_t id, mw_error *err) {
    if (!step->n_drops && !(step->drops = mw_arena_allocate(
                                &self->arena, (step->n_inputs + step->n_results) * sizeof id)))
        return MW_FAIL_MEMORY(err);
    step->drops[step->n_drops++] = id;
    return MW_OK;
}

static mw_status sort_tensors(mw_recording *self, const mention *mentions, size_t count,
                              mw_error *err) {
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && mentions[last + 1].id == mentions[first].id;)
            if (mentions[++last].makes)
                return MW_FAIL(err, MW_INVALID_ARGUMENT,
                               "a recording must make each of its tensors once, before it uses it");
        size_t step = mentions[last].step;
        if (!mentions[first].makes)
            self->outsiders[self->outsider_count++] = (mw_outsider){.id = mentions[first].id};
        else if (mentions[first].step && step != SIZE_MAX)
            MW_TRY(add_drop(self, self->define->instructions[step - 1], mentions[first].id, err));
    }
    return MW_OK;
}

static mw_status analyse(mw_recording *self, const mw_vector *mentions, mw_error *err) {
    const Pb__Define *define = self->define;
    const mention *all = (const mention *)mentions->data;
    size_t count = mentions->size / sizeof *all;
    size_t outsiders = define->n_parameters + 1;
    for (size_t i = 0; i < count; i++)
        outsiders += !all[i].makes && (!i || all[i - 1].id != all[i].id);
    self->outsiders = mw_arena_allocate(&self->arena, outsiders * sizeof *self->outsiders);
    self->layouts = mw_arena_allocate(&self->arena, define->n_parameters * sizeof *self->layouts);
    if (!self->outsiders || !self->layouts)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < define->n_parameters; i++) {
        const Pb__Parameter *parameter = define->parameters[i];
        self->outsiders[self->outsider_count++] = (mw_outsider){.id = parameter->id};
        MW_TRY(mw_layout_init(&self->layouts[i], parameter->dtype, parameter->n_sizes,
                              parameter->sizes, err));
    }
    return sort_tensors(self, all, count, err);
}

/* The instruction's own memory goes with its program, so the recording decodes a copy. */
static mw_status fill(mw_recording *self, const Pb__Define *given, mw_error *err) {
    mw_vector bytes = {0};
    mw_encode(&bytes, &given->base);
    mw_status status = mw_decode(&pb__define__descriptor, (mw_bytes){bytes.data, bytes.size},
                                 &self->arena, &self->define, err);
    self->arena.budget = SIZE_MAX / 2;
    bytes.size = 0;
    if (status == MW_OK)
        status = list_mentions(self->define, &bytes, err);
    if (status == MW_OK)
        status = analyse(self, &bytes, err);
    mw_vector_clear(&bytes);
    return status;
}

mw_recording *mw_recordings_find(const mw_engine *engine, uint64_t id) {
    mw_recording *recording;
    LL_SEARCH_SCALAR(engine->recordings, recording, id, id);
    return recording;
}

static void forget(mw_engine *engine, mw_recording *recording) {
    if (!recording)
        return;
    LL_DELETE(engine->recordings, recording);
    mw_capture_destroy(engine, recording);
    mw_arena_clear(&recording->arena);
    free(recording);
}

void mw_recordings_clear(mw_engine *engine) {
    while (engine->recordings)
        forget(engine, engine->recordings);
}

mw_status mw_job_forget(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                        mw_error *err) {
    (void)result;
    (void)err;
    forget(job->engine, mw_recordings_find(job->engine, instruction->forget));
    return MW_OK;
}

mw_status mw_job_define(mw_job *job, const Pb__Instruction *instruction, mw_variable **result,
                        mw_error *err) {
    (void)result;
    mw_engine *engine = job->engine;
    const Pb__Define *define = instruction->define;
    mw_recording *recording;
    size_t count;
    forget(engine, mw_recordings_find(engine, define->recording));
    LL_COUNT(engine->recordings, recording, count);
    if (count == RECORDINGS_MAX || define->n_parameters > MW_OP_TENSORS_MAX ||
        define->n_outputs > MW_OP_TENSORS_MAX)
        return MW_FAIL(
            err, MW_TOO_LARGE,
            "an engine has at most %d recordings, each with %d parameters and as many outputs",
            RECORDINGS_MAX, MW_OP_TENSORS_MAX);
    if (!(recording = calloc(1, sizeof *recording)))
        return MW_FAIL_MEMORY(err);
    recording->id = define->recording;
    LL_PREPEND(engine->recordings, recording);
    mw_status status = fill(recording, define, err);
    if (status != MW_OK)
        forget(engine, recording);
    return status;
}
