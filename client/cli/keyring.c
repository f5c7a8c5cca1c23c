#include "client/cli/keyring.h"

#include "api/status.h"
#include "auth/address.h"
#include "auth/client_config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool join(char path[PATH_MAX], const char *folder, const char *stem, const char *suffix) {
    return snprintf(path, PATH_MAX, "%s/%s.%s", folder, stem, suffix) < PATH_MAX;
}

mw_status cli_keyring_paths(const cli_keyring *keyring, const char *stem, cli_key_paths *paths,
                            mw_error *err) {
    if (join(paths->certificate, keyring->folder, stem, "pem") &&
        join(paths->key, keyring->folder, stem, "key") &&
        join(paths->config, keyring->folder, stem, "yaml"))
        return MW_OK;
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "the folder's path is too long: %s", keyring->folder);
}

#define FILES(paths) (&(mw_key_files){(paths).certificate, (paths).key})

mw_status cli_keyring_make_ca(const cli_keyring *keyring, mw_error *err) {
    cli_key_paths ca;
    MW_TRY(cli_keyring_paths(keyring, CLI_CA_STEM, &ca, err));
    if (mkdir(keyring->folder, 0755) != 0 && errno != EEXIST)
        return MW_FAIL_ERRNO(err, "cannot make the folder %s", keyring->folder);
    return mw_certificate_make_ca(FILES(ca), keyring->lifetime, err);
}

static mw_status find_paths(const cli_keyring *keyring, const char *stem, cli_key_paths *holder,
                            cli_key_paths *ca, mw_error *err) {
    MW_TRY(cli_keyring_paths(keyring, stem, holder, err));
    MW_TRY(cli_keyring_paths(keyring, CLI_CA_STEM, ca, err));
    if (access(ca->certificate, F_OK) != 0 && errno == ENOENT)
        return MW_FAIL(err, MW_NOT_FOUND, "there is no %s: make it with `milkweed cert ca`",
                       ca->certificate);
    return MW_OK;
}

mw_status cli_keyring_make_service(const cli_keyring *keyring, const char *stem,
                                   const char *const *hosts, size_t count, mw_error *err) {
    cli_key_paths holder, ca;
    MW_TRY(find_paths(keyring, stem, &holder, &ca, err));
    return mw_certificate_make_service(FILES(holder), FILES(ca), hosts, count, keyring->lifetime,
                                       err);
}

mw_status cli_keyring_make_identity(const cli_keyring *keyring, const char *stem,
                                    const mw_identity *identity, const char *address,
                                    mw_error *err) {
    cli_key_paths holder, ca;
    MW_TRY(find_paths(keyring, stem, &holder, &ca, err));
    if (address)
        MW_TRY(mw_address_parse(&(mw_address){0}, address, err));
    MW_TRY(
        mw_certificate_make_identity(FILES(holder), FILES(ca), identity, keyring->lifetime, err));
    if (!address)
        return MW_OK;

    /* Bare names, so that the files can be moved together. */
    mw_client_config_file config = {.address = address,
                                    .ca = basename(ca.certificate),
                                    .certificate = basename(holder.certificate),
                                    .key = basename(holder.key)};
    mw_status status = mw_client_config_write(&config, holder.config, err);
    if (status != MW_OK) {
        unlink(holder.certificate);
        unlink(holder.key);
    }
    return status;
}
