#include "fixture.h"

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* A loopback port that takes one connection. With no `tls` it answers as a web server would. */
struct server {
    int fd;
    unsigned port;
    SSL_CTX *tls;
};

static struct server bind_server(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    return (struct server){.fd = fd, .port = ntohs(address.sin_port)};
}

static void *serve(void *context) {
    const struct server *server = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int fd = accept(server->fd, NULL, NULL);
    SSL *ssl = server->tls ? SSL_new(server->tls) : NULL;
    if (!ssl)
        dprintf(fd, "HTTP/1.1 400 Bad Request\r\n\r\n");
    else if (SSL_set_fd(ssl, fd) && SSL_accept(ssl) == 1)
        SSL_write(ssl, "x", 1);
    for (char rest[512]; read(fd, rest, sizeof rest) > 0;) {
    }
    SSL_free(ssl);
    close(fd);
    return NULL;
}

static const mw_key_files alice = {"alice.pem", "alice.key"};

static mw_status diagnose(const mw_key_files *client, const char *host, const struct server *server,
                          double timeout, mw_error *verdict) {
    mw_credentials credentials;
    SUCCEEDS(mw_credentials_load(&credentials, "ca.pem", client->certificate, client->key, &err));
    char address[64];
    snprintf(address, sizeof address, "%s:%u", host, server->port);
    mw_credentials_diagnose(&credentials, address, timeout, verdict);
    mw_credentials_clear(&credentials);
    return verdict->code;
}

static mw_status diagnose_as(const mw_key_files *client, const char *host,
                             const mw_key_files *files, const char *ca, mw_error *verdict) {
    struct server server = bind_server();
    if (files) {
        server.tls = SSL_CTX_new(TLS_server_method());
        assert_int_equal(SSL_CTX_use_certificate_chain_file(server.tls, files->certificate), 1);
        assert_int_equal(SSL_CTX_use_PrivateKey_file(server.tls, files->key, SSL_FILETYPE_PEM), 1);
        assert_int_equal(SSL_CTX_load_verify_file(server.tls, ca), 1);
        SSL_CTX_set_verify(server.tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    pthread_t thread;
    assert_int_equal(listen(server.fd, 1), 0);
    assert_int_equal(pthread_create(&thread, NULL, serve, &server), 0);
    mw_status status = diagnose(client, host, &server, 30, verdict);
    pthread_join(thread, NULL);
    SSL_CTX_free(server.tls);
    close(server.fd);
    return status;
}

static mw_status diagnose_served(const char *host, const mw_key_files *files, const char *ca,
                                 mw_error *verdict) {
    return diagnose_as(&alice, host, files, ca, verdict);
}

static void a_closed_or_silent_port_is_unavailable(void **state) {
    (void)state;
    struct server server = bind_server();
    FAILS(MW_UNAVAILABLE, "Connection refused", diagnose(&alice, "127.0.0.1", &server, 30, &err));
    assert_int_equal(listen(server.fd, 1), 0);
    FAILS(MW_UNAVAILABLE, "timed out", diagnose(&alice, "127.0.0.1", &server, 0.05, &err));
    close(server.fd);
}

static void a_server_without_tls_is_unavailable(void **state) {
    (void)state;
    FAILS(MW_UNAVAILABLE, "no TLS handshake", diagnose_served("127.0.0.1", NULL, NULL, &err));
}

static void good_credentials_are_not_blamed(void **state) {
    (void)state;
    FAILS(MW_UNAVAILABLE, "TLS works",
          diagnose_served("127.0.0.1", FILES("service"), "ca.pem", &err));
}

static void a_server_under_another_name_is_told_apart(void **state) {
    (void)state;
    FAILS(MW_UNAUTHENTICATED, "not for the name localhost",
          diagnose_served("localhost", FILES("service"), "ca.pem", &err));
}

static void an_untrusted_server_is_told_apart(void **state) {
    (void)state;
    const char *host = "127.0.0.1";
    SUCCEEDS(mw_certificate_make_ca(FILES("other"), MW_DAY, &err));
    SUCCEEDS(mw_certificate_make_service(FILES("foreign"), FILES("other"), &host, 1, MW_DAY, &err));
    FAILS(MW_UNAUTHENTICATED, "server's certificate is not trusted",
          diagnose_served(host, FILES("foreign"), "ca.pem", &err));
    SUCCEEDS(mw_certificate_make_service(FILES("old"), FILES("ca"), &host, 1, -60, &err));
    FAILS(MW_UNAUTHENTICATED, "has expired", diagnose_served(host, FILES("old"), "ca.pem", &err));
}

static void a_refusal_of_our_certificate_is_told_apart(void **state) {
    (void)state;
    SUCCEEDS(mw_certificate_make_ca(FILES("other"), MW_DAY, &err));
    FAILS(MW_UNAUTHENTICATED, "refuses our certificate",
          diagnose_served("127.0.0.1", FILES("service"), "other.pem", &err));
}

static void the_services_certificate_is_not_a_clients(void **state) {
    (void)state;
    FAILS(MW_UNAUTHENTICATED, "not for a client",
          diagnose_as(FILES("service"), "127.0.0.1", FILES("service"), "ca.pem", &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_closed_or_silent_port_is_unavailable),
        TEST_IN_FOLDER(a_server_without_tls_is_unavailable),
        TEST_IN_FOLDER(good_credentials_are_not_blamed),
        TEST_IN_FOLDER(a_server_under_another_name_is_told_apart),
        TEST_IN_FOLDER(an_untrusted_server_is_told_apart),
        TEST_IN_FOLDER(a_refusal_of_our_certificate_is_told_apart),
        TEST_IN_FOLDER(the_services_certificate_is_not_a_clients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
