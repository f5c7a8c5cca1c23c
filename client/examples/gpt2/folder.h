/* The small files of a checkpoint's folder. Errors name the file. */
#ifndef GPT2_FOLDER_H
#define GPT2_FOLDER_H

#include <jansson.h>
#include <limits.h>
#include <milkweed/status.h>
#include <stdbool.h>

#define OUT_OF_MEMORY(err) MW_FAIL(err, MW_NO_MEMORY, "out of memory")

MW_CHECK mw_status folder_path(const char *folder, const char *name, char path[PATH_MAX],
                               mw_error *err);
bool folder_has(const char *folder, const char *name);

/* Gives the bytes with a NUL after them, for the caller to free even if it fails. */
MW_CHECK mw_status file_read(const char *path, char **text, size_t *size, mw_error *err);

/* The file must hold an object. */
MW_CHECK mw_status folder_read_json(const char *folder, const char *name, json_t **object,
                                    mw_error *err);

/* It may exist already. */
MW_CHECK mw_status folder_make(const char *folder, mw_error *err);

/* Copies the configuration and the tokeniser. */
MW_CHECK mw_status folder_copy(const char *from, const char *to, mw_error *err);

#endif
