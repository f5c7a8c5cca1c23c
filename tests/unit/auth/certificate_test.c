#include "auth/pem.h"
#include "fixture.h"

#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

static X509 *load(const char *path) {
    mw_chain *chain;
    SUCCEEDS(mw_chain_read(&chain, "the certificate", path, &err));
    X509 *certificate = sk_X509_shift(chain);
    mw_chain_destroy(chain);
    return certificate;
}

static bool is_for(X509 *certificate, const char *host) {
    return X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT, NULL) == 1;
}

static void a_member_can_only_be_a_client(void **state) {
    (void)state;
    X509 *alice = load("alice.pem");
    assert_int_equal(X509_get_extended_key_usage(alice), XKU_SSL_CLIENT);
    assert_int_equal(X509_check_ca(alice), 0);
    assert_false(is_for(alice, "alice" MW_AGENT_DOMAIN));
    X509_free(alice);
}

static void an_agent_can_serve_under_its_own_name_alone(void **state) {
    (void)state;
    mw_identity host = {.tenant = MW_AGENT_TENANT, .name = "localhost", .role = MW_ROLE_AGENT};
    SUCCEEDS(mw_certificate_make_identity(FILES("host"), FILES("ca"), &host, MW_DAY, &err));
    X509 *agent = load("host.pem");
    assert_int_equal(X509_get_extended_key_usage(agent), XKU_SSL_CLIENT | XKU_SSL_SERVER);
    assert_true(is_for(agent, "localhost" MW_AGENT_DOMAIN));
    assert_int_equal(X509_check_host(agent, "localhost", 0, 0, NULL), 0);
    X509_free(agent);
}

static void a_service_has_its_names_and_addresses(void **state) {
    (void)state;
    const char *hosts[] = {"gpus.example", "127.0.0.2", "::1"};
    SUCCEEDS(mw_certificate_make_service(FILES("wide"), FILES("ca"), hosts, 3, MW_DAY, &err));
    X509 *service = load("wide.pem");
    assert_int_equal(X509_get_extended_key_usage(service), XKU_SSL_SERVER);
    assert_true(is_for(service, "gpus.example"));
    assert_int_equal(X509_check_ip_asc(service, "127.0.0.2", 0), 1);
    assert_int_equal(X509_check_ip_asc(service, "::1", 0), 1);
    assert_int_equal(X509_check_ip_asc(service, "127.0.0.1", 0), 0);
    X509_free(service);
}

static void what_is_no_host_is_refused(void **state) {
    (void)state;
    const char *hosts[] = {"", "a:1", "a b", "*", "a,URI:milkweed://admin/admin/a"};
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        FAILS(MW_INVALID_ARGUMENT, "neither a DNS name nor an IP address",
              mw_certificate_make_service(FILES("new"), FILES("ca"), hosts + i, 1, 1, &err));
    FAILS(MW_INVALID_ARGUMENT, "needs a DNS name",
          mw_certificate_make_service(FILES("new"), FILES("ca"), hosts, 0, 1, &err));
}

static void keys_are_private_whatever_the_umask(void **state) {
    (void)state;
    mode_t before = umask(0);
    make_member(FILES("bob"), FILES("ca"), MW_DAY);
    umask(before);
    struct stat key;
    assert_int_equal(stat("bob.key", &key), 0);
    assert_int_equal(key.st_mode & 0777, 0600);
}

static void serials_differ_and_validity_starts_in_the_past(void **state) {
    (void)state;
    X509 *alice = load("alice.pem"), *service = load("service.pem");
    assert_true(ASN1_INTEGER_cmp(X509_get0_serialNumber(alice), X509_get0_serialNumber(service)));
    assert_int_equal(X509_cmp_time(X509_get0_notBefore(alice), &(time_t){time(NULL) - 600}), -1);
    X509_free(alice);
    X509_free(service);
}

static void no_file_is_replaced_and_no_half_pair_is_left(void **state) {
    (void)state;
    char *before = read_text("ca.key");
    FAILS(MW_ALREADY_EXISTS, "ca.key", mw_certificate_make_ca(FILES("ca"), 1, &err));
    char *after = read_text("ca.key");
    assert_string_equal(before, after);
    free(before);
    free(after);

    write_text("half.pem", "kept");
    FAILS(MW_ALREADY_EXISTS, "half.pem", mw_certificate_make_ca(FILES("half"), 1, &err));
    assert_int_equal(access("half.key", F_OK), -1);
    assert_int_equal(access("half.pem", F_OK), 0);
}

static void only_a_valid_ca_signs(void **state) {
    (void)state;
    mw_identity bob = {.tenant = "lab", .name = "bob", .role = MW_ROLE_MEMBER};
    FAILS(MW_INVALID_ARGUMENT, "alice.pem is not a CA",
          mw_certificate_make_identity(FILES("bob"), FILES("alice"), &bob, 1, &err));
    SUCCEEDS(mw_certificate_make_ca(FILES("old"), -60, &err));
    FAILS(MW_UNAUTHENTICATED, "old.pem expired",
          mw_certificate_make_identity(FILES("bob"), FILES("old"), &bob, 1, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(a_member_can_only_be_a_client),
        TEST_IN_FOLDER(an_agent_can_serve_under_its_own_name_alone),
        TEST_IN_FOLDER(a_service_has_its_names_and_addresses),
        TEST_IN_FOLDER(what_is_no_host_is_refused),
        TEST_IN_FOLDER(keys_are_private_whatever_the_umask),
        TEST_IN_FOLDER(serials_differ_and_validity_starts_in_the_past),
        TEST_IN_FOLDER(no_file_is_replaced_and_no_half_pair_is_left),
        TEST_IN_FOLDER(only_a_valid_ca_signs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
