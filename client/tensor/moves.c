/* Bringing a tensor to a scope's stream or mesh. */
#include "api/status.h"
#include "client/tensor/scope.h"

#include <stdlib.h>
#include <sys/random.h>

typedef struct move {
    mw_scope *scope;
    mw_operation operation;
    mw_tensor *tensor, *result;
    bool writable;
    Pb__Instruction instruction;
    Pb__Borrow terms; /* what it points to */
    Pb__ToMesh order;
    mw_layout layout;
    mw_pb_sharding sharding;
} move;

static mw_status add_result(move *m, const mw_symbol *like, mw_error *err) {
    if (!(m->result = mw_scope_add_like(m->scope, like)))
        return MW_FAIL_MEMORY(err);
    m->instruction.n_inputs = m->instruction.n_results = 1;
    m->instruction.inputs = &m->tensor->id;
    m->instruction.results = &m->result->id;
    return MW_OK;
}

static mw_status add_view(move *m, mw_error *err) {
    MW_TRY(add_result(m, &m->tensor->symbol, err));
    return mw_tensor_relate(m->result, m->tensor) ? MW_OK : MW_FAIL_MEMORY(err);
}

static mw_status borrow(move *m, mw_error *err) {
    mw_tensor *tensor = m->tensor;
    pb__borrow__init(&m->terms);
    m->terms.writable = m->writable;
    m->instruction.control_case = PB__INSTRUCTION__CONTROL_BORROW;
    m->instruction.borrow = &m->terms;
    MW_TRY(mw_scope_check_place(m->scope, tensor, m->scope->engines, tensor->stream, m->writable,
                                "the tensor", err));
    MW_TRY(add_view(m, err));
    mw_loan *loan;
    mw_status status = mw_loan_begin(&tensor->kin->lending, tensor->loan, m->writable, &loan, err);
    if (status != MW_OK)
        return MW_FAIL(err, status, "the tensor %s", err->message);
    m->result->loan = loan;
    m->result->ends_loan = true;
    return mw_scope_issue(m->scope, &m->operation, &m->instruction, true, NULL, err);
}

/* How many of the members of `part` are in `whole`. */
static uint32_t count_shared(const mw_shape *part, const mw_shape *whole) {
    uint32_t shared = 0;
    for (uint32_t i = 0; i < mw_shape_count(part); i++)
        shared += mw_view_find(whole, mw_region_rank(&part->region, i), &(uint32_t){0});
    return shared;
}

/* Each member must find, by its coordinates in the slice, the piece that it has. The slice may have
 * only some of the replicas, so writing to it could make them differ. */
static mw_status keep_pieces(const mw_tensor *tensor, mw_tensor *view, mw_error *err) {
    const mw_shape *from = &tensor->engines->shape;
    const mw_shape *to = &view->engines->shape;
    MW_TRY(mw_placements_carry(tensor->symbol.placements, from, to, &view->symbol.placements, err));
    for (size_t along = 0, there; along < mw_shape_dims(from); along++)
        if (tensor->symbol.placements.along[along] != MW_REPLICATE &&
            mw_shape_size(from, along) > 1 &&
            (mw_shape_find(to, from->labels[along], &there, NULL) != MW_OK ||
             to->region.strides[there] != from->region.strides[along]))
            return MW_FAIL(err, MW_WRONG_PLACEMENT, "the scope's \"%s\" is not the tensor's",
                           from->labels[along]);
    view->symbol.was_moved |= view->symbol.is_sharded && to != from;
    return MW_OK;
}

static mw_status slice_mesh(move *m, mw_error *err) {
    const mw_engines *from = m->tensor->engines;
    const mw_engines *to = m->scope->engines;
    if (from->controller != to->controller ||
        count_shared(&to->shape, &from->shape) != mw_shape_count(&to->shape))
        return MW_FAIL(err, MW_WRONG_MESH,
                       "the tensor is not on all of the scope's members: use mw_to_mesh");
    MW_TRY(mw_scope_check_place(m->scope, m->tensor, from, m->scope->stream, false, "the tensor",
                                err));
    MW_TRY(add_view(m, err));
    MW_TRY(keep_pieces(m->tensor, m->result, err));
    m->instruction.sharding = mw_sharding_to_pb(&m->result->symbol, &m->sharding);
    m->instruction.control_case = PB__INSTRUCTION__CONTROL_SLICE_MESH;
    m->instruction.slice_mesh = true;
    return mw_scope_issue(m->scope, &m->operation, &m->instruction, true, NULL, err);
}

static mw_status find_bridge(const mw_engines *from, const mw_engines *to,
                             const mw_pairing *pairing, mw_bridge **found, mw_error *err) {
    mw_controller *near = from->controller;
    const mw_controller *far = to->controller;
    for (*found = near->bridges; *found; *found = (*found)->next)
        if ((*found)->source == from && (*found)->far_controller == far->serial &&
            (*found)->far_view == to->key)
            return MW_OK;
    if (!near->outlet->bridge || near->outlet != far->outlet)
        return MW_FAIL(err, MW_UNSUPPORTED, "these engines cannot reach others");
    mw_bridge made = {from, far->serial, to->key, .next = near->bridges};
    /* Both ends know it by one number, which no other controller of theirs may have given. */
    if (getrandom(&made.number, sizeof made.number, 0) != sizeof made.number)
        return MW_FAIL_ERRNO(err, "cannot number a bridge");
    made.number = made.number >> 1 | 1;
    MW_TRY(near->outlet->bridge(near->context, far->context, pairing, made.number, err));
    if (!(*found = malloc(sizeof made)))
        return MW_FAIL_MEMORY(err);
    *(near->bridges = *found) = made;
    return MW_OK;
}

