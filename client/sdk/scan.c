#include "client/sdk/scan.h"

#include "api/status.h"
#include "auth/digest.h"
#include "auth/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static const char always_ignored[] = ".git\n.hg\n.svn\n.venv\n__pycache__\n";

/* Turns each line into a pattern, in place. */
static void read_patterns(mw_vector *text) {
    char *out = (char *)text->data;
    char *rest = out;
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        line += strncmp(line, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        size_t length = strlen(line);
        while (length && strchr(" \t", line[length - 1]))
            length--;
        if (!length || *line == '#')
            continue;
        memmove(out, line, length);
        out[length] = '\0';
        out += length + 1;
    }
    text->size = (size_t)(out - (char *)text->data);
}

static mw_status read_ignored(mw_scan *scan, const char *folder, mw_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.milkweedignore", folder);
    if (access(path, F_OK) == 0)
        MW_TRY(mw_file_read("the list of ignored files", path, MW_MIB, &scan->ignored, err));
    mw_vector_append(&scan->ignored, "\n", 1);
    mw_vector_append(&scan->ignored, always_ignored, sizeof always_ignored);
    if (scan->ignored.failed)
        return MW_FAIL_MEMORY(err);
    if (strlen((char *)scan->ignored.data) + 1 != scan->ignored.size)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, ".milkweedignore is not UTF-8 text");
    read_patterns(&scan->ignored);
    return MW_OK;
}

/* As in .gitignore, a last '/' means a folder, and any other ties the pattern to the top. */
static bool matches(const char *pattern, const char *path, bool is_folder) {
    char bare[MW_FOLDER_PATH_MAX + 1];
    size_t length = strlen(pattern);
    bool folders_only = pattern[length - 1] == '/';
    snprintf(bare, sizeof bare, "%.*s", (int)(length - folders_only), pattern);
    const char *name = strchr(bare, '/') || !strchr(path, '/') ? path : strrchr(path, '/') + 1;
    return (is_folder || !folders_only) && fnmatch(bare + (*bare == '/'), name, FNM_PATHNAME) == 0;
}

static bool is_ignored(const mw_scan *scan, const char *path, mode_t mode) {
    const char *patterns = (const char *)scan->ignored.data;
    for (size_t at = 0; at < scan->ignored.size; at += strlen(patterns + at) + 1)
        if (matches(patterns + at, path, S_ISDIR(mode)))
            return true;
    return !S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode);
}

