#include "auth/certificate.h"

#include "api/status.h"
#include "auth/file.h"
#include "auth/pem.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>
#include <unistd.h>

#define BACKDATE_SECONDS 3600
#define DNS_NAME_MAX 253
#define SECURITY_BITS_MIN 112

/* What sets one certificate apart from another. */
struct profile {
    const char *subject;
    const char *purposes; /* its extended key usage; NULL for a CA */
    GENERAL_NAMES *names;
    int64_t lifetime;
};

static mw_status add_name(GENERAL_NAMES *names, int type, const char *text, mw_error *err) {
    GENERAL_NAME *name = names ? a2i_GENERAL_NAME(NULL, NULL, NULL, type, text, 0) : NULL;
    if (name && sk_GENERAL_NAME_push(names, name))
        return MW_OK;
    GENERAL_NAME_free(name);
    return MW_FAIL(err, MW_INTERNAL, "cannot put %s in a certificate: %s", text,
                   mw_openssl_take_error());
}

static mw_status add_host(GENERAL_NAMES *names, const char *host, mw_error *err) {
    struct in6_addr address;
    if (inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1)
        return add_name(names, GEN_IPADD, host, err);
    const char *labels = strncmp(host, "*.", 2) == 0 ? host + 2 : host;
    size_t length = strspn(labels, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789-_.");
    if (length == 0 || length > DNS_NAME_MAX || labels[length] || *labels == '.')
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "\"%.300s\" is neither a DNS name nor an IP address", host);
    return add_name(names, GEN_DNS, host, err);
}

static bool set_serial(X509 *certificate) {
    BIGNUM *serial = BN_new();
    bool set = serial && BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

static bool set_dates(X509 *certificate, int64_t lifetime) {
    return X509_gmtime_adj(X509_getm_notBefore(certificate), -BACKDATE_SECONDS) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime);
}

static bool add_subject_part(X509 *certificate, int nid, const char *text) {
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), nid, MBSTRING_UTF8,
                                      (const unsigned char *)text, -1, -1, 0);
}

/* The organisation keeps a holder's subject from equalling its CA's, whatever its name. */
static bool set_subject(X509 *certificate, const struct profile *profile) {
    return (!profile->purposes ||
            add_subject_part(certificate, NID_organizationName, "Milkweed")) &&
           add_subject_part(certificate, NID_commonName, profile->subject);
}