static mw_status cross(move *m, const mw_pairing *pairing, mw_error *err) {
    Pb__Instruction outward = m->instruction;
    mw_bridge *bridge;
    MW_TRY(find_bridge(m->tensor->engines, m->scope->engines, pairing, &bridge, err));
    outward.to_mesh->bridge = bridge->number;
    outward.to_mesh->ticket = ++bridge->tickets;
    outward.n_results = m->instruction.n_inputs = 0;
    outward.stream = m->tensor->stream;
    MW_TRY(mw_engines_send(m->tensor->engines, NULL, &outward, err));
    return mw_engines_send(m->scope->engines, NULL, &m->instruction, err);
}

/* A rank that is of both meshes must get the instruction only once. */
static mw_status send_to_both(move *m, mw_error *err) {
    mw_engines *from = m->tensor->engines;
    mw_engines *to = m->scope->engines;
    uint32_t shared = count_shared(&from->shape, &to->shape);
    if (!shared)
        MW_TRY(mw_engines_send(from, NULL, &m->instruction, err));
    mw_engines *audience =
        !shared || shared == mw_shape_count(&from->shape) ? to : &to->controller->whole;
    return mw_engines_send(audience, NULL, &m->instruction, err);
}

static mw_status to_mesh(move *m, mw_error *err) {
    mw_engines *from = m->tensor->engines;
    mw_engines *to = m->scope->engines;
    bool near = from->controller == to->controller;
    m->layout = mw_layout_dense(&m->tensor->symbol.layout);
    pb__to_mesh__init(&m->order);
    mw_pairing pairing;
    if (m->scope->recording || m->scope->stream >= MW_STREAMS)
        return MW_FAIL(err, MW_UNSUPPORTED,
                       "it cannot be part of a recording, and needs a stream from 0 to %d",
                       MW_STREAMS - 1);
    MW_TRY(mw_scope_check_place(m->scope, m->tensor, from,
                                near ? m->scope->stream : m->tensor->stream, false, "the tensor",
                                err));
    MW_TRY(mw_pairing_init(&pairing, &from->shape, &to->shape, err));
    MW_TRY(add_result(m, &(mw_symbol){m->layout, .is_sharded = m->tensor->symbol.is_sharded}, err));
    MW_TRY(mw_placements_carry(m->tensor->symbol.placements, &from->shape, &to->shape,
                               &m->result->symbol.placements, err));
    m->instruction.sharding = mw_sharding_to_pb(&m->tensor->symbol, &m->sharding);
    m->order.source = &from->wire.view;
    m->order.destination = &to->wire.view;
    m->order.dtype = (Pb__Dtype)m->layout.dtype;
    m->order.n_sizes = m->layout.dims;
    m->order.sizes = m->layout.sizes;
    m->instruction.control_case = PB__INSTRUCTION__CONTROL_TO_MESH;
    m->instruction.to_mesh = &m->order;
    m->instruction.stream = m->scope->stream;
    m->instruction.file = (char *)mw_operation_file_name(&m->operation);
    m->instruction.line = m->operation.line;
    return near ? send_to_both(m, err) : cross(m, &pairing, err);
}

static mw_tensor *perform(move *m, mw_status (*make)(move *m, mw_error *err)) {
    mw_error err;
    if (!m->scope)
        return &mw_tensor_without_memory;
    bool usable = mw_tensor_describe(m->tensor, NULL, &err) == MW_OK;
    mw_controller *own = m->scope->engines->controller;
    mw_controller *other = usable ? m->tensor->engines->controller : own;
    pb__instruction__init(&m->instruction);
    pthread_mutex_lock(own->serial < other->serial ? &own->lock : &other->lock);
    if (own != other)
        pthread_mutex_lock(own->serial < other->serial ? &other->lock : &own->lock);
    if (!usable || make(m, &err) != MW_OK) {
        if (usable || !m->tensor)
            mw_operation_blame(&m->operation, &err);
        if (m->result)
            mw_tensor_forget(m->result);
        m->result = mw_scope_add_error(m->scope, &err);
    }
    if (own != other)
        pthread_mutex_unlock(&other->lock);
    pthread_mutex_unlock(&own->lock);
    return m->result;
}

mw_tensor *mw_scope_borrow(mw_scope *scope, mw_tensor *tensor, bool writable, const char *file,
                           uint32_t line) {
    move m = {scope, {.name = "borrow", .file = file, .line = line}, tensor, .writable = writable};
    return perform(&m, borrow);
}

mw_tensor *mw_scope_slice_mesh(mw_scope *scope, mw_tensor *tensor, const char *file,
                               uint32_t line) {
    move m = {scope, {.name = "slice_mesh", .file = file, .line = line}, .tensor = tensor};
    return perform(&m, slice_mesh);
}

mw_tensor *mw_scope_to_mesh(mw_scope *scope, mw_tensor *tensor, const char *file, uint32_t line) {
    move m = {scope, {.name = "to_mesh", .file = file, .line = line}, .tensor = tensor};
    return perform(&m, to_mesh);
}
