#include "auth/site/policy.h"

#include "api/status.h"
#include "auth/holder.h"
#include "auth/site/provider.h"
#include "auth/yaml.h"

#include <string.h>

#define AUTHORITIES_MAX 16
#define KEYS                                                                                       \
    "certificates (ca, name, rules) and jwt (issuer, audience, algorithm, keys, name, rules), "    \
    "whose rules have when, a list, tenant and role"

typedef struct authority {
    char *ca; /* a path */
    mw_mapping mapping;
} authority;

typedef struct access_file {
    authority *certificates;
    unsigned certificates_count;
    mw_provider *jwt;
} access_file;

struct mw_site_policy {
    access_file *file;
    mw_chain *cas[AUTHORITIES_MAX];
    mw_provider_keys keys;
    char paths[AUTHORITIES_MAX + 1][PATH_MAX];
    size_t path_count;
};

#define LIST (CYAML_FLAG_POINTER | CYAML_FLAG_OPTIONAL)
#define MAPPING_FIELDS(type)                                                                       \
    CYAML_FIELD_STRING_PTR("name", CYAML_FLAG_OPTIONAL, type, mapping.name, 1, CYAML_UNLIMITED),   \
        CYAML_FIELD_SEQUENCE("rules", LIST, type, mapping.rules, &rule_schema, 0, CYAML_UNLIMITED)

static const cyaml_schema_value_t text_schema = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 0, CYAML_UNLIMITED),
};
static const cyaml_schema_field_t rule_fields[] = {
    CYAML_FIELD_SEQUENCE("when", LIST, mw_rule, when, &text_schema, 0, CYAML_UNLIMITED),
    MW_YAML_TEXT(mw_rule, tenant),
    MW_YAML_TEXT(mw_rule, role),
    CYAML_FIELD_END,
};
static const cyaml_schema_value_t rule_schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, mw_rule, rule_fields),
};
static const cyaml_schema_field_t authority_fields[] = {
    MW_YAML_TEXT(authority, ca),
    MAPPING_FIELDS(authority),
    CYAML_FIELD_END,
};
static const cyaml_schema_value_t authority_schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, authority, authority_fields),
};
static const cyaml_schema_field_t provider_fields[] = {
    MW_YAML_TEXT(mw_provider, issuer),    MW_YAML_TEXT(mw_provider, audience),
    MW_YAML_TEXT(mw_provider, algorithm), MW_YAML_TEXT(mw_provider, keys),
    MAPPING_FIELDS(mw_provider),          CYAML_FIELD_END,
};
static const cyaml_schema_field_t file_fields[] = {
    CYAML_FIELD_SEQUENCE("certificates", LIST, access_file, certificates, &authority_schema, 0,
                         AUTHORITIES_MAX),
    CYAML_FIELD_MAPPING_PTR("jwt", CYAML_FLAG_OPTIONAL, access_file, jwt, provider_fields),
    CYAML_FIELD_END,
};
static const cyaml_schema_value_t schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER, access_file, file_fields),
};

static mw_status load_authority(mw_site_policy *self, unsigned index, const char *path,
                                mw_error *err) {
    const authority *entry = &self->file->certificates[index];
    char *ca = self->paths[self->path_count++];
    mw_error cause;
    if (mw_mapping_check(&entry->mapping, &cause) != MW_OK)
        return MW_FAIL(err, cause.code, "%s, under `certificates`: %s", path, cause.message);
    MW_TRY(mw_yaml_resolve(ca, path, "ca", entry->ca, err));
    return mw_chain_read(&self->cas[index], "the CA", ca, err);
}

static mw_status load_provider(mw_site_policy *self, const char *path, mw_error *err) {
    const mw_provider *provider = self->file->jwt;
    char *keys = self->paths[self->path_count++];
    mw_error cause;
    if (mw_provider_check(provider, &cause) != MW_OK)
        return MW_FAIL(err, cause.code, "%s, under `jwt`: %s", path, cause.message);
    MW_TRY(mw_yaml_resolve(keys, path, "keys", provider->keys, err));
    return mw_provider_keys_read(&self->keys, keys, provider->algorithm, err);
}

static mw_status fill(mw_site_policy *self, const char *path, mw_error *err) {
    MW_TRY(mw_yaml_load(path, &schema, KEYS, &self->file, err));
    for (unsigned i = 0; i < self->file->certificates_count; i++)
        MW_TRY(load_authority(self, i, path, err));
    return self->file->jwt ? load_provider(self, path, err) : MW_OK;
}

