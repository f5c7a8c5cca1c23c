/* Values that stand for meshes, ports and buffers. Each holds its encoded message. */
#ifndef MW_API_REFERENCE_H
#define MW_API_REFERENCE_H

#include "api/decode.h"
#include "api/value.h"

/* The start of a handle that a value can refer to. It is laid out as a value starts, so that a
 * format's letter can take either. */
typedef struct mw_referent {
    atomic_size_t references;
    int negated_kind;
    mw_status (*refer)(const struct mw_referent *self, mw_value **reference, mw_error *err);
} mw_referent;

#define MW_REFERENT(kind, function)                                                                \
    { 1, -(int)(kind), function }

/* The value for a handle of that kind, or another reference to such a value. */
MW_CHECK mw_status mw_reference_from_handle(mw_value **value, mw_kind kind, const void *handle,
                                            mw_error *err);
MW_CHECK mw_status mw_reference_create(mw_value **value, mw_kind kind,
                                       const ProtobufCMessage *message, mw_error *err);

/* From outside bytes. With a NULL `value` it only checks them. */
MW_CHECK mw_status mw_reference_decode(mw_value **value, mw_kind kind, mw_bytes encoded,
                                       mw_error *err);

/* As mw_decode, for a value that must be of that kind. */
MW_CHECK mw_status mw_reference_read(const mw_value *value, mw_kind kind, mw_arena *arena,
                                     void *message, mw_error *err);

/* Fails if the value holds a reply port, which only the argument of a call or cast may. `what` is
 * as in "a reply". */
MW_CHECK mw_status mw_value_refuse_reply_ports(const mw_value *value, const char *what,
                                               mw_error *err);

#endif
