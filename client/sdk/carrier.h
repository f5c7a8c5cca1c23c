/* Carriers: the ways in which a buffer's holder can reach its memory without the owner's help.
 *
 * When a handle is opened, each carrier may add an offer to the pipe's Accept. The holder takes the
 * first that it can attach, and with none it falls back on transfers through the pipe. An RDMA
 * transport is one more row in carriers.c, with its keys as one more field of Accept.
 */
#ifndef MW_CLIENT_SDK_CARRIER_H
#define MW_CLIENT_SDK_CARRIER_H

#include "client/sdk/home.h"

/* Some memory of this process. */
typedef struct mw_memory {
    uint8_t *data;
    size_t size;
    const mw_device_memory *device; /* NULL if it is the host's */
} mw_memory;

/* `home` may be NULL. */
mw_memory mw_memory_describe(const mw_home *home, const void *data, size_t size);

/* Copies `size` bytes between two places, each given by some memory and an offset into it. */
MW_CHECK mw_status mw_memory_copy(const mw_memory *to, size_t to_offset, const mw_memory *from,
                                  size_t from_offset, size_t size, mw_error *err);

/* Host memory that another process can map by `*fd`, once that is sealed. */
MW_CHECK mw_status mw_memory_create_shared(size_t size, mw_memory *memory, int *fd, mw_error *err);
/* Fixes its size and, unless `writable`, lets only the mappings that exist write to it. Linux can
 * do the latter since 5.1. */
MW_CHECK bool mw_memory_seal(int fd, bool writable);
/* Maps the descriptor that came for that pipe. False if none did. */
bool mw_memory_map_given(const mw_home *home, mw_pipe_key key, size_t size, bool writable,
                         mw_memory *memory);
void mw_memory_unmap(mw_memory *memory);

/* The owner's side of one handle. */
typedef struct mw_offering {
    const mw_home *home;
    const Pb__Whereabouts *holder;
    mw_pipe_key key;
    const mw_memory *memory;
    int fd; /* of the memory, sealed for the access that holders have; or -1 */
    Pb__Accept accept;
    uint8_t handle[MW_DEVICE_HANDLE_SIZE]; /* room for `accept` to point into */
} mw_offering;

/* The holder's side. The carrier fills the last two fields. */
typedef struct mw_attachment {
    const mw_home *home;
    mw_pipe_key key;
    size_t size;
    bool writable;
    mw_memory memory;
    void *state;
} mw_attachment;

/* `offer` and `detach` are called under the session's lock, and the others under none. */
typedef struct mw_carrier {
    const char *name;
    bool (*offer)(mw_offering *offering);
    bool (*attach)(mw_attachment *attachment, const Pb__Accept *accept);
    /* Returns when the bytes are there. */
    mw_status (*move)(const mw_attachment *attachment, bool write, size_t offset,
                      const mw_memory *local, mw_error *err);
    void (*detach)(mw_attachment *attachment);
} mw_carrier;

/* Best first, and then a row of zeros. They are used only between actors. */
extern const mw_carrier mw_carriers[];

/* The owner's own, which is neither offered nor attached. */
extern const mw_carrier mw_own_carrier;

#endif
