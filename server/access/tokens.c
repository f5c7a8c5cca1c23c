/* The service's own tokens. Only a token's digest is stored, and the start of that is its name. */
#include "api/status.h"
#include "auth/certificate.h"
#include "auth/text.h"
#include "server/access/state.h"
#include "server/daemon/audit.h"

#include <string.h>
#include <sys/random.h>
#include <time.h>

#define SECRET_BYTES 32
#define TOKEN_LENGTH (sizeof MW_TOKEN_START - 1 + 2 * (size_t)SECRET_BYTES)
#define NAME_DIGITS 16
#define LIFETIME_MAX (3650 * MW_DAY)
#define HOST_LIFETIME (365 * MW_DAY)
/* For so long an expired token is told apart from an unknown one. */
#define REMEMBERED (30 * MW_DAY)

static mw_status digest_of(const char *token, char digest[MW_DIGEST_LENGTH + 1], mw_error *err) {
    mw_digest *hash = mw_digest_create();
    mw_status status =
        hash ? mw_digest_add(hash, (mw_bytes){(const uint8_t *)token, strlen(token)}, err)
             : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        status = mw_digest_finish(hash, digest, err);
    mw_digest_destroy(hash);
    return status;
}

#define COLUMNS "credential, tenant, role, name, expiry"

static mw_status read_holder(void *context, sqlite3_stmt *row, mw_error *err) {
    mw_identity *identity = context;
    MW_TRY(mw_identity_init(identity, mw_row_text(row, 1), mw_role_find(mw_row_text(row, 2)),
                            mw_row_text(row, 3), err));
    snprintf(identity->credential, sizeof identity->credential, "%s", mw_row_text(row, 0));
    identity->expiry = (int64_t)mw_row_number(row, 4);
    return MW_OK;
}

mw_status mw_tokens_identify(mw_access *self, const char *token, mw_identity *identity,
                             mw_error *err) {
    char digest[MW_DIGEST_LENGTH + 1];
    MW_TRY(digest_of(token, digest, err));
    MW_TRY(mw_database_read(self->options.database, read_holder, identity, err,
                            "SELECT " COLUMNS " FROM tokens WHERE digest = ?", "s", digest));
    if (identity->role == MW_ROLE_NONE)
        return MW_FAIL(err, MW_UNAUTHENTICATED,
                       "the token is not known: it is mistyped or another cluster's, or a host has "
                       "joined with it already");
    return MW_OK;
}

