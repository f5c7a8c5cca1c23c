/* libjwt checks a signature by whatever algorithm the token names, and no claim. So the algorithm
 * is compared first, or a public key would be taken for a shared secret, and the claims afterwards.
 */
#include "auth/site/provider.h"

#include "api/status.h"
#include "auth/holder.h"
#include "auth/text.h"

#include <jwt.h>
#include <openssl/err.h>
#include <string.h>
#include <time.h>

/* For a provider whose clock is ahead of ours. */
#define EARLY_SECONDS 60
#define TIME_MAX 1e11

mw_status mw_provider_check(const mw_provider *provider, mw_error *err) {
    static const char *const algorithms[] = {"RS256", "RS384", "RS512", "ES256", "ES384", "ES512"};
    const char *const needed[] = {provider->issuer, provider->audience, provider->algorithm};
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (!needed[i] || !*needed[i])
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "it needs an `issuer`, an `audience` and an `algorithm`");
    for (size_t i = 0; i < sizeof algorithms / sizeof *algorithms; i++)
        if (strcmp(algorithms[i], provider->algorithm) == 0)
            return mw_mapping_check(&provider->mapping, err);
    return MW_FAIL(err, MW_INVALID_ARGUMENT,
                   "the algorithm \"%.20s\" is not RS256, RS384, RS512, ES256, ES384 or ES512",
                   provider->algorithm);
}

/* The token's header or claims, or NULL. */
static json_t *read_part(const char *part) {
    char *text = strndup(part, strcspn(part, "."));
    mw_vector bytes = {0};
    json_t *object = text && mw_base64_decode(&bytes, text)
                         ? json_loadb((char *)bytes.data, bytes.size, JSON_REJECT_DUPLICATES, NULL)
                         : NULL;
    mw_vector_clear(&bytes);
    free(text);
    return object;
}

static mw_status check_header(const mw_provider *provider, const json_t *header, mw_error *err) {
    const char *algorithm = json_string_value(json_object_get(header, "alg"));
    const char *type = json_string_value(json_object_get(header, "typ"));
    if (!algorithm || strcmp(algorithm, provider->algorithm) != 0)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "its algorithm is not %s", provider->algorithm);
    if (type && strcasecmp(type, "JWT") != 0)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "its `typ` is not JWT");
    if (json_object_get(header, "crit"))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "it has critical extensions");
    return MW_OK;
}

static mw_status check_signature(const mw_provider *provider, const mw_provider_keys *keys,
                                 const char *token, mw_error *err) {
    bool signed_well = false;
    for (size_t i = 0; i < keys->count && !signed_well; i++) {
        jwt_t *jwt = NULL;
        const char *pem = keys->pems[i];
        signed_well = jwt_decode(&jwt, token, (const unsigned char *)pem, (int)strlen(pem)) == 0 &&
                      jwt_get_alg(jwt) == jwt_str_alg(provider->algorithm);
        jwt_free(jwt);
    }
    ERR_clear_error();
    return signed_well
               ? MW_OK
               : MW_FAIL(err, MW_UNAUTHENTICATED,
                         "its signature is by none of the provider's keys that the service has");
}

static mw_status check_times(const json_t *claims, int64_t *expiry, mw_error *err) {
    const json_t *start = json_object_get(claims, "nbf");
    double end = json_number_value(json_object_get(claims, "exp"));
    char date[MW_DATE_MAX];
    if (!(end >= 1 && end < TIME_MAX))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "it has no `exp` in seconds since 1970");
    if ((*expiry = (int64_t)end) <= time(NULL))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "it expired at %s: get a new one",
                       mw_date_format(*expiry, date));
    if (start &&
        (!json_is_number(start) || json_number_value(start) > (double)time(NULL) + EARLY_SECONDS))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "it is not valid yet, by its `nbf`");
    return MW_OK;
}

static mw_status read_claims(const mw_provider *provider, const json_t *claims,
                             mw_identity *identity, mw_error *err) {
    const char *issuer = json_string_value(json_object_get(claims, "iss"));
    const char *subject = json_string_value(json_object_get(claims, "sub"));
    int64_t expiry;
    if (!issuer || strcmp(issuer, provider->issuer) != 0)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "its issuer is not %s", provider->issuer);
    if (!mw_claim_has(json_object_get(claims, "aud"), provider->audience))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "its audience is not %s", provider->audience);
    if (!subject || !*subject || strlen(MW_SUBJECT_PREFIX) + strlen(subject) > MW_CREDENTIAL_MAX)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "it has no `sub` of 1 to 255 bytes");
    MW_TRY(check_times(claims, &expiry, err));
    MW_TRY(mw_mapping_apply(&provider->mapping, claims, "sub", identity, err));
    snprintf(identity->credential, sizeof identity->credential, MW_SUBJECT_PREFIX "%s", subject);
    identity->expiry = expiry;
    return MW_OK;
}

/* Whether it has three parts, of which the last is base64. */
static bool is_whole(const char *token) {
    const char *first = strchr(token, '.');
    const char *second = first ? strchr(first + 1, '.') : NULL;
    mw_vector signature = {0};
    bool whole = second && (!second[1] || mw_base64_decode(&signature, second + 1));
    mw_vector_clear(&signature);
    return whole;
}

mw_status mw_provider_identify(const mw_provider *provider, const mw_provider_keys *keys,
                               const char *token, mw_identity *identity, mw_error *err) {
    json_t *header = is_whole(token) ? read_part(token) : NULL;
    json_t *claims = header ? read_part(strchr(token, '.') + 1) : NULL;
    mw_error cause;
    mw_status status = claims ? check_header(provider, header, &cause)
                              : MW_FAIL(&cause, MW_UNAUTHENTICATED, "it is malformed");
    if (status == MW_OK)
        status = check_signature(provider, keys, token, &cause);
    if (status == MW_OK)
        status = read_claims(provider, claims, identity, &cause);
    json_decref(header);
    json_decref(claims);
    return status == MW_OK
               ? MW_OK
               : MW_FAIL(err, MW_UNAUTHENTICATED, "the JWT is refused: %s", cause.message);
}
