#include "api/decode.h"
#include "api/status.h"
#include "gpu/engine/job.h"

#include <inttypes.h>
#include <stdio.h>

static mw_status find_ways(mw_engine *engine, size_t count, mw_error *err) {
    for (size_t row = 0; row < count; row++) {
        const mw_op *op = &engine->table[row];
        mw_way *way = &engine->ways[row];
        *way = (mw_way){mw_runner_of(op), mw_backend_find_kernel(engine->backend, op->name)};
        if (!way->run || (!way->kernel && op->kind == MW_OP_PRIMITIVE))
            return MW_FAIL(err, MW_BAD_MODULE, "the %s backend has no kernel for %s",
                           engine->backend->name, op->name);
    }
    return MW_OK;
}

static mw_status start(mw_engine *engine, mw_error *err) {
    MW_TRY(engine->backend->create(&engine->device, err));
    engine->stream = engine->backend->get_stream(engine->device);
    engine->pool.backend = engine->backend;
    engine->pool.device = engine->device;
    mw_status status =
        engine->collectives->create(&engine->member, engine->device, &engine->peers, err);
    if (status != MW_OK)
        engine->backend->destroy(engine->device);
    return status;
}

mw_status mw_engine_create(const mw_member *member, const mw_backend *backend,
                           const mw_collectives *collectives, mw_engine **engine, mw_error *err) {
    size_t rows;
    const mw_op *table = mw_op_table(&rows);
    mw_engine *made = calloc(1, sizeof *made + rows * sizeof *made->ways);
    if (!made)
        return MW_FAIL_MEMORY(err);
    made->member = *member;
    made->backend = backend;
    made->collectives = collectives;
    made->draw.rank = member->rank;
    made->table = table;
    mw_status status = find_ways(made, rows, err);
    if (status == MW_OK)
        status = start(made, err);
    if (status == MW_OK)
        *engine = made;
    else
        free(made);
    return status;
}

static void forget(mw_engine *engine) {
    mw_engine_settle(engine);
    mw_shards_clear(&engine->shards, &engine->pool);
    mw_pool_trim(&engine->pool);
    mw_poison_release(engine->first_error);
    mw_poison_release(engine->draw_poison);
    engine->first_error = engine->draw_poison = NULL;
    engine->draw = (mw_draw){.rank = engine->member.rank};
}

void mw_engine_destroy(mw_engine *engine) {
    if (!engine)
        return;
    forget(engine);
    engine->collectives->destroy(engine->peers);
    engine->backend->destroy(engine->device);
    free(engine);
}

mw_poison *mw_engine_blame(mw_engine *engine, const mw_origin *origin, const mw_error *cause) {
    char source[128] = "";
    char point[MW_SHAPE_TEXT_MAX];
    mw_error error;
    if (*origin->file)
        snprintf(source, sizeof source, "%.100s:%u: ", origin->file, origin->line);
    mw_shape_format_point(engine->member.shape, engine->member.rank, point);
    mw_error_set(&error, cause->code, "%s%.64s%s%s: %s", source, origin->op, *point ? " at " : "",
                 point, cause->message);
    mw_poison *poison = mw_poison_create(&error, origin->order);
    mw_poison_spread(&engine->first_error, poison);
    return poison;
}

mw_status mw_engine_allocate(mw_engine *engine, const mw_layout *layout, mw_storage **storage,
                             mw_error *err) {
    mw_pool *pool = &engine->pool;
    size_t size = mw_layout_bytes(layout);
    if ((*storage = mw_pool_reuse(pool, size)))
        return MW_OK;
    mw_engine_land(engine);
    if (!mw_pool_is_bloated(pool) && (*storage = mw_pool_allocate(pool, size)))
        return MW_OK;
    mw_pool_trim(pool);
    if ((*storage = mw_pool_allocate(pool, size)))
        return MW_OK;
    return MW_FAIL(err, MW_NO_MEMORY,
                   "out of %s memory: asked for %zu bytes while tensors hold %zu",
                   engine->backend->name, size, pool->used);
}