static mw_status read_request(mw_access *self, const Pb__CreateTokenRequest *request,
                              mw_identity *holder, mw_error *err) {
    MW_TRY(
        mw_identity_init(holder, request->tenant, mw_role_find(request->role), request->name, err));
    if (holder->role == MW_ROLE_AGENT)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "an agent needs a certificate, which a token of the role newcomer gets it");
    if (holder->role == MW_ROLE_NEWCOMER && !self->options.daemon->ca_key)
        return MW_FAIL(err, MW_UNSUPPORTED,
                       "the service cannot sign a host's certificate: start it with --ca-key");
    if (request->seconds < 1 || request->seconds > LIFETIME_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a token lasts from 1 second to 3,650 days");
    if (mw_judge_revocation(self, holder, err) != MW_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s: reinstate it first", err->message);
    holder->expiry = time(NULL) + (int64_t)request->seconds;
    return MW_OK;
}

/* Sets the holder's credential. */
static mw_status mint(mw_database *database, mw_identity *holder, char *token, mw_error *err) {
    uint8_t secret[SECRET_BYTES];
    char digest[MW_DIGEST_LENGTH + 1];
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        return MW_FAIL_ERRNO(err, "cannot draw a token");
    mw_hex_write(stpcpy(token, MW_TOKEN_START), secret, sizeof secret);
    MW_TRY(digest_of(token, digest, err));
    snprintf(holder->credential, sizeof holder->credential, MW_TOKEN_PREFIX "%.*s", NAME_DIGITS,
             digest);
    MW_TRY(mw_database_write(database, err, "DELETE FROM tokens WHERE expiry < ?", "i",
                             (int64_t)time(NULL) - REMEMBERED));
    return mw_database_write(database, err,
                             "INSERT INTO tokens (" COLUMNS ", digest) VALUES (?, ?, ?, ?, ?, ?)",
                             "ssssis", holder->credential, holder->tenant,
                             mw_role_name(holder->role), holder->name, holder->expiry, digest);
}

mw_status mw_handle_create_token(void *context, const mw_admin_call *call, mw_error *err) {
    mw_access *self = context;
    Pb__CreateTokenResponse *response = call->response;
    mw_identity holder;
    char uri[MW_IDENTITY_URI_MAX], date[MW_DATE_MAX];
    MW_TRY(read_request(self, call->request, &holder, err));
    if (!(response->token = mw_arena_allocate(call->arena, TOKEN_LENGTH + 1)))
        return MW_FAIL_MEMORY(err);
    MW_TRY(mint(self->options.database, &holder, response->token, err));
    mw_audit(call->identity, "CreateToken", "{s:s, s:s, s:s}", "made", holder.credential, "for",
             mw_identity_format(&holder, uri), "expires", mw_date_format(holder.expiry, date));
    response->credential = mw_admin_copy(call, holder.credential);
    response->expires = mw_admin_copy(call, date);
    response->durable = mw_database_is_durable(self->options.database);
    return response->credential && response->expires ? MW_OK : MW_FAIL_MEMORY(err);
}

static mw_status list_token(void *context, sqlite3_stmt *row, mw_error *err) {
    const mw_admin_call *call = context;
    Pb__ListTokensResponse *list = call->response;
    Pb__TokenInfo *info =
        mw_admin_append(call, &pb__token_info__descriptor, &list->tokens, &list->n_tokens);
    int64_t expiry = (int64_t)mw_row_number(row, 4);
    if (!info || !(info->credential = mw_admin_copy(call, mw_row_text(row, 0))) ||
        !(info->tenant = mw_admin_copy(call, mw_row_text(row, 1))) ||
        !(info->role = mw_admin_copy(call, mw_row_text(row, 2))) ||
        !(info->name = mw_admin_copy(call, mw_row_text(row, 3))) ||
        !(info->expires = mw_admin_copy(call, mw_date_format(expiry, (char[MW_DATE_MAX]){0}))))
        return MW_FAIL_MEMORY(err);
    info->state = mw_row_number(row, 5) ? "revoked" : expiry <= time(NULL) ? "expired" : "valid";
    return MW_OK;
}

mw_status mw_handle_list_tokens(void *context, const mw_admin_call *call, mw_error *err) {
    const mw_access *self = context;
    return mw_database_read(self->options.database, list_token, (void *)call, err,
                            "SELECT " COLUMNS ", EXISTS (SELECT 1 FROM revocations r WHERE"
                            " r.credential IN (t.credential, '" MW_USER_PREFIX
                            "' || tenant || '/' || name))"
                            " FROM tokens t ORDER BY rowid",
                            "");
}

static mw_status name_issued(const char *pem, char credential[MW_CREDENTIAL_MAX + 1],
                             mw_error *err) {
    mw_chain *chain;
    MW_TRY(mw_chain_parse(&chain, "the new", "certificate",
                          (mw_bytes){(const uint8_t *)pem, strlen(pem)}, err));
    mw_status status = mw_holder_name_certificate(sk_X509_value(chain, 0), credential, err);
    mw_chain_destroy(chain);
    return status;
}

/* Two calls can have been let in by one token. Only the one that removes it gets its answer. */
static mw_status spend(mw_database *database, const char *credential, mw_error *err) {
    MW_TRY(mw_database_write(database, err, "DELETE FROM tokens WHERE credential = ?", "s",
                             credential));
    if (mw_database_changes(database) != 1)
        return MW_FAIL(err, MW_UNAUTHENTICATED, "a host has joined with the token already");
    return MW_OK;
}

mw_status mw_handle_enrol(void *context, const mw_admin_call *call, mw_error *err) {
    const mw_access *self = context;
    const mw_daemon_options *given = self->options.daemon;
    const Pb__EnrolRequest *request = call->request;
    Pb__EnrolResponse *response = call->response;
    mw_identity host;
    char *certificate;
    if (!given->ca_key)
        return MW_FAIL(err, MW_UNSUPPORTED, "the service was started without --ca-key");
    MW_TRY(mw_identity_init(&host, MW_AGENT_TENANT, MW_ROLE_AGENT, call->identity->name, err));
    MW_TRY(mw_certificate_issue(&certificate, request->public_key,
                                &(mw_key_files){given->ca, given->ca_key}, &host, HOST_LIFETIME,
                                err));
    response->certificate = mw_admin_copy(call, certificate);
    response->ca = self->own.credentials.ca;
    free(certificate);
    if (!response->certificate)
        return MW_FAIL_MEMORY(err);
    MW_TRY(name_issued(response->certificate, host.credential, err));
    MW_TRY(spend(self->options.database, call->identity->credential, err));
    mw_audit(call->identity, "Enrol", "{s:s}", "made", host.credential);
    return MW_OK;
}
