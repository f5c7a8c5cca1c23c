/* `grad`: a pass over the nodes that lie between its outputs and its inputs, latest first. That
 * order is the same on every rank. Nothing stops a pass: what goes wrong at a node is passed on in
 * place of a gradient, so that the collectives behind it are still joined. */
#include "api/status.h"
#include "gpu/engine/job.h"

#include <stdio.h>
#include <utlist.h>

typedef struct pass {
    mw_job *job;
    mw_pool *pool;
    const mw_op_args *args;
    uint64_t number;
    size_t output_count;
    size_t input_count;
    mw_poison *abandoned; /* if set, the pass only joins its collectives, with this */
    mw_node *nodes;       /* by number */

    /* For each input. The first chains those that have the same node, as `wanted` starts it. */
    uint32_t also_wanted[MW_OP_TENSORS_MAX];
    mw_variable *results[MW_OP_TENSORS_MAX];
} pass;

static mw_symbol *input_of(const pass *p, size_t i) {
    return p->args->inputs[2 * p->output_count + i];
}

static mw_node *history_of(const mw_symbol *symbol) {
    return mw_variable_of(symbol) ? mw_variable_of(symbol)->history : NULL;
}

static bool is_needed(const mw_node *node) {
    return node && (node->visit.wanted || node->visit.leads_on);
}

static void reach(pass *p, mw_node *node) {
    if (!node || node->visit.pass == p->number)
        return;
    node->visit = (mw_visit){.pass = p->number};
    DL_APPEND2(p->nodes, node, visit.prev, visit.next);
}

static int compare_nodes(const mw_node *a, const mw_node *b) {
    return a->number < b->number ? -1 : 1;
}

/* An input that no output leads to gets a place too, and no gradient. */
static void find_nodes(pass *p) {
    for (size_t i = 0; i < p->output_count; i++)
        reach(p, history_of(p->args->inputs[i]));
    for (size_t i = 0; i < p->input_count; i++)
        reach(p, history_of(input_of(p, i)));
    for (mw_node *node = p->nodes; node; node = node->visit.next)
        for (size_t i = 0; i < node->args.input_count; i++)
            reach(p, node->slots[i].var.history);
    DL_SORT2(p->nodes, compare_nodes, visit.prev, visit.next);
}

static void plan(pass *p) {
    find_nodes(p);
    for (size_t i = p->input_count; i-- > 0;) {
        mw_node *node = history_of(input_of(p, i));
        p->results[i] = NULL;
        p->also_wanted[i] = node ? node->visit.wanted : 0;
        if (node)
            node->visit.wanted = (uint32_t)i + 1;
    }
    for (mw_node *node = p->nodes; node; node = node->visit.next) {
        for (size_t i = 0; i < node->args.input_count; i++) {
            mw_node *source = node->slots[i].var.history;
            node->visit.leads_on |= is_needed(source);
            if (is_needed(source))
                source->visit.waiting++;
        }
    }
}

static void fail(pass *p, mw_poison **failure, const mw_error *cause) {
    mw_poison *poison = mw_engine_blame(p->job->engine, &p->job->origin, cause);
    mw_poison_spread(failure, poison);
    mw_poison_release(poison);
}

/* Whether the pass may write to a gradient, or give it away. */
static bool is_ours_alone(const mw_variable *grad) {
    return grad->references == 1 && grad->storage->references == 1 && !grad->symbol.layout.offset &&
           mw_layout_is_dense(&grad->symbol.layout);
}

static void contribute(pass *p, mw_node *node, mw_variable *grad) {
    mw_variable *sum = node->visit.grad;
    mw_error cause;
    if (sum) {
        mw_op_args add = {.inputs = (mw_symbol *[]){&sum->symbol, &grad->symbol}, .input_count = 2};
        if (mw_job_emit(p->job, is_ours_alone(sum) ? "add_" : "add", &add, &grad, &cause) != MW_OK)
            fail(p, &node->visit.failure, &cause);
    }
    grad->references++;
    mw_variable_release(p->pool, sum);
    node->visit.grad = grad;
}

/* Gives a result that shares nothing, and is dense as the SDK expects. */
static mw_status finish(pass *p, const mw_node *node, size_t i, mw_variable **result,
                        mw_error *err) {
    mw_op_args zeros = {.inputs = (mw_symbol *[]){input_of(p, i)}, .input_count = 1};
    if (!(*result = node->visit.grad))
        return mw_job_emit(p->job, "zeros_like", &zeros, result, err);
    if (!is_ours_alone(*result) || node->visit.leads_on || p->also_wanted[i])
        return mw_job_copy(p->job, result, (*result)->symbol.layout.dtype, err);
    return MW_OK;
}

