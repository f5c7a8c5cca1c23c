/* Reading a YAML file by a libcyaml schema. */
#ifndef MW_AUTH_YAML_H
#define MW_AUTH_YAML_H

#include <cyaml/cyaml.h>
#include <limits.h>
#include <milkweed/status.h>

/* Every key is optional, so that a missing one is reported in our own words. */
#define MW_YAML_TEXT(type, name)                                                                   \
    CYAML_FIELD_STRING_PTR(#name, CYAML_FLAG_OPTIONAL, type, name, 0, CYAML_UNLIMITED)

/* For cyaml_free and for saving. */
extern const cyaml_config_t mw_yaml_silent;

/* `data` points to a pointer of the schema's type. `keys` lists the right ones, for errors. */
MW_CHECK mw_status mw_yaml_load(const char *path, const cyaml_schema_value_t *schema,
                                const char *keys, void *data, mw_error *err);

/* The path that the file at `path` means by the value of one of its keys. */
MW_CHECK mw_status mw_yaml_resolve(char resolved[PATH_MAX], const char *path, const char *key,
                                   const char *value, mw_error *err);

#endif
