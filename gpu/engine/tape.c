#include "gpu/engine/tape.h"

#include <stdlib.h>
#include <string.h>

void mw_variable_release(mw_pool *pool, mw_variable *var) {
    if (!var || --var->references)
        return;
    if (var->ends_loan)
        mw_loan_end(&var->storage->lending, var->loan);
    /* After a shared borrow, the lender need not wait until it writes. */
    if (var->ends_loan && var->loan->writable)
        pool->reclaim(pool->context, var->storage);
    mw_loan_release(var->loan);
    mw_pool_release(pool, var->storage);
    mw_node_release(pool, var->history);
    free(var->whole);
    free(var);
}

void mw_variable_set_history(mw_pool *pool, mw_variable *var, mw_node *node) {
    if (node)
        node->references++;
    mw_node_release(pool, var->history);
    var->history = node;
    var->rewrites = var->storage->rewrites[var->detached];
}

mw_status mw_variable_check_history(const mw_variable *var, mw_error *err) {
    if (!var || var->rewrites == var->storage->rewrites[var->detached])
        return MW_OK;
    return MW_FAIL(err, MW_UNSUPPORTED,
                   "an operand was changed in place, with a gradient, through another view of its "
                   "storage, so its own gradient is not known: use the form that is not in place, "
                   "or detach it");
}

static bool requires_grad(const mw_symbol *symbol) {
    return mw_variable_of(symbol) && mw_variable_of(symbol)->history;
}

bool mw_tape_follows(const mw_op_args *args) {
    for (size_t i = 0; i < args->input_count; i++)
        if (requires_grad(args->inputs[i]))
            return true;
    return false;
}

/* Only what serves an input that requires a gradient. */
static unsigned what_to_save(const mw_op_args *args) {
    unsigned saves = 0;
    for (size_t i = 0; i < args->op->input_count; i++)
        saves |= requires_grad(args->inputs[i]) ? args->op->saves[i] : 0;
    return !args->op->saves_if || args->op->saves_if(args) ? saves : 0;
}

static void fill_slot(mw_slot *slot, const mw_symbol *symbol, bool save) {
    *slot = (mw_slot){0};
    if (symbol)
        slot->var.symbol = *symbol;
    if (!save || !mw_variable_of(symbol))
        return;
    slot->var.storage = mw_variable_of(symbol)->storage;
    slot->var.storage->references++;
    slot->version = slot->var.storage->version;
}

static void *place(char **room, const void *data, size_t size) {
    char *start = *room;
    *room += size;
    return size ? memcpy(start, data, size) : start;
}

static void fill_inputs(mw_node *node, const mw_op_args *args, unsigned saves, mw_symbol **inputs) {
    for (size_t i = 0; i < args->input_count; i++) {
        mw_slot *slot = &node->slots[i];
        fill_slot(slot, args->inputs[i], mw_op_mask_has(saves, i));
        inputs[i] = args->inputs[i] ? &slot->var.symbol : NULL;
        if (requires_grad(args->inputs[i])) {
            slot->var.history = mw_variable_of(args->inputs[i])->history;
            slot->var.history->references++;
        }
    }
}

/* A node and all that it points to are one block. */
mw_node *mw_node_create(uint64_t number, const mw_origin *origin, const mw_op_args *args,
                        const mw_variable *result) {
    size_t count = args->input_count;
    size_t ints = args->int_count * sizeof *args->ints;
    size_t floats = args->float_count * sizeof *args->floats;
    const char *over = args->over ? args->over : "";
    mw_node *node = malloc(sizeof *node + (count + 1) * (sizeof(mw_slot) + sizeof(mw_symbol *)) +
                           ints + floats + strlen(over) + 1);
    if (!node)
        return NULL;
    mw_symbol **inputs = (mw_symbol **)&node->slots[count + 1];
    char *room = (char *)&inputs[count];
    unsigned saves = result ? what_to_save(args) : 0;
    *node = (mw_node){1, number,
                      .args = {args->op, inputs, count, .int_count = args->int_count,
                               .float_count = args->float_count}};
    node->args.ints = place(&room, args->ints, ints);
    node->args.floats = place(&room, args->floats, floats);
    node->args.over = place(&room, over, strlen(over) + 1);
    mw_origin_keep(&node->origin, origin);
    fill_inputs(node, args, saves, inputs);
    fill_slot(&node->slots[count], result ? &result->symbol : NULL, saves & MW_OP_RESULT);
    return node;
}

void mw_node_spend(mw_pool *pool, mw_node *node) {
    for (size_t i = 0; i <= node->args.input_count; i++) {
        mw_storage **saved = &node->slots[i].var.storage;
        node->spent |= *saved != NULL;
        mw_pool_release(pool, *saved);
        *saved = NULL;
    }
}

static mw_node *push_if_last(mw_node *node, mw_node *doomed) {
    if (!node || --node->references)
        return doomed;
    node->visit.next = doomed;
    return node;
}

/* Without recursion, since a history may be millions of nodes long. */
void mw_node_release(mw_pool *pool, mw_node *node) {
    for (mw_node *doomed = push_if_last(node, NULL); (node = doomed); free(node)) {
        doomed = node->visit.next;
        for (size_t i = 0; i < node->args.input_count; i++)
            doomed = push_if_last(node->slots[i].var.history, doomed);
        mw_node_spend(pool, node);
        mw_poison_release(node->failure);
    }
}

mw_status mw_node_check(const mw_node *node, uint32_t stream, mw_error *err) {
    if (node->spent)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "what it saved was freed by an earlier grad, which needs retain_graph");
    for (size_t i = 0; i <= node->args.input_count; i++) {
        const mw_slot *slot = &node->slots[i];
        if (slot->var.storage && slot->var.storage->version != slot->version)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s that it saved has been changed in place",
                           i < node->args.input_count ? "an input" : "the result");
        const mw_storage *saved = slot->var.storage;
        if (saved && saved->lending.to_writer && saved->cache && saved->cache->stream == stream)
            return MW_FAIL(err, MW_BORROWED, "a tensor that it saved is borrowed mutably");
    }
    return MW_OK;
}