mw_status mw_site_policy_load(mw_site_policy **policy, const char *path, mw_error *err) {
    mw_site_policy *self = calloc(1, sizeof *self);
    mw_status status = self ? fill(self, path, err) : MW_FAIL_MEMORY(err);
    *policy = status == MW_OK ? self : NULL;
    if (status != MW_OK)
        mw_site_policy_destroy(self);
    return status;
}

void mw_site_policy_destroy(mw_site_policy *policy) {
    if (!policy)
        return;
    for (size_t i = 0; i < AUTHORITIES_MAX; i++)
        mw_chain_destroy(policy->cas[i]);
    mw_provider_keys_clear(&policy->keys);
    cyaml_free(&mw_yaml_silent, &schema, policy->file, 0);
    free(policy);
}

const char *mw_site_policy_get_file(const mw_site_policy *policy, size_t index) {
    return policy && index < policy->path_count ? policy->paths[index] : NULL;
}

void mw_site_policy_append_cas(const mw_site_policy *policy, mw_vector *text) {
    for (unsigned i = 0; policy && i < policy->file->certificates_count; i++) {
        char *pem = mw_pem_from_chain(policy->cas[i]);
        mw_vector_append(text, pem, pem ? strlen(pem) : 0);
        text->failed |= !pem;
        free(pem);
    }
}

static mw_status map(const mw_mapping *mapping, const X509 *certificate, mw_identity *identity,
                     mw_error *err) {
    json_t *claims = mw_claims_from_certificate(certificate);
    mw_error cause;
    mw_status status =
        claims ? mw_mapping_apply(mapping, claims, "CN", identity, &cause) : MW_FAIL_MEMORY(&cause);
    json_decref(claims);
    return status == MW_OK ? MW_OK
                           : MW_FAIL(err, status, "the certificate is refused: %s", cause.message);
}

static void explain(int verdict, mw_error *err) {
    if (verdict == X509_V_OK)
        mw_error_set(err, MW_UNAUTHENTICATED,
                     "the certificate must name one tenant and role, in a URI " MW_IDENTITY_SCHEME
                     "TENANT/ROLE/NAME: make one with `milkweed cert`");
    else
        mw_error_set(err, MW_UNAUTHENTICATED, "the certificate is not trusted (%s): get a new one",
                     X509_verify_cert_error_string(verdict));
}

static mw_status find_holder(const mw_site_policy *policy, mw_chain *cluster_ca, mw_chain *chain,
                             mw_identity *identity, int64_t *until, mw_error *err) {
    const X509 *certificate = sk_X509_value(chain, 0);
    int verdict = mw_chain_verify(chain, cluster_ca, until);
    if (verdict == X509_V_OK)
        MW_TRY(mw_holder_identify(certificate, identity, err));
    if (identity->role != MW_ROLE_NONE)
        return MW_OK;
    explain(verdict, err);
    for (unsigned i = 0; policy && i < policy->file->certificates_count; i++) {
        verdict = mw_chain_verify(chain, policy->cas[i], until);
        if (verdict == X509_V_ERR_CERT_HAS_EXPIRED)
            explain(verdict, err);
        if (verdict == X509_V_OK &&
            map(&policy->file->certificates[i].mapping, certificate, identity, err) == MW_OK)
            return MW_OK;
    }
    return MW_UNAUTHENTICATED;
}

mw_status mw_site_policy_identify_certificate(const mw_site_policy *policy, mw_chain *cluster_ca,
                                              mw_chain *chain, mw_identity *identity,
                                              int64_t *until, mw_error *err) {
    *identity = (mw_identity){0};
    MW_TRY(find_holder(policy, cluster_ca, chain, identity, until, err));
    return mw_holder_name_certificate(sk_X509_value(chain, 0), identity->credential, err);
}

mw_status mw_site_policy_identify_jwt(const mw_site_policy *policy, const char *token,
                                      mw_identity *identity, mw_error *err) {
    if (!policy || !policy->file->jwt)
        return MW_FAIL(err, MW_UNAUTHENTICATED,
                       "the token is not one of the service's own, and it takes no JWTs");
    return mw_provider_identify(policy->file->jwt, &policy->keys, token, identity, err);
}
