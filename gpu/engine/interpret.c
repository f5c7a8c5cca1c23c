/* One instruction: find its operands, check it against its row, run it by its kind, and leave its
 * result or its poison. */
#include "api/decode.h"
#include "api/status.h"
#include "gpu/engine/state.h"

#include <inttypes.h>

typedef struct job {
    mw_engine *engine;
    const Pb__Instruction *instruction;
    const mw_op *op;
    mw_origin origin;
    size_t input_count;
    mw_shard *inputs[MW_OP_INPUTS_MAX]; /* NULL where there is no such tensor */
    mw_shard copies[MW_OP_INPUTS_MAX];  /* of inputs that cannot be used as they lie */
    mw_shard result;
    mw_poison *poison;
    uint64_t doubts; /* those that it has raised itself */
    bool joined;     /* whether it has had its turn at its collective */
} job;

static void fail(job *work, const mw_error *cause) {
    mw_poison *poison = mw_engine_blame(work->engine, &work->origin, cause);
    mw_poison_spread(&work->poison, poison);
    mw_poison_release(poison);
}

/* Takes on an error that already says where it came from. */
static void relay(job *work, const mw_error *error) {
    mw_poison *poison = mw_poison_create(error, work->origin.order);
    mw_poison_spread(&work->poison, poison);
    mw_poison_spread(&work->engine->first_error, poison);
    mw_poison_release(poison);
}

static void inherit_poison(job *work) {
    for (size_t i = 0; i < work->input_count; i++)
        if (work->inputs[i])
            mw_poison_spread(&work->poison, work->inputs[i]->storage->poison);
}

static mw_status find_inputs(job *work, mw_error *err) {
    const Pb__Instruction *instruction = work->instruction;
    mw_status status = MW_OK;
    for (size_t i = 0; i < instruction->n_inputs && i < MW_OP_INPUTS_MAX; i++) {
        work->inputs[work->input_count++] =
            mw_shards_find(work->engine->shards, instruction->inputs[i]);
        if (!work->inputs[i] && status == MW_OK)
            status = MW_FAIL(err, MW_TENSOR_DROPPED, "tensor %" PRIu64 " was dropped or never made",
                             instruction->inputs[i]);
    }
    inherit_poison(work);
    return status;
}

static mw_status check(job *work, mw_error *err) {
    const Pb__Instruction *instruction = work->instruction;
    if (instruction->n_results != work->op->results)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it has %d results, not %zu", work->op->results,
                       instruction->n_results);
    if (instruction->n_results && instruction->results[0] > MW_TENSOR_ID_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a tensor's id must be below 2^48");
    mw_op_args args = {.input_count = instruction->n_inputs,
                       .ints = instruction->ints,
                       .int_count = instruction->n_ints,
                       .floats = instruction->floats,
                       .float_count = instruction->n_floats,
                       .data = mw_binary_bytes(instruction->data)};
    for (size_t i = 0; i < work->input_count; i++)
        args.inputs[i] = &work->inputs[i]->layout;
    return mw_op_infer(work->op, &args, &work->result.layout, err);
}

static bool is_written_through_another(const job *work, size_t input) {
    for (size_t i = 0; i < work->input_count; i++)
        if (i != input && work->op->mutated >> i & 1 &&
            work->inputs[i]->storage == work->inputs[input]->storage)
            return true;
    return false;
}

static mw_status copy_input(job *work, size_t input, mw_operand *operand, mw_error *err) {
    MW_TRY(mw_engine_copy(work->engine, work->inputs[input], &work->copies[input], err));
    *operand = mw_shard_operand(&work->copies[input]);
    return MW_OK;
}

static mw_status prepare_input(job *work, size_t input, mw_operand *operand, mw_error *err) {
    bool overlaps = is_written_through_another(work, input);
    if (overlaps && work->op->mutated >> input & 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s shares a storage with another that it writes",
                       work->op->inputs[input]);
    *operand = mw_shard_operand(work->inputs[input]);
    if (overlaps || (work->op->matrices >> input & 1 && !mw_layout_is_matrix(operand->layout)))
        return copy_input(work, input, operand, err);
    return MW_OK;
}

