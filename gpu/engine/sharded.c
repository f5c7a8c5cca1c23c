/* Instructions on sharded tensors. Such a tensor is this rank's piece, which also knows the whole.
 */
#include "gpu/engine/sharded.h"

#include "api/ops/sharding/route.h"
#include "api/ops/submesh.h"
#include "api/status.h"
#include "gpu/engine/journal.h"

#include <string.h>

mw_status mw_variable_set_whole(mw_variable *var, const mw_symbol *whole, mw_error *err) {
    if (!whole || !whole->is_sharded)
        return MW_OK;
    if (!var->whole && !(var->whole = malloc(sizeof *var->whole)))
        return MW_FAIL_MEMORY(err);
    *var->whole = *whole;
    var->whole->piece = &var->symbol;
    var->whole->base = NULL;
    return MW_OK;
}

mw_status mw_job_allocate_like(mw_job *job, const mw_symbol *like, const mw_submesh *mesh,
                               bool poisoned, mw_variable **var, mw_error *err) {
    mw_piece piece = mw_piece_of(&like->layout, like->placements, &mesh->shape, mesh->index);
    MW_TRY(mw_job_allocate(job, &piece.layout, poisoned, var, err));
    (*var)->mesh = mesh->key;
    return mw_variable_set_whole(*var, like, err);
}

mw_status mw_job_clone(mw_job *job, mw_variable **var, mw_error *err) {
    const mw_symbol *whole = (*var)->whole;
    MW_TRY(mw_job_copy(job, var, (*var)->symbol.layout.dtype, err));
    if (!whole)
        return MW_OK;
    return mw_variable_set_whole(*var,
                                 &(mw_symbol){mw_layout_dense(&whole->layout), .is_sharded = true,
                                              .placements = whole->placements},
                                 err);
}

/* It is poison and no refusal, since a write may have reached only some of the ranks. */
void mw_engine_check_fresh(mw_engine *engine, const mw_origin *origin, mw_storage *storage) {
    static const mw_error stale = {MW_WRONG_PLACEMENT,
                                   "a view that cut across shards is a copy, and its base has been "
                                   "written to since: take the view again"};
    for (const mw_storage *each = storage; each->original && !storage->poison;
         each = each->original) {
        if (each->original->version == each->original_version)
            continue;
        storage->poison = mw_engine_blame(engine, origin, &stale);
    }
}

static mw_status read_wish(const mw_job *job, const Pb__Instruction *instruction, mw_wish *wish,
                           mw_error *err) {
    return instruction->sharding
               ? mw_wish_from_pb(instruction->sharding, &job->mesh->shape, wish, err)
               : MW_OK;
}

/* A copy that stands for a view remembers what it should have followed. */
static mw_status adopt(const mw_symbol *result, mw_error *err) {
    mw_variable *var = mw_variable_of(result->piece);
    mw_storage *base =
        result->base ? mw_variable_of(mw_own_piece((mw_symbol *)result->base))->storage : NULL;
    if (base && base != var->storage && !var->storage->original) {
        var->storage->original = base;
        var->storage->original_version = base->version;
        base->references++;
    }
    return var->whole ? MW_OK : mw_variable_set_whole(var, result, err);
}

/* The result may be made apart and then copied to its target, by when the tape has saved the
 * inputs. So those that the copy would change are cloned first. The two arrays are room for the new
 * arguments. */
static mw_status shelter(mw_lowering *lowering, const mw_job *job, mw_op_args *args,
                         mw_symbol **inputs, mw_symbol **targets, mw_error *err) {
    bool follows = false;
    for (size_t i = 0; i < args->input_count; i++) {
        const mw_variable *input = mw_variable_of(mw_own_piece(args->inputs[i]));
        follows |= input && input->history;
    }
    if (!follows || !job->recording || args->op->no_gradient || !mw_op_may_save(args->op))
        return MW_OK;
    if (args->targets != args->inputs)
        return MW_FAIL(err, MW_UNSUPPORTED,
                       "the form with `out` has no gradient, and an operand requires one");
    args->inputs = memcpy(inputs, args->inputs, args->input_count * sizeof(mw_symbol *));
    const mw_storage *written = mw_variable_of(inputs[0]->piece)->storage;
    targets[0] = inputs[0];
    args->targets = targets;
    lowering->writes_by_copying = true;
    lowering->builder.err = err;
    for (size_t i = 0; i < args->input_count; i++) {
        const mw_variable *input = mw_variable_of(mw_own_piece(inputs[i]));
        if (input && input->storage == written)
            inputs[i] = mw_emit(&lowering->builder, "clone",
                                &(mw_op_args){.inputs = &inputs[i], .input_count = 1});
    }
    return lowering->builder.status;
}

