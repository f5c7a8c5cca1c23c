#include "server/channel/lane.h"

#include "api/clock.h"
#include "api/status.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_SIZE (512 * MW_KIB)

/* The positions count bytes and never wrap. Each has a cache line to itself. */
typedef struct ring {
    _Alignas(64) _Atomic uint64_t written;
    _Alignas(64) _Atomic uint64_t read;
    _Atomic uint32_t writer_waits;
    _Alignas(64) _Atomic uint32_t reader_sleeps;
    _Alignas(64) uint8_t bytes[RING_SIZE];
} ring;

struct mw_lane_memory {
    _Atomic uint32_t urgent;
    ring to[2]; /* by side */
};

static ring *inward(const mw_lane *channel) {
    return &channel->memory->to[channel->side];
}

static ring *outward(const mw_lane *channel) {
    return &channel->memory->to[!channel->side];
}

static mw_status map(mw_lane *channel, int memory_fd, mw_error *err) {
    void *memory =
        mmap(NULL, sizeof *channel->memory, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
    if (memory == MAP_FAILED)
        return MW_FAIL_ERRNO(err, "cannot map an actor's channel");
    channel->memory = memory;
    return MW_OK;
}

mw_status mw_lane_create(mw_lane *channel, int *memory_fd, mw_error *err) {
    *channel = (mw_lane){.side = MW_SIDE_AGENT, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    *memory_fd = memfd_create("milkweed-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, because a proc that shrank it would give the agent a SIGBUS. */
    bool made = channel->bell >= 0 && *memory_fd >= 0 &&
                ftruncate(*memory_fd, sizeof *channel->memory) == 0 &&
                fcntl(*memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    mw_status status =
        made ? map(channel, *memory_fd, err) : MW_FAIL_ERRNO(err, "cannot make an actor's channel");
    if (status == MW_OK) {
        mw_lane_doze(channel);
        return MW_OK;
    }
    if (*memory_fd >= 0)
        close(*memory_fd);
    *memory_fd = -1;
    if (channel->bell >= 0)
        close(channel->bell);
    return status;
}

mw_status mw_lane_attach(mw_lane *channel, int memory_fd, int bell, mw_error *err) {
    *channel = (mw_lane){.side = MW_SIDE_ACTOR, .bell = bell};
    mw_status status = map(channel, memory_fd, err);
    if (status != MW_OK)
        close(bell);
    return status;
}

void mw_lane_close(mw_lane *channel) {
    if (!channel->memory)
        return;
    munmap(channel->memory, sizeof *channel->memory);
    close(channel->bell);
    channel->memory = NULL;
}

static size_t before_wrap(uint64_t position, size_t size) {
    size_t left = RING_SIZE - position % RING_SIZE;
    return size < left ? size : left;
}

static void copy_in(ring *to, uint64_t position, const void *data, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(to->bytes + position % RING_SIZE, data, first);
    if (first < size)
        memcpy(to->bytes, (const uint8_t *)data + first, size - first);
}

static void copy_out(const ring *from, uint64_t position, void *data, size_t size) {
    size_t first = before_wrap(position, size);
    memcpy(data, from->bytes + position % RING_SIZE, first);
    if (first < size)
        memcpy((uint8_t *)data + first, from->bytes, size - first);
}

static bool has_room(const mw_lane *channel, size_t size) {
    return channel->written - atomic_load(&outward(channel)->read) <= RING_SIZE - size;
}

bool mw_lane_write(mw_lane *channel, const mw_record *record, const void *payload) {
    ring *to = outward(channel);
    size_t size = sizeof *record + record->size;
    if (!has_room(channel, size)) {
        atomic_store(&to->writer_waits, 1);
        if (!has_room(channel, size))
            return false;
    }
    copy_in(to, channel->written, record, sizeof *record);
    if (record->size)
        copy_in(to, channel->written + sizeof *record, payload, record->size);
    channel->written += size;
    atomic_store(&to->written, channel->written);
    channel->must_wake = true;
    return true;
}

mw_peek mw_lane_peek(mw_lane *channel, mw_record *record) {
    uint64_t waiting = atomic_load(&inward(channel)->written) - channel->read;
    if (!waiting)
        return MW_PEEK_EMPTY;
    if (waiting < sizeof *record || waiting > RING_SIZE)
        return MW_PEEK_CORRUPT;
    copy_out(inward(channel), channel->read, record, sizeof *record);
    bool whole = record->size <= MW_PAYLOAD_MAX && record->size <= waiting - sizeof *record;
    return whole ? MW_PEEK_RECORD : MW_PEEK_CORRUPT;
}

void mw_lane_take(mw_lane *channel, const mw_record *record, void *payload) {
    ring *from = inward(channel);
    if (payload && record->size)
        copy_out(from, channel->read + sizeof *record, payload, record->size);
    channel->read += sizeof *record + record->size;
    atomic_store(&from->read, channel->read);
    /* A waiting writer is woken when there is room for much, not for each small record. */
    if (atomic_load(&from->writer_waits) &&
        atomic_load(&from->written) - channel->read <= RING_SIZE / 2) {
        atomic_store(&from->writer_waits, 0);
        channel->must_wake = true;
    }
}

void mw_lane_add_urgent(mw_lane *channel) {
    atomic_fetch_add(&channel->memory->urgent, 1);
}

uint32_t mw_lane_count_urgent(const mw_lane *channel) {
    return atomic_load(&channel->memory->urgent);
}

void mw_lane_doze(mw_lane *channel) {
    atomic_store(&inward(channel)->reader_sleeps, 1);
}

void mw_lane_stay_awake(mw_lane *channel) {
    atomic_store(&inward(channel)->reader_sleeps, 0);
}

void mw_lane_sleep(mw_lane *channel, int64_t deadline) {
    struct timespec until = mw_timespec(deadline);
    syscall(SYS_futex, &inward(channel)->reader_sleeps, FUTEX_WAIT_BITSET, 1,
            deadline == MW_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

void *mw_lane_claim_wake(mw_lane *channel) {
    _Atomic uint32_t *sleeps = &outward(channel)->reader_sleeps;
    bool wanted = channel->must_wake;
    channel->must_wake = false;
    return wanted && atomic_load(sleeps) && atomic_exchange(sleeps, 0) ? (void *)sleeps : NULL;
}

void mw_lane_wake_agent(mw_lane *channel) {
    if (mw_lane_claim_wake(channel))
        eventfd_write(channel->bell, 1);
}

void mw_futex_wake(void *futex) {
    syscall(SYS_futex, futex, FUTEX_WAKE, 1, NULL, NULL, 0);
}
