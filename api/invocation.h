/* An invocation from the inside. The engine fills it in. The functions that read it are here so
 * that a proc can supply them to modules, which cannot see the engine's own symbols. */
#ifndef MW_API_INVOCATION_H
#define MW_API_INVOCATION_H

#include <milkweed/function.h>
#include <stdatomic.h>

/* What a handle's storage and the calls that use it share. It is empty until it has been given. */
typedef struct mw_object {
    atomic_size_t references;
    const mw_object_type *type;
    void *pointer;
} mw_object;

/* NULL if memory has run out. The other two accept NULL. */
mw_object *mw_object_create(void);
mw_object *mw_object_retain(mw_object *object);
void mw_object_release(mw_object *object);

typedef struct mw_invocation_operand {
    mw_array shard;
    int64_t strides[MW_ARRAY_DIMS_MAX];
    mw_object *object; /* held; or NULL for a tensor */
    bool dense;
    bool given; /* a result that has been asked for, filled or given */
    mw_dl_tensor lent;
} mw_invocation_operand;

typedef struct mw_invocation_services {
    mw_status (*copy)(mw_invocation *call, bool to_host, void *to, const void *from, size_t size,
                      mw_error *err);
    mw_status (*communicate)(mw_invocation *call, const mw_communication *communication,
                             mw_error *err);
} mw_invocation_services;

struct mw_invocation {
    const mw_invocation_services *services;
    void *context; /* for a built-in function */
    const mw_shape *shape;
    uint32_t rank;
    mw_device device;
    void *stream;
    mw_value *argument;
    bool wants_reply;
    mw_value *reply;
    size_t input_count, mutated_count, result_count;
    mw_invocation_operand *operands; /* from malloc: the inputs, and then the results */
};

/* Frees what it holds. */
void mw_invocation_clear(mw_invocation *call);

/* Whether it has results, of which none has been given. Accepts NULL. */
bool mw_invocation_awaits_results(const mw_invocation *call);
MW_CHECK mw_status mw_invocation_fill_from(mw_invocation *call, const mw_value *value,
                                           mw_error *err);
MW_CHECK mw_status mw_invocation_check_given(const mw_invocation *call, mw_error *err);

#endif