static mw_status lower(mw_job *job, const Pb__Instruction *instruction, const mw_op_args *args,
                       mw_error *err) {
    mw_job_builder own = mw_job_builder_of(job, err);
    mw_lowering lowering;
    mw_symbol *inputs[MW_OP_INPUTS_MAX];
    mw_op_args use = *args;
    mw_symbol *target;
    mw_wish wish;
    MW_TRY(read_wish(job, instruction, &wish, err));
    MW_TRY(mw_op_check_mixture(args, instruction->implicit_replication, err));
    mw_lowering_init(&lowering, &job->engine->planner, args->mesh, instruction->strict,
                     &own.builder, job->mesh->index);
    job->lowering = &lowering;
    mw_status status = args->targets ? shelter(&lowering, job, &use, inputs, &target, err) : MW_OK;
    if (status == MW_OK)
        status = mw_lowering_apply(&lowering, &use, instruction->sharding ? &wish : NULL, err);
    job->lowering = NULL;
    for (size_t i = 0; status == MW_OK && i < args->result_count; i++) {
        status = adopt(args->results[i], err);
        args->results[i] = args->results[i]->piece;
    }
    mw_lowering_clear(&lowering);
    return status;
}

/* On the tape the gradient of what replicates is a pending sum, and that of a pending sum
 * replicates. */
static mw_symbol *seed(mw_builder *b, uint32_t index, mw_symbol *output, mw_symbol *given) {
    mw_placements dual = output->placements;
    double terms = 1;
    for (uint32_t along = 0; along < mw_shape_dims(b->mesh); along++) {
        mw_placement_code *code = &dual.along[along];
        terms *= *code == MW_PARTIAL(MW_AVG) ? mw_shape_size(b->mesh, along) : 1;
        *code = mw_is_shard(*code)     ? *code
                : mw_is_partial(*code) ? MW_REPLICATE
                                       : MW_PARTIAL(MW_SUM);
    }
    mw_symbol *piece = given ? given->piece : mw_emit_full(b, &output->layout, 1);
    piece = mw_emit_route(b, index, piece, &output->layout,
                          given ? given->placements : (mw_placements){0}, dual);
    mw_symbol divisor = {{.dtype = MW_FLOAT64}, true, .number.real = terms};
    return terms == 1 ? piece
                      : mw_emit(b, "div",
                                &(mw_op_args){.inputs = (mw_symbol *[]){piece, &divisor},
                                              .input_count = 2});
}

/* The members' terms of any other reduction than a sum do not say what their own gradients are. */
static mw_symbol settle_output(mw_builder *b, uint32_t index, const mw_symbol *output) {
    mw_symbol settled = *output;
    for (size_t along = 0; along < MW_DIMS_MAX; along++) {
        mw_placement_code *code = &settled.placements.along[along];
        if (mw_is_partial(*code) && *code != MW_PARTIAL(MW_SUM) && *code != MW_PARTIAL(MW_AVG))
            *code = MW_REPLICATE;
    }
    settled.piece = mw_emit_route(b, index, output->piece, &output->layout, output->placements,
                                  settled.placements);
    return settled;
}

static mw_status run_grad(mw_job *job, const mw_op_args *args, mw_error *err) {
    mw_job_builder b = mw_job_builder_of(job, err);
    mw_symbol *pieces[MW_OP_TENSORS_MAX];
    mw_op_args own = *args;
    size_t outputs = (size_t)args->ints[0];
    mw_symbol *gradients = malloc((args->result_count + 1) * sizeof *gradients);
    mw_status status =
        gradients ? mw_op_describe_gradients(args, gradients, err) : MW_FAIL_MEMORY(err);
    own.inputs = pieces;
    for (size_t i = 0; i < args->input_count; i++)
        pieces[i] = mw_own_piece(args->inputs[i]);
    for (size_t i = 0; status == MW_OK && i < outputs; i++) {
        if (!args->inputs[i]->is_sharded)
            continue;
        job->recording = true;
        mw_symbol output = settle_output(&b.builder, job->mesh->index, args->inputs[i]);
        job->recording = false;
        pieces[i] = output.piece;
        pieces[outputs + i] =
            seed(&b.builder, job->mesh->index, &output, args->inputs[outputs + i]);
        status = b.builder.status;
    }
    if (status == MW_OK)
        status = mw_job_grad(job, &own, NULL, err);
    for (size_t i = 0; status == MW_OK && i < args->result_count; i++)
        status = mw_variable_set_whole(mw_variable_of(args->results[i]), &gradients[i], err);
    free(gradients);
    return status;
}

bool mw_job_find_wholes(mw_job *job, const mw_op_args *args, mw_symbol **inputs,
                        mw_symbol **targets, mw_op_args *whole) {
    bool any = false;
    size_t target_count =
        args->targets && args->targets != args->inputs ? MW_KERNEL_RESULTS_MAX : 0;
    for (size_t i = 0; i < args->input_count + target_count; i++) {
        bool input = i < args->input_count;
        mw_symbol *own = input ? args->inputs[i] : args->targets[i - args->input_count];
        const mw_variable *var = mw_variable_of(own);
        *(input ? &inputs[i] : &targets[i - args->input_count]) =
            var && var->whole ? var->whole : own;
        if (var && var->whole)
            mw_engine_check_fresh(job->engine, &job->origin, var->storage);
        any |= var && var->whole;
    }
    *whole = *args;
    whole->inputs = inputs;
    whole->targets = target_count ? targets : args->targets ? inputs : NULL;
    return any;
}

mw_status mw_job_apply_sharded(mw_job *job, const Pb__Instruction *instruction,
                               const mw_op_args *whole, mw_error *err) {
    return mw_runner_of(whole->op) == mw_job_grad ? run_grad(job, whole, err)
                                                  : lower(job, instruction, whole, err);
}