static char *keep_text(mw_scan *scan, const char *text) {
    char *copy = mw_arena_allocate(&scan->arena, strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

static Pb__EntryKind kind_of(mode_t mode) {
    if (S_ISREG(mode))
        return mode & S_IXUSR ? PB__ENTRY_KIND__ENTRY_KIND_EXECUTABLE
                              : PB__ENTRY_KIND__ENTRY_KIND_FILE;
    return S_ISDIR(mode) ? PB__ENTRY_KIND__ENTRY_KIND_FOLDER : PB__ENTRY_KIND__ENTRY_KIND_LINK;
}

static mw_status add_entry(mw_scan *scan, const char *path, const struct stat *found,
                           mw_error *err) {
    char target[PATH_MAX] = "";
    if (S_ISLNK(found->st_mode) && readlinkat(scan->root, path, target, sizeof target - 1) < 0)
        return MW_FAIL_ERRNO(err, "cannot read the link %.300s", path);
    if (scan->entries.size / sizeof(Pb__Entry *) == MW_FOLDER_ENTRIES_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "it has more than %d entries: name some in .milkweedignore",
                       MW_FOLDER_ENTRIES_MAX);
    Pb__Entry *entry = mw_arena_allocate(&scan->arena, sizeof *entry + MW_FILE_DIGEST_SIZE);
    if (!entry)
        return MW_FAIL_MEMORY(err);
    pb__entry__init(entry);
    entry->path = keep_text(scan, path);
    entry->target = keep_text(scan, target);
    entry->kind = kind_of(found->st_mode);
    if (mw_entry_is_file(entry)) {
        entry->size = (uint64_t)found->st_size;
        entry->digest = (ProtobufCBinaryData){MW_FILE_DIGEST_SIZE, (uint8_t *)(entry + 1)};
        scan->files++;
        scan->bytes += entry->size;
    }
    mw_vector_append(&scan->entries, &entry, sizeof entry);
    return entry->path && entry->target && !scan->entries.failed ? MW_OK : MW_FAIL_MEMORY(err);
}

static mw_status visit(mw_scan *scan, const char *folder, const char *name, mw_error *err) {
    char path[MW_FOLDER_PATH_MAX + 1];
    struct stat found;
    if (snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", name) >= (int)sizeof path)
        return MW_FAIL(err, MW_TOO_LARGE, "the path %.300s... has more than %d bytes", path,
                       MW_FOLDER_PATH_MAX);
    if (fstatat(scan->root, path, &found, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? MW_OK : MW_FAIL_ERRNO(err, "cannot read %.300s", path);
    return is_ignored(scan, path, found.st_mode) ? MW_OK : add_entry(scan, path, &found, err);
}

static mw_status list_folder(mw_scan *scan, const char *path, mw_error *err) {
    int fd = openat(scan->root, *path ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    mw_status status = MW_OK;
    errno = folder ? 0 : errno;
    for (const struct dirent *entry; folder && status == MW_OK && (entry = readdir(folder));
         errno = 0)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(scan, path, entry->d_name, err);
    if (status == MW_OK && errno)
        status = MW_FAIL_ERRNO(err, "cannot list %.300s/", path);
    if (fd >= 0)
        (void)(folder ? closedir(folder) : close(fd));
    return status;
}

mw_status mw_scan_read(const mw_scan *scan, const Pb__Entry *file, uint64_t offset, uint8_t *data,
                       size_t size, mw_error *err) {
    int fd = openat(scan->root, file->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : pread(fd, data, size, (off_t)offset);
    mw_status status = got < 0 ? MW_FAIL_ERRNO(err, "cannot read %.300s", file->path) : MW_OK;
    if (fd >= 0)
        close(fd);
    if (status == MW_OK && (size_t)got != size)
        return MW_FAIL(err, MW_IO_ERROR, "%.300s shrank while it was being read", file->path);
    return status;
}

static mw_status hash_file(const mw_scan *scan, Pb__Entry *file, uint8_t *buffer, mw_error *err) {
    mw_digest *hash = mw_digest_create();
    mw_status status = hash ? MW_OK : MW_FAIL_MEMORY(err);
    for (uint64_t at = 0; status == MW_OK && at < file->size; at += MW_CHUNK_SIZE) {
        size_t size = MIN(file->size - at, MW_CHUNK_SIZE);
        status = mw_scan_read(scan, file, at, buffer, size, err);
        if (status == MW_OK)
            status = mw_digest_add(hash, (mw_bytes){buffer, size}, err);
    }
    if (status == MW_OK)
        status = mw_digest_finish_bytes(hash, file->digest.data, err);
    mw_digest_destroy(hash);
    return status;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp((*(Pb__Entry *const *)a)->path, (*(Pb__Entry *const *)b)->path);
}

/* The entries found so far are the queue of folders to list. */
static mw_status list_all(mw_scan *scan, mw_error *err) {
    MW_TRY(list_folder(scan, "", err));
    for (size_t i = 0; i < scan->entries.size / sizeof(Pb__Entry *); i++) {
        const Pb__Entry *entry = ((Pb__Entry **)scan->entries.data)[i];
        if (entry->kind == PB__ENTRY_KIND__ENTRY_KIND_FOLDER)
            MW_TRY(list_folder(scan, entry->path, err));
    }
    scan->folder.entries = (Pb__Entry **)scan->entries.data;
    scan->folder.n_entries = scan->entries.size / sizeof(Pb__Entry *);
    if (scan->folder.n_entries)
        qsort(scan->folder.entries, scan->folder.n_entries, sizeof(Pb__Entry *), compare_paths);
    return MW_OK;
}

mw_status mw_scan_folder(mw_scan *scan, const char *path, mw_error *err) {
    *scan = (mw_scan){.folder = PB__FOLDER__INIT,
                      .root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    mw_arena_init(&scan->arena, SIZE_MAX);
    if (scan->root < 0)
        return MW_FAIL_ERRNO(err, "cannot open it as a folder");
    MW_TRY(read_ignored(scan, path, err));
    MW_TRY(list_all(scan, err));
    MW_TRY(mw_folder_check(&scan->folder, err));
    uint8_t *buffer = mw_arena_allocate(&scan->arena, MW_CHUNK_SIZE);
    if (!buffer)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < scan->folder.n_entries; i++)
        if (mw_entry_is_file(scan->folder.entries[i]))
            MW_TRY(hash_file(scan, scan->folder.entries[i], buffer, err));
    return MW_OK;
}

void mw_scan_clear(mw_scan *scan) {
    if (scan->root >= 0)
        close(scan->root);
    mw_arena_clear(&scan->arena);
    mw_vector_clear(&scan->entries);
    mw_vector_clear(&scan->ignored);
}
