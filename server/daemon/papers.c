#include "server/daemon/papers.h"

#include "auth/holder.h"

#include <string.h>

static mw_bytes find_property(const grpc_auth_context *context, const char *name) {
    grpc_auth_property_iterator all = grpc_auth_context_find_properties_by_name(context, name);
    const grpc_auth_property *found = grpc_auth_property_iterator_next(&all);
    return found ? (mw_bytes){(const uint8_t *)found->value, found->value_length} : (mw_bytes){0};
}

mw_papers mw_papers_gather(const grpc_auth_context *context, const grpc_metadata_array *headers) {
    mw_papers papers = {.certificate = find_property(context, GRPC_X509_PEM_CERT_PROPERTY_NAME),
                        .chain = find_property(context, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME)};
    for (size_t i = 0; i < headers->count && !papers.authorization.size; i++) {
        const grpc_metadata *header = &headers->metadata[i];
        if (grpc_slice_str_cmp(header->key, "authorization") == 0)
            papers.authorization =
                (mw_bytes){GRPC_SLICE_START_PTR(header->value), GRPC_SLICE_LENGTH(header->value)};
    }
    return papers;
}

static mw_status check_unlisted(const char *revoked, const char *credential, mw_error *err) {
    char line[MW_CREDENTIAL_MAX + 3];
    snprintf(line, sizeof line, "\n%s\n", credential);
    if (revoked && strstr(revoked, line))
        return MW_FAIL(err, MW_UNAUTHENTICATED, "%s has been revoked", credential);
    return MW_OK;
}

mw_status mw_papers_judge_peer(void *context, const mw_identity *identity, mw_error *err) {
    const mw_credentials *own = context;
    char user[MW_CREDENTIAL_MAX + 1];
    MW_TRY(check_unlisted(own->revoked, identity->credential, err));
    return check_unlisted(own->revoked, mw_holder_name_user(identity, user), err);
}

mw_status mw_papers_authenticate_peer(void *context, const mw_papers *papers, mw_identity *identity,
                                      mw_error *err) {
    mw_chain *chain;
    MW_TRY(mw_chain_parse(&chain, "the peer's", "certificate", papers->certificate, err));
    mw_status status = mw_holder_identify(sk_X509_value(chain, 0), identity, err);
    if (status == MW_OK)
        status = mw_holder_name_certificate(sk_X509_value(chain, 0), identity->credential, err);
    mw_chain_destroy(chain);
    MW_TRY(status);
    if (identity->role == MW_ROLE_NONE)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "the certificate names no agent");
    return mw_papers_judge_peer(context, identity, err);
}
