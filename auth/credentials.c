#include "auth/credentials.h"

#include "api/status.h"
#include "auth/pem.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

/* An X509_V_ code. */
static int verify(mw_chain *chain, mw_chain *trusted) {
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    int result = X509_V_ERR_OUT_OF_MEM;
    if (context && X509_STORE_CTX_init(context, NULL, sk_X509_value(chain, 0), chain)) {
        X509_STORE_CTX_set0_trusted_stack(context, trusted);
        /* As gRPC does, which lets an intermediate be the CA. */
        X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
        if (X509_verify_cert(context) == 1)
            result = X509_V_OK;
        else if ((result = X509_STORE_CTX_get_error(context)) == X509_V_OK)
            result = X509_V_ERR_UNSPECIFIED;
    }
    X509_STORE_CTX_free(context);
    ERR_clear_error();
    return result;
}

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

static mw_status read_identity(const X509 *certificate, const char *path, mw_identity *identity,
                               mw_error *err) {
    GENERAL_NAMES *names = X509_get_ext_d2i(certificate, NID_subject_alt_name, NULL, NULL);
    mw_status status = MW_OK;
    mw_error cause;
    for (int i = 0; status == MW_OK && i < sk_GENERAL_NAME_num(names); i++)
        status = take_name(sk_GENERAL_NAME_value(names, i), identity, &cause);
    GENERAL_NAMES_free(names);
    return status == MW_OK ? MW_OK : MW_FAIL(err, status, "%s: %s", path, cause.message);
}

static mw_status fill(mw_credentials *credentials, const mw_key_pair *pair, mw_chain *trusted,
                      const char *ca_path, const char *certificate_path, mw_error *err) {
    int result = verify(pair->chain, trusted);
    if (result != X509_V_OK)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "the certificate %s is not from the CA %s: %s",
                       certificate_path, ca_path, X509_verify_cert_error_string(result));
    MW_TRY(read_identity(sk_X509_value(pair->chain, 0), certificate_path, &credentials->identity,
                         err));
    /* Written out again, so that gRPC gets what was checked and none of the files' other bytes. */
    credentials->ca = mw_pem_from_chain(trusted);
    credentials->certificate = mw_pem_from_chain(pair->chain);
    credentials->key = mw_pem_from_key(pair->key);
    if (!credentials->ca || !credentials->certificate || !credentials->key)
        return MW_FAIL_MEMORY(err);
    return MW_OK;
}

mw_status mw_credentials_load(mw_credentials *credentials, const char *ca_path,
                              const char *certificate_path, const char *key_path, mw_error *err) {
    *credentials = (mw_credentials){0};
    mw_chain *trusted;
    MW_TRY(mw_chain_read(&trusted, "the CA", ca_path, err));
    mw_key_pair pair = {0};
    mw_status status = mw_key_pair_read(&pair, certificate_path, key_path, err);
    if (status == MW_OK)
        status = fill(credentials, &pair, trusted, ca_path, certificate_path, err);
    mw_key_pair_clear(&pair);
    mw_chain_destroy(trusted);
    if (status != MW_OK)
        mw_credentials_clear(credentials);
    return status;
}

void mw_credentials_clear(mw_credentials *credentials) {
    mw_pem_destroy(credentials->ca);
    mw_pem_destroy(credentials->certificate);
    mw_pem_destroy(credentials->key);
    *credentials = (mw_credentials){0};
}
