#include "auth/site/keys.h"

#include "api/limits.h"
#include "api/status.h"
#include "auth/file.h"
#include "auth/pem.h"
#include "auth/site/claims.h"
#include "auth/text.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>
#include <string.h>

#define RSA_BITS_MIN 2048

typedef struct reading {
    mw_provider_keys *keys;
    const char *path, *algorithm;
} reading;

static bool suits(const EVP_PKEY *key, const char *algorithm) {
    int bits = EVP_PKEY_get_bits(key);
    if (*algorithm == 'R')
        return EVP_PKEY_is_a(key, "RSA") && bits >= RSA_BITS_MIN;
    return EVP_PKEY_is_a(key, "EC") &&
           (bits == 521 ? 512 : bits) == strtol(algorithm + 2, NULL, 10);
}

/* Takes the key, which may be NULL. */
static mw_status add(const reading *self, EVP_PKEY *key, mw_error *err) {
    mw_provider_keys *keys = self->keys;
    bool wanted = key && suits(key, self->algorithm);
    mw_status status = MW_OK;
    if (wanted && keys->count == MW_PROVIDER_KEYS_MAX)
        status = MW_FAIL(err, MW_TOO_LARGE, "%s has more than %d keys", self->path,
                         MW_PROVIDER_KEYS_MAX);
    else if (wanted && !(keys->pems[keys->count++] = mw_pem_from_public_key(key)))
        status = MW_FAIL_MEMORY(err);
    EVP_PKEY_free(key);
    return status;
}

static bool append_field(mw_vector *bytes, const json_t *jwk, const char *field) {
    const char *text = json_string_value(json_object_get(jwk, field));
    return text && mw_base64_decode(bytes, text);
}

static BIGNUM *read_number(const json_t *jwk, const char *field) {
    mw_vector bytes = {0};
    BIGNUM *number =
        append_field(&bytes, jwk, field) ? BN_bin2bn(bytes.data, (int)bytes.size, NULL) : NULL;
    mw_vector_clear(&bytes);
    return number;
}

static EVP_PKEY *build(const char *type, OSSL_PARAM_BLD *builder) {
    EVP_PKEY *key = NULL;
    OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (parameters && context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    return key;
}

static EVP_PKEY *build_rsa(const json_t *jwk, OSSL_PARAM_BLD *builder) {
    BIGNUM *modulus = read_number(jwk, "n");
    BIGNUM *exponent = read_number(jwk, "e");
    bool described = modulus && exponent &&
                     OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                     OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    EVP_PKEY *key = described ? build("RSA", builder) : NULL;
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

static EVP_PKEY *build_ec(const json_t *jwk, OSSL_PARAM_BLD *builder) {
    const char *curve = json_string_value(json_object_get(jwk, "crv"));
    mw_vector point = {0};
    mw_vector_append(&point, &(uint8_t){POINT_CONVERSION_UNCOMPRESSED}, 1);
    bool described =
        curve && append_field(&point, jwk, "x") && append_field(&point, jwk, "y") &&
        OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, curve, 0) &&
        OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.size);
    EVP_PKEY *key = described ? build("EC", builder) : NULL;
    mw_vector_clear(&point);
    return key;
}

static bool allows(const json_t *jwk, const char *field, const char *value) {
    return !json_object_get(jwk, field) || mw_claim_has(json_object_get(jwk, field), value);
}

static mw_status add_jwk(const reading *self, const json_t *jwk, size_t place, mw_error *err) {
    bool rsa = *self->algorithm == 'R';
    if (!mw_claim_has(json_object_get(jwk, "kty"), rsa ? "RSA" : "EC") ||
        !allows(jwk, "use", "sig") || !allows(jwk, "alg", self->algorithm))
        return MW_OK;
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    EVP_PKEY *key = builder ? (rsa ? build_rsa : build_ec)(jwk, builder) : NULL;
    OSSL_PARAM_BLD_free(builder);
    if (!key)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "key %zu of %s is damaged", place + 1, self->path);
    return add(self, key, err);
}

static mw_status read_set(const reading *self, const char *text, mw_error *err) {
    json_error_t error;
    json_t *set = json_loads(text, 0, &error);
    if (!set)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is neither PEM nor a JWK set: line %d: %s",
                       self->path, error.line, error.text);
    const json_t *list = json_object_get(set, "keys");
    mw_status status = list ? MW_OK : add_jwk(self, set, 0, err);
    for (size_t i = 0; i < json_array_size(list) && status == MW_OK; i++)
        status = add_jwk(self, json_array_get(list, i), i, err);
    json_decref(set);
    return status;
}

static EVP_PKEY *decode_block(const char *label, const unsigned char *data, long size) {
    if (strcmp(label, PEM_STRING_RSA_PUBLIC) == 0)
        return d2i_PublicKey(EVP_PKEY_RSA, NULL, &data, size);
    if (strcmp(label, PEM_STRING_X509) != 0)
        return d2i_PUBKEY(NULL, &data, size);
    X509 *certificate = d2i_X509(NULL, &data, size);
    EVP_PKEY *key = certificate ? X509_get_pubkey(certificate) : NULL;
    X509_free(certificate);
    return key;
}

static mw_status read_blocks(const reading *self, const char *text, mw_error *err) {
    BIO *bio = BIO_new_mem_buf(text, -1);
    mw_status status = bio ? MW_OK : MW_FAIL_MEMORY(err);
    char *label, *header;
    unsigned char *data;
    for (long size; status == MW_OK && PEM_read_bio(bio, &label, &header, &data, &size);) {
        status = add(self, decode_block(label, data, size), err);
        OPENSSL_free(label);
        OPENSSL_free(header);
        OPENSSL_clear_free(data, (size_t)size);
    }
    if (status == MW_OK && ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        status = MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is damaged: %s", self->path,
                         mw_openssl_take_error());
    BIO_free(bio);
    return status;
}

static mw_status read_text(const reading *self, const char *text, mw_error *err) {
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    MW_TRY((mw_pem_is_text(text) ? read_blocks : read_set)(self, text, err));
    if (!self->keys->count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s has no public key for %s%s", self->path,
                       self->algorithm, *self->algorithm == 'R' ? " of 2,048 bits or more" : "");
    return MW_OK;
}

mw_status mw_provider_keys_read(mw_provider_keys *keys, const char *path, const char *algorithm,
                                mw_error *err) {
    mw_vector text = {0};
    mw_status status = mw_file_read("the keys", path, MW_MIB, &text, err);
    mw_vector_append(&text, "", 1);
    if (status == MW_OK)
        status = text.failed ? MW_FAIL_MEMORY(err)
                             : read_text(&(reading){keys, path, algorithm}, (char *)text.data, err);
    mw_vector_clear(&text);
    ERR_clear_error();
    return status;
}

void mw_provider_keys_clear(mw_provider_keys *keys) {
    while (keys->count)
        free(keys->pems[--keys->count]);
}
