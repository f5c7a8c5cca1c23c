#include "folder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CANNOT(err, verb, path)                                                                    \
    MW_FAIL(err, MW_IO_ERROR, "cannot %s %s: %s", verb, path, strerror(errno))

mw_status folder_path(const char *folder, const char *name, char path[PATH_MAX], mw_error *err) {
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "the folder's path is too long");
    return MW_OK;
}

bool folder_has(const char *folder, const char *name) {
    char path[PATH_MAX];
    return folder_path(folder, name, path, NULL) == MW_OK && access(path, F_OK) == 0;
}

static mw_status read_all(FILE *file, const char *path, char **text, size_t *size, mw_error *err) {
    for (size_t room = 1 << 16;; room *= 2) {
        char *larger = realloc(*text, room + 1);
        if (!larger)
            return OUT_OF_MEMORY(err);
        *text = larger;
        *size += fread(*text + *size, 1, room - *size, file);
        (*text)[*size] = '\0';
        if (*size < room)
            return ferror(file) ? CANNOT(err, "read", path) : MW_OK;
    }
}

mw_status file_read(const char *path, char **text, size_t *size, mw_error *err) {
    *text = NULL;
    *size = 0;
    FILE *file = fopen(path, "rb");
    if (!file)
        return CANNOT(err, "read", path);
    mw_status status = read_all(file, path, text, size, err);
    fclose(file);
    return status;
}

mw_status folder_read_json(const char *folder, const char *name, json_t **object, mw_error *err) {
    char path[PATH_MAX];
    char *text;
    size_t size;
    json_error_t error;
    MW_TRY(folder_path(folder, name, path, err));
    mw_status status = file_read(path, &text, &size, err);
    *object = status == MW_OK ? json_loadb(text, size, 0, &error) : NULL;
    free(text);
    MW_TRY(status);
    if (!*object)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is not JSON: line %d: %s", path, error.line,
                       error.text);
    if (json_is_object(*object))
        return MW_OK;
    json_decref(*object);
    *object = NULL;
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s does not hold a JSON object", path);
}

static mw_status write_file(const char *path, const char *text, size_t size, mw_error *err) {
    FILE *file = fopen(path, "wb");
    if (!file)
        return CANNOT(err, "write", path);
    bool written = fwrite(text, 1, size, file) == size;
    return fclose(file) == 0 && written ? MW_OK : CANNOT(err, "write", path);
}

static bool are_one_file(const char *first, const char *second) {
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static mw_status copy_file(const char *from, const char *to, const char *name, mw_error *err) {
    char source[PATH_MAX];
    char target[PATH_MAX];
    char *text;
    size_t size;
    MW_TRY(folder_path(from, name, source, err));
    MW_TRY(folder_path(to, name, target, err));
    if (!folder_has(from, name) || are_one_file(source, target))
        return MW_OK;
    mw_status status = file_read(source, &text, &size, err);
    if (status == MW_OK)
        status = write_file(target, text, size, err);
    free(text);
    return status;
}

mw_status folder_make(const char *folder, mw_error *err) {
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return CANNOT(err, "make", folder);
    return MW_OK;
}

mw_status folder_copy(const char *from, const char *to, mw_error *err) {
    static const char *const names[] = {"config.json", "vocab.json", "merges.txt", "tokenizer.json",
                                        "tokenizer_config.json"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        MW_TRY(copy_file(from, to, names[i], err));
    return MW_OK;
}
