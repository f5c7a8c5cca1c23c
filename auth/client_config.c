#include "auth/client_config.h"

#include "api/limits.h"
#include "api/status.h"
#include "auth/address.h"
#include "auth/file.h"

#include <cyaml/cyaml.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every key is optional here, so that a missing one is reported in our own words. */
#define FIELD(name)                                                                                \
    CYAML_FIELD_STRING_PTR(#name, CYAML_FLAG_OPTIONAL, mw_client_config_file, name, 0,             \
                           CYAML_UNLIMITED)

static const cyaml_schema_field_t fields[] = {
    FIELD(address), FIELD(ca), FIELD(certificate), FIELD(key), CYAML_FIELD_END,
};

static const cyaml_schema_value_t schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER, mw_client_config_file, fields),
};

static const cyaml_config_t silent = {.mem_fn = cyaml_mem, .log_level = CYAML_LOG_ERROR};

#define COMPLAINT_MAX 256

/* libcyaml's first line has the cause, and the rest are a backtrace. */
__attribute__((format(printf, 3, 0))) static void
keep_first_line(cyaml_log_t level, void *context, const char *format, va_list arguments) {
    (void)level;
    char *complaint = context;
    if (*complaint || strstr(format, "Backtrace") || *format == ' ')
        return;
    vsnprintf(complaint, COMPLAINT_MAX, format, arguments);
    complaint[strcspn(complaint, "\n")] = '\0';
}

static mw_status parse(const mw_vector *text, const char *path, mw_client_config_file **file,
                       mw_error *err) {
    char complaint[COMPLAINT_MAX] = "";
    cyaml_config_t yaml = silent;
    yaml.log_fn = keep_first_line;
    yaml.log_ctx = complaint;
    cyaml_err_t result =
        cyaml_load_data(text->data, text->size, &yaml, &schema, (cyaml_data_t **)file, NULL);
    if (result == CYAML_OK && *file)
        return MW_OK;
    const char *cause = *complaint ? complaint : cyaml_strerror(result);
    if (strncmp(cause, "Load: ", strlen("Load: ")) == 0)
        cause += strlen("Load: ");
    return MW_FAIL(err, MW_INVALID_ARGUMENT,
                   "%s is not YAML with the keys address, ca, certificate and key: %s", path,
                   result == CYAML_OK ? "it is empty" : cause);
}

/* The path that the file at `path` means by the value of one of its keys. */
static mw_status resolve(char resolved[PATH_MAX], const char *path, const char *key,
                         const char *value, mw_error *err) {
    if (!value || !*value)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s has no `%s`", path, key);
    const char *slash = strrchr(path, '/');
    int folder = slash && *value != '/' ? (int)(slash + 1 - path) : 0;
    if (snprintf(resolved, PATH_MAX, "%.*s%s", folder, path, value) >= PATH_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the `%s` of %s is too long", key, path);
    return MW_OK;
}

static mw_status fill(mw_client_config *config, const mw_client_config_file *file, const char *path,
                      const char *address, mw_error *err) {
    if (!address || !*address)
        address = file->address;
    if (!address || !*address)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s has no `address`", path);
    MW_TRY(mw_address_parse(&(mw_address){0}, address, err));
    char ca[PATH_MAX], certificate[PATH_MAX], key[PATH_MAX];
    MW_TRY(resolve(ca, path, "ca", file->ca, err));
    MW_TRY(resolve(certificate, path, "certificate", file->certificate, err));
    MW_TRY(resolve(key, path, "key", file->key, err));
    MW_TRY(mw_credentials_load(&config->credentials, ca, certificate, key, err));
    config->address = strdup(address);
    return config->address ? MW_OK : MW_FAIL_MEMORY(err);
}

/* NULL for a variable that is empty too. */
static const char *variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static mw_status find_default(char path[PATH_MAX], mw_error *err) {
    const char *folder = variable("XDG_CONFIG_HOME");
    const char *home = variable("HOME");
    snprintf(path, PATH_MAX, "%s%s/milkweed/config.yaml", folder ? folder : (home ? home : "~"),
             folder ? "" : "/.config");
    if ((folder || home) && access(path, F_OK) == 0)
        return MW_OK;
    return MW_FAIL(err, MW_NOT_FOUND,
                   "no client configuration: MILKWEED_CONFIG is not set, and there is no %s", path);
}

mw_status mw_client_config_load(mw_client_config *config, const char *path, const char *address,
                                mw_error *err) {
    *config = (mw_client_config){0};
    char default_path[PATH_MAX];
    if (!path || !*path)
        path = variable("MILKWEED_CONFIG");
    if (!path) {
        MW_TRY(find_default(default_path, err));
        path = default_path;
    }
    mw_vector text = {0};
    mw_client_config_file *file = NULL;
    mw_status status = mw_file_read("the configuration", path, MW_MIB, &text, err);
    if (status == MW_OK)
        status = parse(&text, path, &file, err);
    if (status == MW_OK)
        status = fill(config, file, path, address, err);
    cyaml_free(&silent, &schema, file, 0);
    mw_vector_clear(&text);
    if (status != MW_OK)
        mw_client_config_clear(config);
    return status;
}

mw_status mw_client_config_write(const mw_client_config_file *file, const char *path,
                                 mw_error *err) {
    char *text;
    size_t size;
    cyaml_err_t result = cyaml_save_data(&text, &size, &silent, &schema, file, 0);
    if (result != CYAML_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "cannot write %s: %s", path,
                       cyaml_strerror(result));
    mw_status status = mw_file_create(path, 0644, text, size, err);
    free(text);
    return status;
}

void mw_client_config_clear(mw_client_config *config) {
    free(config->address);
    mw_credentials_clear(&config->credentials);
    config->address = NULL;
}
