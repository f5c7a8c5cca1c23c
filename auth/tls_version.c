#include "auth/credentials.h"
#include "auth/pem.h"

#include <openssl/conf.h>
#include <openssl/ssl.h>

/* gRPC sets each context's minimum version itself, so MinProtocol would have no effect. It leaves
 * the options that turn single versions off. */
static const char settings[] = "openssl_conf = init\n"
                               "[init]\n"
                               "ssl_conf = ssl\n"
                               "[ssl]\n"
                               "system_default = defaults\n"
                               "[defaults]\n"
                               "Protocol = -SSLv3,-TLSv1,-TLSv1.1,-TLSv1.2\n";

static bool load_settings(void) {
    BIO *bio = BIO_new_mem_buf(settings, -1);
    CONF *conf = NCONF_new(NULL);
    bool loaded =
        bio && conf && NCONF_load_bio(conf, bio, NULL) > 0 && CONF_modules_load(conf, NULL, 0) > 0;
    NCONF_free(conf);
    BIO_free(bio);
    return loaded;
}

static bool new_contexts_refuse_1_2(void) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    bool refuse = context && (SSL_CTX_get_options(context) & SSL_OP_NO_TLSv1_2);
    SSL_CTX_free(context);
    return refuse;
}

mw_status mw_tls_require_1_3(mw_error *err) {
    /* The system's file comes first: loaded later, it would replace these settings. */
    if (OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL) && load_settings() &&
        new_contexts_refuse_1_2())
        return MW_OK;
    return MW_FAIL(err, MW_UNSUPPORTED, "cannot make OpenSSL require TLS 1.3: %s",
                   mw_openssl_take_error());
}
