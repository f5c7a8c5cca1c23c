#include "api/folder.h"

#include "api/name.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct prefix {
    const char *path;
    size_t length;
} prefix;

static int compare_prefix(const void *key, const void *item) {
    const prefix *wanted = key;
    const char *path = (*(const Pb__Entry *const *)item)->path;
    int order = strncmp(wanted->path, path, wanted->length);
    return order ? order : -(path[wanted->length] != '\0');
}

const Pb__Entry *mw_folder_find(const Pb__Folder *folder, const char *path, size_t length) {
    Pb__Entry **found = folder->n_entries
                            ? bsearch(&(prefix){path, length}, folder->entries, folder->n_entries,
                                      sizeof *folder->entries, compare_prefix)
                            : NULL;
    return found ? *found : NULL;
}

static bool is_dots(const char *name, size_t length, size_t dots) {
    return length == dots && strspn(name, ".") >= dots;
}

static bool is_text(const char *path) {
    size_t length = strlen(path);
    return length <= MW_FOLDER_PATH_MAX && mw_utf8_valid(path, length);
}

static mw_status check_path(const char *path, mw_error *err) {
    if (!is_text(path))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the path \"%.300s\" is not UTF-8, or has more than %d bytes", path,
                       MW_FOLDER_PATH_MAX);
    for (const char *name = path;; name++) {
        size_t length = strcspn(name, "/");
        if (!length || length > NAME_MAX || is_dots(name, length, 1) || is_dots(name, length, 2))
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "the path \"%.300s\" is absolute, or has a name that is empty, \".\", "
                           "\"..\" or too long",
                           path);
        name += length;
        if (!*name)
            return MW_OK;
    }
}

/* A link's own parents are real folders, so climbing them is safe. After a name, which may be
 * another link, nobody can tell where ".." leads. */
static bool stays_inside(const char *path, const char *target) {
    size_t climbs = 0;
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        climbs++;
    for (const char *name = target; *name; name += *name == '/') {
        size_t length = strcspn(name, "/");
        if (is_dots(name, length, 2) && !climbs--)
            return false;
        if (length && !is_dots(name, length, 2) && !is_dots(name, length, 1))
            climbs = 0;
        name += length;
    }
    return *target && *target != '/' && is_text(target);
}

static mw_status check_entry(const Pb__Folder *folder, const Pb__Entry *entry, mw_error *err) {
    const char *path = entry->path;
    const char *slash = strrchr(path, '/');
    const Pb__Entry *parent = slash ? mw_folder_find(folder, path, (size_t)(slash - path)) : NULL;
    bool link = entry->kind == PB__ENTRY_KIND__ENTRY_KIND_LINK;
    if (slash && (!parent || parent->kind != PB__ENTRY_KIND__ENTRY_KIND_FOLDER))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "what holds \"%.300s\" is not listed as a folder",
                       path);
    if (link && !stays_inside(path, entry->target))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the link \"%.300s\" to \"%.300s\" may lead out of the folder: replace it, "
                       "or name it in .milkweedignore",
                       path, entry->target);
    if (mw_entry_is_file(entry) ? entry->digest.len != MW_FILE_DIGEST_SIZE
                                : !link && entry->kind != PB__ENTRY_KIND__ENTRY_KIND_FOLDER)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "\"%.300s\" is of no known kind, or is a file with no SHA-256", path);
    return MW_OK;
}

mw_status mw_folder_check(const Pb__Folder *folder, mw_error *err) {
    if (folder->n_entries > MW_FOLDER_ENTRIES_MAX ||
        pb__folder__get_packed_size(folder) > MW_WHOLE_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "a folder has at most %d entries, whose list takes at most 16 MiB",
                       MW_FOLDER_ENTRIES_MAX);
    for (size_t i = 0; i < folder->n_entries; i++) {
        const char *path = folder->entries[i]->path;
        MW_TRY(check_path(path, err));
        if (i && strcmp(folder->entries[i - 1]->path, path) >= 0)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "\"%.300s\" is listed twice, or out of order",
                           path);
    }
    uint64_t room = MW_FOLDER_BYTES_MAX;
    for (size_t i = 0; i < folder->n_entries; i++) {
        const Pb__Entry *entry = folder->entries[i];
        MW_TRY(check_entry(folder, entry, err));
        if (entry->size > room)
            return MW_FAIL(err, MW_TOO_LARGE,
                           "a folder's files have at most 256 MiB, and \"%.300s\" passes that",
                           entry->path);
        room -= entry->size;
    }
    return MW_OK;
}
