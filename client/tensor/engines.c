#include "client/tensor/engines.h"

#include "api/decode.h"
#include "api/limits.h"
#include "api/status.h"

#include <stdlib.h>

/* What is queued leaves at this size, even if nothing needs it to. */
#define QUEUE_MAX (16 * MW_KIB)

mw_status mw_engines_open(const mw_tensor_outlet *outlet, void *context, const mw_shape *shape,
                          uint64_t epoch, mw_engines **engines, mw_error *err) {
    mw_engines *made = calloc(1, sizeof *made);
    if (!made)
        return MW_FAIL_MEMORY(err);
    made->outlet = outlet;
    made->context = context;
    made->shape = shape;
    made->epoch = epoch;
    atomic_init(&made->references, 1);
    pthread_mutex_init(&made->lock, NULL);
    *engines = made;
    return MW_OK;
}

void mw_engines_destroy(mw_engines *engines) {
    if (!engines || atomic_fetch_sub(&engines->references, 1) > 1)
        return;
    /* The last drops, for engines that live on. Nobody is left to hear if they are lost. */
    mw_status ignored = mw_engines_flush(engines, NULL);
    (void)ignored;
    engines->outlet->close(engines->context);
    mw_vector_clear(&engines->program);
    mw_vector_clear(&engines->drops);
    pthread_mutex_destroy(&engines->lock);
    free(engines);
}

const mw_shape *mw_engines_get_shape(const mw_engines *engines) {
    return engines->shape;
}

mw_status mw_engines_sync(mw_engines *engines, mw_error *err) {
    pthread_mutex_lock(&engines->lock);
    mw_status status = mw_engines_flush(engines, err);
    pthread_mutex_unlock(&engines->lock);
    return status == MW_OK ? engines->outlet->sync(engines->context, engines->epoch, err) : status;
}

static void send_program(mw_engines *engines, const char *on) {
    mw_vector *program = &engines->program;
    mw_error *broken = &engines->broken;
    if (broken->code == MW_OK && (program->failed || engines->drops.failed))
        mw_error_set(broken, MW_NO_MEMORY, "out of memory");
    if (broken->code == MW_OK && program->size)
        broken->code = engines->outlet->send(engines->context, on,
                                             (mw_bytes){program->data, program->size}, broken);
    program->size = 0;
}

/* Encoded programs, put end to end, read as one with all of their instructions. */
static void append(mw_engines *engines, Pb__Instruction *instruction) {
    Pb__Program program = PB__PROGRAM__INIT;
    program.epoch = engines->program.size ? 0 : engines->epoch;
    program.n_instructions = 1;
    program.instructions = &instruction;
    instruction->n_drops = engines->drops.size / sizeof(uint64_t);
    instruction->drops = (uint64_t *)engines->drops.data;
    mw_encode(&engines->program, &program.base);
    engines->drops.size = 0;
}

static void append_drops(mw_engines *engines) {
    Pb__Instruction only_drops = PB__INSTRUCTION__INIT;
    if (engines->drops.size)
        append(engines, &only_drops);
}

void mw_engines_queue(mw_engines *engines, Pb__Instruction *instruction) {
    append(engines, instruction);
    if (engines->program.size >= QUEUE_MAX)
        send_program(engines, NULL);
}

void mw_engines_drop(mw_engines *engines, uint64_t id) {
    mw_vector_append(&engines->drops, &id, sizeof id);
    if (engines->drops.size >= QUEUE_MAX) {
        append_drops(engines);
        send_program(engines, NULL);
    }
}

static mw_status check_unbroken(const mw_engines *engines, mw_error *err) {
    if (engines->broken.code != MW_OK && err)
        *err = engines->broken;
    return engines->broken.code;
}

mw_status mw_engines_flush(mw_engines *engines, mw_error *err) {
    append_drops(engines);
    send_program(engines, NULL);
    return check_unbroken(engines, err);
}

mw_status mw_engines_send(mw_engines *engines, const char *on, Pb__Instruction *instruction,
                          mw_error *err) {
    if (on)
        MW_TRY(mw_engines_flush(engines, err));
    append(engines, instruction);
    send_program(engines, on);
    return check_unbroken(engines, err);
}
