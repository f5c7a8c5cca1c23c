#include "server/proc/install.h"

#include "api/status.h"
#include "api/vector.h"
#include "server/channel/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_quietly(int fd) {
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
}

/* Opens the folder that holds `path`, one name at a time, and points `*name` at the last. */
static int open_parent(int root, const char *path, const char **name) {
    int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; folder >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        char step[NAME_MAX + 1];
        snprintf(step, sizeof step, "%.*s", (int)(slash - path), path);
        int inner = strcmp(step, "..") ? mw_tree_open(folder, step) : -1;
        close_quietly(folder);
        folder = inner;
    }
    *name = path;
    return folder;
}

static mode_t mode_of(const Pb__Entry *entry) {
    return entry->kind == PB__ENTRY_KIND__ENTRY_KIND_EXECUTABLE ? 0755 : 0644;
}

static bool has_contents(int file, int store, const Pb__Entry *entry) {
    uint8_t found[16384];
    uint8_t wanted[sizeof found];
    for (uint64_t at = 0; at < entry->size; at += sizeof found) {
        size_t size = MIN(entry->size - at, sizeof found);
        if (pread(file, found, size, (off_t)at) != (ssize_t)size ||
            pread(store, wanted, size, (off_t)(entry->offset + at)) != (ssize_t)size ||
            memcmp(found, wanted, size) != 0)
            return false;
    }
    return true;
}

static bool is_in_place(int parent, const char *name, int store, const Pb__Entry *entry) {
    struct stat found;
    char target[MW_FOLDER_PATH_MAX + 2] = "";
    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (entry->kind == PB__ENTRY_KIND__ENTRY_KIND_FOLDER)
        return S_ISDIR(found.st_mode);
    if (entry->kind == PB__ENTRY_KIND__ENTRY_KIND_LINK)
        return readlinkat(parent, name, target, sizeof target - 1) > 0 &&
               strcmp(target, entry->target) == 0;
    if (found.st_mode != (S_IFREG | mode_of(entry)) || (uint64_t)found.st_size != entry->size)
        return false;
    int file = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool same = file >= 0 && has_contents(file, store, entry);
    close_quietly(file);
    return same;
}

static bool write_file(int parent, const char *name, int store, const Pb__Entry *entry) {
    int file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = file >= 0 && fchmod(file, mode_of(entry)) == 0;
    for (off_t at = (off_t)entry->offset, end = at + (off_t)entry->size; written && at < end;) {
        errno = ENODATA;
        written = sendfile(file, store, &at, (size_t)(end - at)) > 0;
    }
    if (written)
        return close(file) == 0;
    close_quietly(file);
    return false;
}

static bool replace(int parent, const char *name, int store, const Pb__Entry *entry) {
    unsigned long long random;
    char draft[32];
    if (entry->kind == PB__ENTRY_KIND__ENTRY_KIND_FOLDER)
        return mw_tree_remove(parent, name) && mkdirat(parent, name, 0755) == 0;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return false;
    snprintf(draft, sizeof draft, ".milkweed-%llx", random);
    bool made = mw_entry_is_file(entry) ? write_file(parent, draft, store, entry)
                                        : symlinkat(entry->target, parent, draft) == 0;
    if (made && (renameat(parent, draft, parent, name) == 0 ||
                 (errno == EISDIR && mw_tree_remove(parent, name) &&
                  renameat(parent, draft, parent, name) == 0)))
        return true;
    int failure = errno;
    (void)unlinkat(parent, draft, 0);
    errno = failure;
    return false;
}

static mw_status place(const mw_install_files *files, const Pb__Entry *entry, mw_error *err) {
    const char *name;
    int parent = open_parent(files->root, entry->path, &name);
    bool placed = parent >= 0 && (is_in_place(parent, name, files->store, entry) ||
                                  replace(parent, name, files->store, entry));
    close_quietly(parent);
    return placed
               ? MW_OK
               : MW_FAIL_ERRNO(err, "cannot put \"%.300s\" in the working directory", entry->path);
}

/* A folder stays if the procs have put something in it. */
static void remove_stale(int root, const char *path) {
    const char *name;
    int parent = open_parent(root, path, &name);
    if (parent >= 0 && unlinkat(parent, name, 0) != 0)
        (void)unlinkat(parent, name, AT_REMOVEDIR);
    close_quietly(parent);
}

/* The journal has paths, each with its NUL and after the folder that holds it. */
static mw_status remove_all_stale(const mw_install_files *files, const Pb__Folder *folder,
                                  mw_vector *journal, mw_error *err) {
    struct stat found;
    if (fstat(files->journal, &found) != 0)
        return MW_FAIL_ERRNO(err, "cannot read the list of synced files");
    char *paths = (char *)mw_vector_extend(journal, (size_t)found.st_size + 1);
    if (!paths)
        return MW_FAIL_MEMORY(err);
    if (pread(files->journal, paths + 1, (size_t)found.st_size, 0) != found.st_size)
        return MW_FAIL_ERRNO(err, "cannot read the list of synced files");
    paths[0] = paths[found.st_size] = '\0';
    for (char *end = paths + found.st_size, *before; end > paths; end = before) {
        before = memrchr(paths, '\0', (size_t)(end - paths));
        if (!mw_folder_find(folder, before + 1, (size_t)(end - before - 1)))
            remove_stale(files->root, before + 1);
    }
    return MW_OK;
}

static mw_status write_journal(int file, const Pb__Folder *folder, mw_vector *paths,
                               mw_error *err) {
    paths->size = 0;
    for (size_t i = 0; i < folder->n_entries; i++)
        mw_vector_append(paths, folder->entries[i]->path, strlen(folder->entries[i]->path) + 1);
    if (paths->failed)
        return MW_FAIL_MEMORY(err);
    if (pwrite(file, paths->data, paths->size, 0) != (ssize_t)paths->size ||
        ftruncate(file, (off_t)paths->size) != 0)
        return MW_FAIL_ERRNO(err, "cannot write the list of synced files");
    return MW_OK;
}

mw_status mw_install(const mw_install_files *files, const Pb__Folder *folder, mw_error *err) {
    MW_TRY(mw_folder_check(folder, err));
    mw_vector paths = {0};
    mw_status status = remove_all_stale(files, folder, &paths, err);
    if (status == MW_OK)
        status = write_journal(files->journal, folder, &paths, err);
    mw_vector_clear(&paths);
    for (size_t i = 0; status == MW_OK && i < folder->n_entries; i++)
        status = place(files, folder->entries[i], err);
    return status;
}