static mw_status fail_stale(const mw_engine *engine, mw_error *err) {
    return MW_FAIL(err, MW_STALE, "the engine belongs to another controller, of epoch %" PRIu64,
                   engine->epoch);
}

void mw_engine_run(mw_engine *engine, mw_bytes program) {
    mw_arena arena;
    mw_error err;
    Pb__Program *decoded;
    if (mw_decode(&pb__program__descriptor, program, &arena, &decoded, &err) != MW_OK) {
        mw_origin origin = {.order = ++engine->order, .op = "run", .file = ""};
        mw_poison_release(mw_engine_blame(engine, &origin, &err));
    } else if (decoded->epoch == engine->epoch) {
        for (size_t i = 0; i < decoded->n_instructions; i++)
            mw_engine_interpret(engine, decoded->instructions[i]);
    } else {
        fail_stale(engine, &err);
        for (size_t i = 0; i < decoded->n_instructions; i++)
            mw_engine_turn_away(engine, decoded->instructions[i], &err);
    }
    mw_arena_clear(&arena);
}

static mw_status give_error(const mw_error *error, mw_error *err) {
    if (err && error->code != MW_OK)
        *err = *error;
    return error->code;
}

static mw_status read_dense(mw_engine *engine, const mw_variable *var, mw_shard_reader *reader,
                            void *context, mw_error *err) {
    if (var->storage->poison)
        return give_error(&var->storage->poison->error, err);
    const mw_layout *layout = &var->symbol.layout;
    mw_array array = {layout->dtype, layout->dims, {0}, mw_variable_data(var)};
    size_t size = mw_layout_bytes(layout);
    memcpy(array.sizes, layout->sizes, sizeof array.sizes);
    if (engine->backend->host_memory || !size)
        return reader(context, &array, err);
    void *staged = malloc(size);
    if (!staged)
        return MW_FAIL_MEMORY(err);
    mw_status status = engine->backend->read(engine->device, staged, array.data, size, err);
    array.data = staged;
    if (status == MW_OK)
        status = reader(context, &array, err);
    free(staged);
    return status;
}

mw_status mw_engine_fetch(mw_engine *engine, uint64_t number, mw_shard_reader *reader,
                          void *context, mw_error *err) {
    uint64_t id = number & MW_TENSOR_ID_MAX;
    if (number != mw_tensor_number(engine->epoch, id))
        return fail_stale(engine, err);
    mw_variable *var = mw_shards_find(engine->shards, id);
    if (!var)
        return MW_FAIL(err, MW_TENSOR_DROPPED, "tensor %" PRIu64 " was dropped or never made", id);
    mw_engine_settle(engine);
    if (!var->storage->poison)
        MW_TRY(give_error(&engine->fault, err));
    if (var->storage->poison || mw_layout_is_dense(&var->symbol.layout))
        return read_dense(engine, var, reader, context, err);
    mw_job job = {.engine = engine, .origin = {++engine->order, "fetch", "", 0}};
    mw_status status = mw_job_copy(&job, &var, var->symbol.layout.dtype, err);
    if (status == MW_OK)
        status = read_dense(engine, var, reader, context, err);
    mw_job_release(&job, NULL);
    return status;
}

mw_status mw_engine_sync(mw_engine *engine, uint64_t epoch, mw_error *err) {
    if (epoch != engine->epoch)
        return fail_stale(engine, err);
    mw_engine_settle(engine);
    mw_poison *first = engine->first_error;
    mw_status status = give_error(first ? &first->error : &engine->fault, err);
    engine->first_error = NULL;
    mw_poison_release(first);
    return status;
}

mw_status mw_engine_claim(mw_engine *engine, uint64_t epoch, mw_error *err) {
    if (epoch <= engine->epoch)
        return fail_stale(engine, err);
    forget(engine);
    engine->epoch = epoch;
    return MW_OK;
}

uint64_t mw_engine_epoch(const mw_engine *engine) {
    return engine->epoch;
}
