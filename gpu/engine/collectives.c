/* The operations that other ranks take part in. */
#include "gpu/engine/job.h"

/* Leaves `*dims` 0 if the collective has no member but this one. */
static mw_status find_group(const mw_engine *engine, const char *over, uint32_t *dims,
                            mw_error *err) {
    const mw_shape *shape = engine->member.shape;
    MW_TRY(mw_op_read_over(shape, over, dims, err));
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
        if (mw_shape_size(shape, dim) == 1)
            *dims &= ~(1U << dim);
    return MW_OK;
}

void mw_job_join_with_poison(mw_job *job, const char *over, const mw_error *poison) {
    mw_engine *engine = job->engine;
    mw_collective collective = {.poison = poison};
    mw_error ignored;
    job->joins++;
    if (find_group(engine, over, &collective.dims, &ignored) == MW_OK && collective.dims)
        engine->collectives->submit(engine->peers, &collective, &ignored);
}

static void submit(mw_job *job, const mw_collective *collective, mw_storage *result) {
    mw_engine *engine = job->engine;
    mw_error error;
    job->joins++;
    mw_outcome outcome = engine->collectives->submit(engine->peers, collective, &error);
    if (outcome == MW_OUTCOME_IN_FLIGHT) {
        engine->connected[collective->dims] = true;
        mw_pool_doubt(&engine->pool, result, mw_engine_doubt_collective(engine, &job->origin));
    } else if (outcome == MW_OUTCOME_POISONED) {
        mw_job_relay(job, result, &error);
    } else if (outcome == MW_OUTCOME_FAILED) {
        mw_job_fail(job, result, &error);
    }
}

/* Gives a dense input that has no doubts, and a result that is poisoned unless all is well. */
static mw_status prepare(mw_job *job, uint32_t dims, const mw_layout *layout, mw_variable **input,
                         mw_variable **result, mw_error *err) {
    mw_engine *engine = job->engine;
    if (!mw_layout_is_dense(&(*input)->symbol.layout))
        MW_TRY(mw_job_copy(job, input, layout->dtype, err));
    /* Setting a group up may wait for the device. */
    if (!engine->connected[dims])
        mw_engine_land(engine);
    /* The other members cannot share this one's doubts, so they must be answered first. */
    if ((*input)->storage->doubts)
        mw_engine_settle(engine);
    mw_engine_make_room(engine);
    mw_poison *poison = (*input)->storage->poison;
    MW_TRY(mw_job_allocate(job, layout, poison, result, err));
    mw_poison_spread(&(*result)->storage->poison, poison);
    if (engine->fault.code != MW_OK)
        mw_job_fail(job, (*result)->storage, &engine->fault);
    return MW_OK;
}

mw_status mw_job_all_reduce(mw_job *job, const mw_op_args *args, const mw_layout *layouts,
                            mw_error *err) {
    mw_collective collective = {
        .name = job->name, .reduction = (mw_reduction)args->ints[0], .layout = layouts};
    mw_variable *input = mw_variable_of(args->inputs[0]);
    mw_variable *result = input;
    MW_TRY(find_group(job->engine, args->over, &collective.dims, err));
    MW_TRY(collective.dims ? prepare(job, collective.dims, layouts, &input, &result, err)
                           : mw_job_copy(job, &result, layouts->dtype, err));
    args->results[0] = &result->symbol;
    if (collective.dims && result->storage->poison) {
        mw_job_join_with_poison(job, args->over, &result->storage->poison->error);
    } else if (collective.dims) {
        collective.input = mw_variable_data(input);
        collective.output = mw_variable_data(result);
        submit(job, &collective, result->storage);
    }
    return MW_OK;
}
