/* ThreadSanitizer does not see inside gRPC, and so not that an operation's start comes before its
 * completion on another thread, or a slice's making before its release. The linker puts these in
 * place of gRPC's functions. */
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>
#include <stdlib.h>

/* Or else a program that also links the shared SDK would not link. */
#pragma GCC visibility push(default)

__typeof__(grpc_call_start_batch) __real_grpc_call_start_batch, __wrap_grpc_call_start_batch;
__typeof__(grpc_completion_queue_next) __real_grpc_completion_queue_next,
    __wrap_grpc_completion_queue_next;
__typeof__(grpc_slice_new_with_user_data) __real_grpc_slice_new_with_user_data,
    __wrap_grpc_slice_new_with_user_data;

grpc_call_error __wrap_grpc_call_start_batch(grpc_call *call, const grpc_op *ops, size_t count,
                                             void *tag, void *reserved) {
    __tsan_release(tag);
    return __real_grpc_call_start_batch(call, ops, count, tag, reserved);
}

grpc_event __wrap_grpc_completion_queue_next(grpc_completion_queue *queue, gpr_timespec deadline,
                                             void *reserved) {
    grpc_event event = __real_grpc_completion_queue_next(queue, deadline, reserved);
    if (event.type == GRPC_OP_COMPLETE)
        __tsan_acquire(event.tag);
    return event;
}

typedef struct loan {
    void (*destroy)(void *);
    void *context;
} loan;

static void end_loan(void *context) {
    loan *self = context;
    __tsan_acquire(self);
    self->destroy(self->context);
    free(self);
}

grpc_slice __wrap_grpc_slice_new_with_user_data(void *data, size_t size, void (*destroy)(void *),
                                                void *context) {
    loan *self = malloc(sizeof *self);
    if (!self)
        abort();
    *self = (loan){destroy, context};
    __tsan_release(self);
    return __real_grpc_slice_new_with_user_data(data, size, end_loan, self);
}
