/* The protocol's limits. docs/protocol.md lists them for users. */
#ifndef MW_API_LIMITS_H
#define MW_API_LIMITS_H

#include <stddef.h>
#include <stdint.h>

#define MW_KIB ((size_t)1 << 10)
#define MW_MIB ((size_t)1 << 20)

/* An encoded value: at most, at most in one piece, and at most before it is sent in pieces. */
#define MW_VALUE_MAX (4096 * MW_MIB)
#define MW_WHOLE_MAX (16 * MW_MIB)
#define MW_INLINE_MAX (64 * MW_KIB)

/* A reply that is made, and passed on, a piece at a time. */
#define MW_STREAMED_MAX (UINT64_C(1) << 52)

/* Stock protobuf parsers stop at 100 nested messages, and a map takes three. */
#define MW_VALUE_DEPTH_MAX 30
#define MW_VALUE_ITEMS_MAX ((size_t)1 << 20)

/* A piece of a large value; the size at which a batch is full; a gRPC message. */
#define MW_CHUNK_SIZE (128 * MW_KIB)
#define MW_BATCH_SIZE (512 * MW_KIB)
#define MW_MESSAGE_MAX (20 * MW_MIB)

/* A sender's credit at one actor, and what a message costs beside its argument. */
#define MW_WINDOW (8 * MW_MIB)
#define MW_MESSAGE_COST 128

/* Credit goes back in steps, so that small messages cause no traffic of their own. */
#define MW_CREDIT_STEP (MW_WINDOW / 8)

/* In place of an endpoint's index. */
#define MW_BARRIER UINT32_MAX

/* What a piece of a module or a file costs on its way to a host, beside its bytes. */
#define MW_PIECE_COST 1024

#define MW_MODULE_MAX (256 * MW_MIB)
#define MW_ENDPOINTS_MAX 1024

#endif
