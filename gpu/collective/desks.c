/* Where a group's desks are in the memory that a host's ranks share. The file starts with a
 * directory, in which the first member to come claims a row and some room. It is sparse: only what
 * is written takes memory. */
#include "api/status.h"
#include "gpu/collective/group.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    ROWS = 8192,
    ALIGNMENT = 65536 /* the largest page */
};

typedef struct directory {
    _Atomic uint64_t claimed; /* bytes after the directory */
    struct {
        _Atomic uint64_t key;
        _Atomic uint64_t offset;
    } rows[ROWS];
} directory;

static uint64_t whole_pages(size_t size) {
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static mw_status map(const mw_group *group, size_t offset, size_t size, void **memory,
                     mw_error *err) {
    int fd = group->member->links->shared_fd;
    /* Unlike ftruncate, this cannot undo another member's greater growth. */
    if (fallocate(fd, 0, (off_t)(offset + size - 1), 1) != 0)
        return MW_FAIL_ERRNO(err, "cannot grow the collectives' shared memory");
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (mapped == MAP_FAILED)
        return MW_FAIL_ERRNO(err, "cannot map the collectives' shared memory");
    *memory = mapped;
    return MW_OK;
}

/* Nobody waits for anybody: of members that come at once, all but one waste the room that they
 * took. Gives 0 if the directory is full. */
static uint64_t claim(directory *shared, uint64_t key, size_t size) {
    for (uint64_t probe = 0; probe < ROWS; probe++) {
        size_t row = (key + probe) % ROWS;
        uint64_t found = 0;
        if (!atomic_compare_exchange_strong(&shared->rows[row].key, &found, key) && found != key)
            continue;
        uint64_t offset = atomic_load(&shared->rows[row].offset);
        if (offset)
            return offset;
        uint64_t own =
            whole_pages(sizeof *shared) + atomic_fetch_add(&shared->claimed, whole_pages(size));
        return atomic_compare_exchange_strong(&shared->rows[row].offset, &offset, own) ? own
                                                                                       : offset;
    }
    return 0;
}

mw_status mw_desks_map(mw_group *group, mw_error *err) {
    size_t size = group->locals * sizeof(mw_desk);
    void *memory;
    MW_TRY(map(group, 0, sizeof(directory), &memory, err));
    uint64_t offset = claim(memory, group->key ^ group->host, size);
    munmap(memory, sizeof(directory));
    if (!offset)
        return MW_FAIL(err, MW_TOO_LARGE, "a host's ranks may form %d groups for collectives",
                       ROWS);
    MW_TRY(map(group, offset, size, &memory, err));
    group->desks = memory;
    return MW_OK;
}