/* A sharded input's gradient is the sum of its replicas'. */
static void reduce(const pass *p, size_t i, mw_variable *gradient, const mw_error *poison) {
    const mw_variable *input = mw_variable_of(input_of(p, i));
    const mw_shape *mesh = &p->job->mesh->shape;
    uint32_t dims = 0;
    if (input && input->whole) {
        for (uint32_t along = 0; along < mw_shape_dims(mesh); along++)
            dims |= (uint32_t)(input->whole->placements.along[along] == MW_REPLICATE) << along;
        mw_job_reduce_aside(p->job, i, MW_SUM, dims, gradient, poison);
    } else if (p->args->ints[2] && mw_op_read_over(mesh, p->args->over, &dims, NULL) == MW_OK) {
        mw_job_reduce_aside(p->job, i, (mw_reduction)p->args->ints[2], dims, gradient, poison);
    }
}

static void deliver_one(pass *p, mw_node *node, size_t i) {
    mw_job *job = p->job;
    mw_poison **failure = &node->visit.failure;
    const mw_variable *mark = job->temporaries;
    mw_variable *result = NULL;
    mw_error cause;
    if (!*failure && finish(p, node, i, &result, &cause) != MW_OK)
        fail(p, failure, &cause);
    mw_layout layout = mw_layout_dense(&input_of(p, i)->layout);
    if (!*failure || mw_job_allocate(job, &layout, true, &result, NULL) == MW_OK) {
        *result = (mw_variable){.symbol.layout = layout,
                                .references = result->references + 1,
                                .storage = result->storage,
                                .mesh = job->mesh->key,
                                .stream = job->stream->number,
                                .next = result->next};
        mw_poison_spread(&result->storage->poison, *failure);
        mw_job_taint(job, result->storage, p->args->inputs, 2 * p->output_count);
        p->results[i] = result;
    }
    reduce(p, i, p->results[i], *failure ? &(*failure)->error : NULL);
    mw_job_release(job, mark);
}

static void deliver(pass *p, mw_node *node) {
    for (uint32_t next = node->visit.wanted; next; next = p->also_wanted[next - 1]) {
        if (!p->abandoned)
            deliver_one(p, node, next - 1);
        else
            reduce(p, next - 1, NULL, &p->abandoned->error);
    }
    node->visit.wanted = 0;
}

static mw_status apply_rule(pass *p, mw_node *node, mw_error *err) {
    size_t count = node->args.input_count;
    mw_job_builder b = mw_job_builder_of(p->job, err);
    mw_backward back = {&node->args, &node->slots[count].var.symbol, &node->visit.grad->symbol,
                        NULL};
    MW_TRY(mw_node_check(node, p->job->stream->number, err));
    for (size_t i = 0; i < count; i++) {
        mw_node *source = node->slots[i].var.history;
        if (!is_needed(source))
            continue;
        mw_symbol *grad = mw_op_differentiate(&b.builder, &back, i);
        MW_TRY(b.builder.status);
        contribute(p, source, mw_variable_of(grad));
    }
    return MW_OK;
}

static void blame_node(pass *p, mw_node *node, mw_error *cause) {
    const mw_origin *origin = &node->origin.origin;
    char source[128] = "";
    if (*origin->file)
        snprintf(source, sizeof source, " (%s:%u)", origin->file, origin->line);
    mw_error_set(cause, cause->code, "going back through %s%s: %s", origin->op, source,
                 cause->message);
    fail(p, &node->visit.failure, cause);
}

static void go_through(pass *p, mw_node *node) {
    mw_job *job = p->job;
    const mw_variable *mark = job->temporaries;
    uint64_t joins = job->joins;
    mw_error cause;
    mw_poison_spread(&node->visit.failure, node->failure);
    if (!node->visit.failure && apply_rule(p, node, &cause) != MW_OK)
        blame_node(p, node, &cause);
    if (node->visit.failure && node->args.op->kind == MW_OP_COLLECTIVE && job->joins == joins)
        mw_job_join_with_poison(job, node->args.over, &node->visit.failure->error);
    mw_job_release(job, mark);
    if (!p->abandoned && !p->args->ints[1])
        mw_node_spend(p->pool, node);
}