static mw_status run_kernel(job *work, mw_error *err) {
    mw_engine *engine = work->engine;
    const Pb__Instruction *instruction = work->instruction;
    mw_launch launch = {.device = engine->device,
                        .ints = instruction->ints,
                        .int_count = instruction->n_ints,
                        .floats = instruction->floats,
                        .float_count = instruction->n_floats,
                        .draw = engine->draw};
    /* BLAS may load a kernel for any new shape, and wait for the device to do it. */
    if (work->op->matrices)
        mw_engine_land(engine);
    if (work->op->results) {
        MW_TRY(mw_engine_allocate(engine, &work->result.layout, &work->result.storage, err));
        launch.operands[launch.operand_count++] = mw_shard_operand(&work->result);
    }
    for (size_t i = 0; i < work->input_count; i++)
        MW_TRY(prepare_input(work, i, &launch.operands[launch.operand_count++], err));
    if (mw_layout_count(launch.operands[0].layout) == 0)
        return MW_OK;
    if (work->op->indexes)
        work->doubts = mw_engine_doubt_indices(engine, &work->origin, &launch.fault);
    return engine->kernels[work->op - mw_ops](&launch, err);
}

static mw_status run_view(job *work, mw_error *err) {
    (void)err;
    work->result.storage = work->inputs[0]->storage;
    work->result.storage->references++;
    return MW_OK;
}

static mw_status run_put(job *work, mw_error *err) {
    mw_engine *engine = work->engine;
    mw_operand self = mw_shard_operand(work->inputs[0]);
    mw_bytes data = mw_binary_bytes(work->instruction->data);
    size_t start = (size_t)work->instruction->ints[0] * mw_dtype_size(self.layout->dtype);
    if (!data.size)
        return MW_OK;
    mw_engine_land(engine);
    return engine->backend->write(engine->device, (char *)self.data + start, data.data, data.size,
                                  err);
}

static mw_status run_seed(job *work, mw_error *err) {
    (void)err;
    work->engine->draw.seed = (uint64_t)work->instruction->ints[0];
    work->engine->draw.number = 0;
    return MW_OK;
}

/* Leaves `*dims` 0 if the collective has no member but this one. */
static mw_status find_group(const mw_engine *engine, const Pb__Instruction *instruction,
                            uint32_t *dims, mw_error *err) {
    const mw_shape *shape = engine->member.shape;
    MW_TRY(mw_op_read_over(shape, instruction->over, dims, err));
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++)
        if (mw_shape_size(shape, dim) == 1)
            *dims &= ~(1U << dim);
    return MW_OK;
}

/* A rank that has failed still joins, so that the others get its error and do not wait. */
static void join_with_poison(mw_engine *engine, const Pb__Instruction *instruction,
                             const mw_error *poison) {
    mw_collective collective = {.poison = poison};
    mw_error ignored;
    if (find_group(engine, instruction, &collective.dims, &ignored) == MW_OK && collective.dims)
        engine->collectives->submit(engine->peers, &collective, &ignored);
}

static mw_status run_collective(job *work, mw_error *err) {
    mw_engine *engine = work->engine;
    mw_collective collective = {
        .name = mw_tensor_number(engine->epoch, work->instruction->results[0]),
        .reduction = (mw_reduction)work->instruction->ints[0],
        .layout = &work->result.layout,
    };
    MW_TRY(find_group(engine, work->instruction, &collective.dims, err));
    if (!collective.dims)
        return mw_engine_copy(engine, work->inputs[0], &work->result, err);
    /* Setting a group up may wait for the device. */
    if (!engine->connected[collective.dims])
        mw_engine_land(engine);
    /* The other members cannot share this one's doubts, so they must be answered first. */
    if (mw_doubts_of(&engine->doubts, work->inputs[0]->storage))
        mw_engine_settle(engine);
    inherit_poison(work);
    if (work->poison)
        return MW_OK;
    mw_operand input = mw_shard_operand(work->inputs[0]);
    if (!mw_layout_is_dense(input.layout))
        MW_TRY(copy_input(work, 0, &input, err));
    MW_TRY(mw_engine_allocate(engine, &work->result.layout, &work->result.storage, err));
    if (engine->fault.code != MW_OK)
        return MW_FAIL(err, engine->fault.code, "%s", engine->fault.message);
    collective.input = input.data;
    collective.output = work->result.storage->data;
    work->joined = true;
    mw_outcome outcome = engine->collectives->submit(engine->peers, &collective, err);
    if (outcome == MW_OUTCOME_IN_FLIGHT) {
        engine->connected[collective.dims] = true;
        work->doubts = mw_engine_doubt_collective(engine, &work->origin);
    }
    if (outcome == MW_OUTCOME_POISONED)
        relay(work, err);
    return outcome == MW_OUTCOME_FAILED ? err->code : MW_OK;
}

