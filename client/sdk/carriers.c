#include "api/status.h"
#include "client/sdk/carrier.h"

static mw_status copy(const mw_attachment *attachment, bool write, size_t offset,
                      const mw_memory *local, mw_error *err) {
    const mw_memory *buffer = &attachment->memory;
    return write ? mw_memory_copy(buffer, offset, local, 0, local->size, err)
                 : mw_memory_copy(local, 0, buffer, offset, local->size, err);
}

/* Other proc meshes are other sandboxes, which cannot see this one's GPUs. */
static bool offer_device(mw_offering *self) {
    const mw_device_memory *device = self->memory->device;
    if (!device || self->holder->procs != self->home->procs ||
        strcmp(self->holder->host, self->home->host) != 0 ||
        !device->share(self->memory->data, self->handle, &self->accept.cuda_offset))
        return false;
    self->accept.cuda_handle = (ProtobufCBinaryData){sizeof self->handle, self->handle};
    return true;
}

static bool attach_device(mw_attachment *self, const Pb__Accept *accept) {
    const mw_device_memory *device =
        accept->cuda_handle.len == MW_DEVICE_HANDLE_SIZE ? self->home->get_device() : NULL;
    self->state = device ? device->map(accept->cuda_handle.data) : NULL;
    if (self->state)
        self->memory =
            (mw_memory){(uint8_t *)self->state + accept->cuda_offset, self->size, device};
    return self->state;
}

static void detach_device(mw_attachment *self) {
    self->memory.device->unmap(self->state);
}

static bool offer_mapping(mw_offering *self) {
    if (self->fd < 0 || strcmp(self->holder->host, self->home->host) != 0 ||
        !self->home->give_descriptor(self->key, self->fd))
        return false;
    self->accept.sharing = PB__SHARING__SHARING_BUFFER;
    return true;
}

static bool attach_mapping(mw_attachment *self, const Pb__Accept *accept) {
    return accept->sharing == PB__SHARING__SHARING_BUFFER &&
           mw_memory_map_given(self->home, self->key, self->size, self->writable, &self->memory);
}

static void detach_mapping(mw_attachment *self) {
    mw_memory_unmap(&self->memory);
}

const mw_carrier mw_carriers[] = {
    {"cuda_ipc", offer_device, attach_device, copy, detach_device},
    {"mapped", offer_mapping, attach_mapping, copy, detach_mapping},
    {0},
};

const mw_carrier mw_own_carrier = {.name = "own", .move = copy};