/* An input's gradient is delivered, and so reduced, as soon as its last part has come. */
static void visit(pass *p, mw_node *node) {
    deliver(p, node);
    if (node->visit.leads_on && (node->visit.grad || node->visit.failure))
        go_through(p, node);
    mw_variable_release(p->pool, node->visit.grad);
    for (size_t i = 0; i < node->args.input_count; i++) {
        mw_node *source = node->slots[i].var.history;
        if (!is_needed(source))
            continue;
        mw_poison_spread(&source->visit.failure, node->visit.failure);
        if (--source->visit.waiting == 0)
            deliver(p, source);
    }
    mw_poison_release(node->visit.failure);
}

static void go_back(pass *p) {
    for (mw_node *node = p->nodes; node;) {
        node = node->visit.prev;
        visit(p, node);
        node = node == p->nodes ? NULL : node;
    }
}

/* A seed is made from its output, so that it has that one's poison. */
static void seed(pass *p, size_t i) {
    mw_symbol one = {.layout.dtype = MW_INT64, .is_number = true, .number.integer = 1};
    mw_symbol *output = p->args->inputs[i];
    mw_symbol *given = p->args->inputs[p->output_count + i];
    mw_op_args copy = {.inputs = (mw_symbol *[]){output, given ? given : &one}, .input_count = 2};
    mw_node *node = history_of(output);
    const mw_variable *mark = p->job->temporaries;
    mw_variable *grad;
    mw_error cause;
    if (mw_job_emit(p->job, "copy", &copy, &grad, &cause) == MW_OK)
        contribute(p, node, grad);
    else
        fail(p, &node->visit.failure, &cause);
    mw_job_release(p->job, mark);
}

static void start(pass *p, mw_job *job, const mw_op_args *args, mw_poison *abandoned) {
    p->job = job;
    p->pool = &job->engine->pool;
    p->args = args;
    p->number = ++job->engine->tape_clock;
    p->output_count = (size_t)args->ints[0];
    p->input_count = mw_op_count_results(args);
    p->abandoned = abandoned;
    p->nodes = NULL;
    job->recording = false;
    plan(p);
}

static mw_status check(const mw_job *job, const mw_op_args *args, mw_error *err) {
    size_t outputs = (size_t)args->ints[0];
    mw_layout *layouts = malloc((args->result_count + 1) * sizeof *layouts);
    mw_status status = layouts ? mw_op_infer(args, layouts, err) : MW_FAIL_MEMORY(err);
    free(layouts);
    MW_TRY(status);
    for (size_t i = 0; i < args->input_count; i += i + 1 == outputs ? outputs + 1 : 1) {
        MW_TRY(mw_variable_check_history(mw_variable_of(args->inputs[i]), err));
        if (!history_of(args->inputs[i]))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s %zu does not require a gradient",
                           i < outputs ? "output" : "input", i < outputs ? i : i - 2 * outputs);
    }
    return mw_op_read_over(&job->mesh->shape, args->over, &(uint32_t){0}, err);
}

mw_status mw_job_grad(mw_job *job, const mw_op_args *args, const mw_layout *layouts,
                      mw_error *err) {
    (void)layouts;
    pass p;
    mw_status status = MW_OK;
    MW_TRY(check(job, args, err));
    start(&p, job, args, NULL);
    for (size_t i = 0; i < p.output_count; i++)
        seed(&p, i);
    go_back(&p);
    for (size_t i = 0; i < p.input_count; i++) {
        if (!p.results[i]) {
            status = MW_FAIL_MEMORY(err);
            continue;
        }
        mw_engine_reclaim(job->engine, p.results[i]->storage);
        p.results[i]->next = job->temporaries;
        job->temporaries = p.results[i];
        args->results[i] = &p.results[i]->symbol;
    }
    return status;
}

void mw_job_abandon_grad(mw_job *job, const mw_op_args *args, mw_poison *poison) {
    pass p;
    if (args->int_count != args->op->int_count || !mw_op_count_results(args) || job->joins)
        return;
    start(&p, job, args, poison);
    for (size_t i = 0; i < p.output_count; i++)
        if (history_of(args->inputs[i]))
            mw_poison_spread(&history_of(args->inputs[i])->visit.failure, poison);
    for (size_t i = 0; i < p.input_count; i++)
        if (!history_of(input_of(&p, i)))
            reduce(&p, i, NULL, &poison->error);
    go_back(&p);
}