static mw_status (*const run_kind[])(job *, mw_error *) = {
    [MW_OP_KERNEL] = run_kernel,
    [MW_OP_VIEW] = run_view,
    [MW_OP_PUT] = run_put,
    [MW_OP_SEED] = run_seed,
    [MW_OP_COLLECTIVE] = run_collective,
};

static mw_status attempt(job *work, mw_error *err) {
    MW_TRY(mw_op_find(work->instruction->op, &work->op, err));
    work->origin.op = work->op->name;
    MW_TRY(find_inputs(work, err));
    if (work->poison)
        return MW_OK;
    MW_TRY(check(work, err));
    return run_kind[work->op->kind](work, err);
}

static void mark(const job *work, mw_storage *storage, uint64_t doubts) {
    mw_poison_spread(&storage->poison, work->poison);
    mw_doubts_spread(&work->engine->doubts, storage, doubts);
}

static void name_results(job *work) {
    mw_engine *engine = work->engine;
    for (size_t i = 0; i < work->instruction->n_results; i++) {
        uint64_t id = work->instruction->results[i];
        if (work->result.storage && mw_shards_set(&engine->shards, &engine->pool, id,
                                                  &work->result.layout, work->result.storage))
            continue;
        mw_shards_drop(&engine->shards, &engine->pool, id);
        fail(work, &(mw_error){MW_NO_MEMORY, "out of memory"});
    }
}

/* Passes the inputs' poison and doubts, and the job's own, to all that it was to write. */
static void conclude(job *work) {
    mw_pool *pool = &work->engine->pool;
    uint64_t doubts = work->doubts;
    /* Running may have settled, and so turned doubts into poison. */
    inherit_poison(work);
    for (size_t i = 0; i < work->input_count; i++) {
        doubts |=
            work->inputs[i] ? mw_doubts_of(&work->engine->doubts, work->inputs[i]->storage) : 0;
        mw_pool_release(pool, work->copies[i].storage);
    }
    for (size_t i = 0; i < work->input_count; i++)
        if (work->inputs[i] && work->op->mutated >> i & 1)
            mark(work, work->inputs[i]->storage, doubts);
    if (!work->result.storage && work->instruction->n_results) {
        work->result.layout = (mw_layout){0};
        work->result.storage = mw_storage_create_empty();
    }
    if (work->result.storage)
        mark(work, work->result.storage, doubts);
    name_results(work);
    mw_pool_release(pool, work->result.storage);
}

static void run_operation(job *work) {
    mw_error err;
    if (attempt(work, &err) != MW_OK)
        fail(work, &err);
    /* A draw is used up even by a failure, which other ranks may not have had. */
    if (work->op && work->op->random)
        work->engine->draw.number++;
    if (work->op && work->op->kind == MW_OP_COLLECTIVE && work->poison && !work->joined)
        join_with_poison(work->engine, work->instruction, &work->poison->error);
    conclude(work);
}

static void poison_inputs(job *work) {
    const Pb__Instruction *instruction = work->instruction;
    mw_error error;
    mw_error_set(&error, mw_status_from_wire(instruction->error->code), "%s",
                 instruction->error->message);
    relay(work, &error);
    for (size_t i = 0; i < instruction->n_inputs; i++) {
        mw_shard *shard = mw_shards_find(work->engine->shards, instruction->inputs[i]);
        if (shard)
            mark(work, shard->storage, 0);
    }
}

void mw_engine_interpret(mw_engine *engine, const Pb__Instruction *instruction) {
    for (size_t i = 0; i < instruction->n_drops; i++)
        mw_shards_drop(&engine->shards, &engine->pool, instruction->drops[i]);
    mw_engine_make_room(engine);
    job work = {.engine = engine,
                .instruction = instruction,
                .origin = {++engine->order, instruction->op, instruction->file, instruction->line}};
    if (*instruction->op)
        run_operation(&work);
    else if (instruction->error)
        poison_inputs(&work);
    mw_poison_release(work.poison);
}

void mw_engine_turn_away(mw_engine *engine, const Pb__Instruction *instruction,
                         const mw_error *stale) {
    const mw_op *op;
    if (mw_op_find(instruction->op, &op, NULL) == MW_OK && op->kind == MW_OP_COLLECTIVE)
        join_with_poison(engine, instruction, stale);
}