static bool add_extension(X509 *certificate, X509 *issuer, int nid, const char *value) {
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_extensions(X509 *made, X509 *issuer, const struct profile *profile) {
    if (!add_extension(made, issuer, NID_subject_key_identifier, "hash"))
        return false;
    if (!profile->purposes)
        return add_extension(made, issuer, NID_basic_constraints, "critical,CA:TRUE") &&
               add_extension(made, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
    return add_extension(made, issuer, NID_authority_key_identifier, "keyid,issuer") &&
           add_extension(made, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(made, issuer, NID_key_usage, "critical,digitalSignature") &&
           add_extension(made, issuer, NID_ext_key_usage, profile->purposes) &&
           X509_add1_ext_i2d(made, NID_subject_alt_name, profile->names, 0, 0) == 1;
}

/* Fills a pair that has at most a key. With an empty `ca`, the certificate signs itself. */
static bool sign(mw_key_pair *pair, const mw_key_pair *ca, const struct profile *profile) {
    X509 *made = X509_new();
    if (!pair->key)
        pair->key = EVP_EC_gen("P-256");
    pair->chain = sk_X509_new_null();
    if (!made || !pair->key || !pair->chain || !sk_X509_push(pair->chain, made)) {
        X509_free(made);
        return false;
    }
    X509 *issuer = ca->key ? sk_X509_value(ca->chain, 0) : made;
    /* With no digest named, OpenSSL takes the one that suits the CA's kind of key. */
    return X509_set_version(made, X509_VERSION_3) && set_serial(made) &&
           set_dates(made, profile->lifetime) && set_subject(made, profile) &&
           X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
           X509_set_pubkey(made, pair->key) && add_extensions(made, issuer, profile) &&
           X509_sign(made, ca->key ? ca->key : pair->key, NULL) > 0;
}

static mw_status write_pem(const char *path, mode_t mode, char *pem, mw_error *err) {
    mw_status status =
        pem ? mw_file_create(path, mode, pem, strlen(pem), err) : MW_FAIL_MEMORY(err);
    mw_pem_destroy(pem);
    return status;
}

static mw_status write_pair(const mw_key_pair *pair, const mw_key_files *files, mw_error *err) {
    MW_TRY(write_pem(files->key, 0600, mw_pem_from_key(pair->key), err));
    mw_status status = write_pem(files->certificate, 0644, mw_pem_from_chain(pair->chain), err);
    if (status != MW_OK)
        unlink(files->key);
    return status;
}

static mw_status read_ca(mw_key_pair *ca, const mw_key_files *files, mw_error *err) {
    MW_TRY(mw_key_pair_read(ca, files->certificate, files->key, err));
    if (!X509_check_ca(sk_X509_value(ca->chain, 0)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is not a CA's certificate",
                       files->certificate);
    return MW_OK;
}

static mw_status make(const mw_key_files *files, const mw_key_files *ca_files,
                      const struct profile *profile, mw_error *err) {
    mw_key_pair ca = {0}, pair = {0};
    mw_status status = ca_files ? read_ca(&ca, ca_files, err) : MW_OK;
    if (status == MW_OK && !sign(&pair, &ca, profile))
        status = MW_FAIL(err, MW_INTERNAL, "cannot make %s: %s", files->certificate,
                         mw_openssl_take_error());
    if (status == MW_OK)
        status = write_pair(&pair, files, err);
    mw_key_pair_clear(&pair);
    mw_key_pair_clear(&ca);
    return status;
}

mw_status mw_certificate_make_ca(const mw_key_files *files, int64_t lifetime, mw_error *err) {
    return make(files, NULL, &(struct profile){.subject = "Milkweed CA", .lifetime = lifetime},
                err);
}

mw_status mw_certificate_make_service(const mw_key_files *files, const mw_key_files *ca,
                                      const char *const *hosts, size_t count, int64_t lifetime,
                                      mw_error *err) {
    if (count == 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a service needs a DNS name or an IP address");
    struct profile profile = {"Milkweed service", "serverAuth", GENERAL_NAMES_new(), lifetime};
    mw_status status = MW_OK;
    for (size_t i = 0; i < count && status == MW_OK; i++)
        status = add_host(profile.names, hosts[i], err);
    if (status == MW_OK)
        status = make(files, ca, &profile, err);
    GENERAL_NAMES_free(profile.names);
    return status;
}

/* The caller frees the profile's names, also after a failure. */
static mw_status describe(struct profile *profile, const mw_identity *identity, int64_t lifetime,
                          mw_error *err) {
    bool agent = identity->role == MW_ROLE_AGENT;
    *profile = (struct profile){identity->name, agent ? "clientAuth,serverAuth" : "clientAuth",
                                GENERAL_NAMES_new(), lifetime};
    char uri[MW_IDENTITY_URI_MAX];
    char host[MW_NAME_MAX + sizeof MW_AGENT_DOMAIN];
    snprintf(host, sizeof host, "%s" MW_AGENT_DOMAIN, identity->name);
    MW_TRY(add_name(profile->names, GEN_URI, mw_identity_format(identity, uri), err));
    return agent ? add_name(profile->names, GEN_DNS, host, err) : MW_OK;
}

mw_status mw_certificate_make_identity(const mw_key_files *files, const mw_key_files *ca,
                                       const mw_identity *identity, int64_t lifetime,
                                       mw_error *err) {
    struct profile profile;
    mw_status status = describe(&profile, identity, lifetime, err);
    if (status == MW_OK)
        status = make(files, ca, &profile, err);
    GENERAL_NAMES_free(profile.names);
    return status;
}

static mw_status read_public_key(EVP_PKEY **key, const char *pem, mw_error *err) {
    BIO *bio = BIO_new_mem_buf(pem, -1);
    /* With a passphrase given, OpenSSL never asks the terminal for one. */
    *key = bio ? PEM_read_bio_PUBKEY(bio, NULL, NULL, "") : NULL;
    BIO_free(bio);
    ERR_clear_error();
    if (!*key || EVP_PKEY_get_security_bits(*key) < SECURITY_BITS_MIN)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the public key is not PEM, or is weaker than RSA of 2,048 bits");
    return MW_OK;
}

mw_status mw_certificate_issue(char **certificate, const char *public_key,
                               const mw_key_files *ca_files, const mw_identity *identity,
                               int64_t lifetime, mw_error *err) {
    struct profile profile;
    mw_key_pair ca = {0}, pair = {0};
    mw_status status = describe(&profile, identity, lifetime, err);
    if (status == MW_OK)
        status = read_public_key(&pair.key, public_key, err);
    if (status == MW_OK)
        status = read_ca(&ca, ca_files, err);
    if (status == MW_OK &&
        !(sign(&pair, &ca, &profile) && (*certificate = mw_pem_from_chain(pair.chain))))
        status =
            MW_FAIL(err, MW_INTERNAL, "cannot sign a certificate: %s", mw_openssl_take_error());
    mw_key_pair_clear(&pair);
    mw_key_pair_clear(&ca);
    GENERAL_NAMES_free(profile.names);
    return status;
}
