#include "auth/holder.h"

#include "auth/text.h"

#include <openssl/x509v3.h>
#include <string.h>

#define KEY_NAME_BYTES 16

static mw_status take_name(const GENERAL_NAME *name, mw_identity *identity, mw_error *err) {
    if (name->type != GEN_URI)
        return MW_OK;
    const char *uri = (const char *)ASN1_STRING_get0_data(name->d.uniformResourceIdentifier);
    size_t size = (size_t)ASN1_STRING_length(name->d.uniformResourceIdentifier);
    size_t scheme = strlen(MW_IDENTITY_SCHEME);
    if (size < scheme || memcmp(uri, MW_IDENTITY_SCHEME, scheme) != 0)
        return MW_OK;
    if (identity->role != MW_ROLE_NONE)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "the certificate names more than one identity");
    return mw_identity_parse(uri, size, identity, err);
}

mw_status mw_holder_identify(const X509 *certificate, mw_identity *identity, mw_error *err) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    mw_status status = MW_OK;
    for (int i = 0; status == MW_OK && i < sk_GENERAL_NAME_num(names); i++)
        status = take_name(sk_GENERAL_NAME_value(names, i), identity, err);
    GENERAL_NAMES_free(names);
    return status;
}

mw_status mw_holder_name_certificate(const X509 *certificate,
                                     char credential[MW_CREDENTIAL_MAX + 1], mw_error *err) {
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (X509_pubkey_digest(certificate, EVP_sha256(), digest, NULL) != 1)
        return MW_FAIL(err, MW_INTERNAL, "cannot digest a key: %s", mw_openssl_take_error());
    mw_hex_write(stpcpy(credential, MW_CERTIFICATE_PREFIX), digest, KEY_NAME_BYTES);
    return MW_OK;
}

char *mw_holder_name_user(const mw_identity *identity, char credential[MW_CREDENTIAL_MAX + 1]) {
    snprintf(credential, MW_CREDENTIAL_MAX + 1, MW_USER_PREFIX "%s/%s", identity->tenant,
             identity->name);
    return credential;
}
