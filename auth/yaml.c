#include "auth/yaml.h"

#include "api/limits.h"
#include "auth/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const cyaml_config_t mw_yaml_silent = {.mem_fn = cyaml_mem, .log_level = CYAML_LOG_ERROR};

typedef struct complaint {
    char cause[256];
    char place[64];
} complaint;

/* libcyaml's first line has the cause. The rest are a backtrace, which starts where it had got to.
 */
__attribute__((format(printf, 3, 0))) static void note(cyaml_log_t level, void *context,
                                                       const char *format, va_list arguments) {
    (void)level;
    complaint *self = context;
    char line[sizeof self->cause];
    vsnprintf(line, sizeof line, format, arguments);
    line[strcspn(line, "\n")] = '\0';
    const char *place = strstr(line, "(line: ");
    if (*format == ' ' && place && !*self->place)
        snprintf(self->place, sizeof self->place, ", at or after line %ld",
                 strtol(place + strlen("(line: "), NULL, 10));
    if (*format != ' ' && !*self->cause && !strstr(format, "Backtrace"))
        memcpy(self->cause, line, sizeof line);
}

static mw_status parse(const mw_vector *text, const char *path, const cyaml_schema_value_t *schema,
                       const char *keys, cyaml_data_t **data, mw_error *err) {
    complaint heard = {0};
    cyaml_config_t yaml = mw_yaml_silent;
    yaml.log_fn = note;
    yaml.log_ctx = &heard;
    cyaml_err_t result = cyaml_load_data(text->data, text->size, &yaml, schema, data, NULL);
    if (result == CYAML_OK && *data)
        return MW_OK;
    const char *cause = result == CYAML_OK ? "it is empty"
                        : *heard.cause     ? heard.cause
                                           : cyaml_strerror(result);
    if (strncmp(cause, "Load: ", strlen("Load: ")) == 0)
        cause += strlen("Load: ");
    /* With no space after its colon, a token would be quoted as a part of its key. */
    char *secret = strstr(heard.cause, "token:");
    if (secret)
        secret[strlen("token:")] = '\0';
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is not YAML with the keys %s: %s%s", path, keys,
                   cause, heard.place);
}

mw_status mw_yaml_load(const char *path, const cyaml_schema_value_t *schema, const char *keys,
                       void *data, mw_error *err) {
    mw_vector text = {0};
    mw_status status = mw_file_read("the configuration", path, MW_MIB, &text, err);
    if (status == MW_OK)
        status = parse(&text, path, schema, keys, data, err);
    mw_vector_clear(&text);
    return status;
}

mw_status mw_yaml_resolve(char resolved[PATH_MAX], const char *path, const char *key,
                          const char *value, mw_error *err) {
    if (!value || !*value)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s has no `%s`", path, key);
    const char *slash = strrchr(path, '/');
    int folder = slash && *value != '/' ? (int)(slash + 1 - path) : 0;
    if (snprintf(resolved, PATH_MAX, "%.*s%s", folder, path, value) >= PATH_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the `%s` of %s is too long", key, path);
    return MW_OK;
}
