#include "auth/client_config.h"
#include "fixture.h"

#include <stdlib.h>
#include <sys/stat.h>

#define PATHS "ca: ca.pem\ncertificate: alice.pem\nkey: alice.key\n"

static mw_client_config config;

static mw_status load(const char *path, const char *address, mw_error *err) {
    mw_client_config_clear(&config);
    return mw_client_config_load(&config, path, address, err);
}

static mw_status load_text(const char *text, mw_error *err) {
    write_text("c.yaml", text);
    return load("c.yaml", NULL, err);
}

static void write_in(const char *folder, const char *path, const char *address) {
    assert_int_equal(mkdir(folder, 0700), 0);
    mw_client_config_file file = {.address = address,
                                  .ca = "../ca.pem",
                                  .certificate = "../alice.pem",
                                  .key = "../alice.key"};
    SUCCEEDS(mw_client_config_write(&file, path, &err));
}

static void what_is_written_loads_with_paths_from_its_folder(void **state) {
    (void)state;
    write_in("sub", "sub/c.yaml", "[::1]:7");
    SUCCEEDS(load("sub/c.yaml", NULL, &err));
    assert_string_equal(config.address, "[::1]:7");
    assert_string_equal(config.credentials.identity.name, "alice");
}

static void a_given_address_replaces_the_files(void **state) {
    (void)state;
    SUCCEEDS(load_text("address: localhost:1\n" PATHS, &err));
    SUCCEEDS(load("c.yaml", "localhost:2", &err));
    assert_string_equal(config.address, "localhost:2");
    FAILS(MW_INVALID_ARGUMENT, "c.yaml has no `address`", load_text(PATHS, &err));
    SUCCEEDS(load("c.yaml", "localhost:2", &err));
}

static void an_address_needs_a_host_and_a_port(void **state) {
    (void)state;
    write_text("c.yaml", PATHS);
    static const char *const wrong[] = {"localhost", ":1",  "a:",    "a:0", "a:65536",
                                        "a:1x",      "::1", "[::1]", "[:1", "https://a:1"};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        FAILS(MW_INVALID_ARGUMENT, "is not HOST:PORT", load("c.yaml", wrong[i], &err));
}

static void a_file_saved_on_windows_loads(void **state) {
    (void)state;
    SUCCEEDS(load_text("\xef\xbb\xbf"
                       "address: localhost:1 # ours\r\n\r\nca: 'ca.pem'\r\n"
                       "certificate: \"alice.pem\"\r\nkey: alice.key",
                       &err));
    assert_string_equal(config.address, "localhost:1");
}

static void a_mistake_in_the_file_is_named(void **state) {
    (void)state;
    FAILS(MW_INVALID_ARGUMENT, "key: adress", load_text("adress: a:1\n" PATHS, &err));
    FAILS(MW_INVALID_ARGUMENT, "no `certificate`", load_text("address: a:1\nca: ca.pem\n", &err));
    FAILS(MW_INVALID_ARGUMENT, "seen: ca", load_text("address: a:1\n" PATHS "ca: x\n", &err));
    FAILS(MW_INVALID_ARGUMENT, "tokn, at or after line 4",
          load_text("address: a:1\n" PATHS "tokn: x\n", &err));
    FAILS(MW_INVALID_ARGUMENT, "it is empty", load_text("", &err));
    FAILS(MW_INVALID_ARGUMENT, "c.yaml is not YAML with the keys", load_text("- a\n", &err));
    FAILS(MW_INVALID_ARGUMENT, "unexpected end", load_text("address: 'a\n", &err));
    FAILS(MW_IO_ERROR, "CA x", load_text("address: a:1\nca: x\ncertificate: y\nkey: z\n", &err));
    FAILS(MW_IO_ERROR, "gone.yaml: No such file", load("gone.yaml", NULL, &err));
}

static void a_token_and_the_ca_can_be_in_the_file(void **state) {
    (void)state;
    struct stat status;
    char *ca = read_text("ca.pem");
    mw_client_config_file file = {.address = "a:1", .ca = ca, .token = "mw_1"};
    SUCCEEDS(mw_client_config_write(&file, "one.yaml", &err));
    assert_true(stat("one.yaml", &status) == 0 && (status.st_mode & 0777) == 0600);
    SUCCEEDS(load("one.yaml", NULL, &err));
    assert_string_equal(config.token, "mw_1");
    assert_string_equal(config.credentials.ca, ca);
    assert_null(config.credentials.key);
    free(ca);
    write_text("token", "\xef\xbb\xbf"
                        "a.b.c\r\n");
    SUCCEEDS(load_text("address: a:1\nca: ca.pem\ntoken_file: token\n", &err));
    assert_string_equal(config.token, "a.b.c");
}

static void no_error_quotes_a_token_or_a_key(void **state) {
    (void)state;
    static const char *const files[] = {
        "address: a:1\nca: ca.pem\ntoken: Bearer SECRET\n",
        "address: a:1\nca: ca.pem\nkey: alice.key\ntoken: SECRET\n",
        "{address: 'a:1', ca: ca.pem, token:SECRET}",
        "address: a:1\nca: ca.pem\ntoken: [SECRET]\n",
        "address: a:1\nca: ca.pem\ncertificate: alice.pem\nkey: -----BEGIN KEY SECRET\n",
        "address: a:1\nca: -----BEGIN KEY SECRET\ntoken: t\n",
    };
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        mw_error err;
        assert_int_equal(load_text(files[i], &err), MW_INVALID_ARGUMENT);
        assert_null(strstr(err.message, "SECRET"));
    }
}

static void the_variable_comes_before_the_users_folder(void **state) {
    unsetenv("MILKWEED_CONFIG");
    unsetenv("XDG_CONFIG_HOME");
    setenv("HOME", *state, 1);
    FAILS(MW_NOT_FOUND, "/.config/milkweed/config.yaml", load(NULL, NULL, &err));
    setenv("XDG_CONFIG_HOME", *state, 1);
    write_in("milkweed", "milkweed/config.yaml", "localhost:1");
    SUCCEEDS(load(NULL, NULL, &err));
    assert_string_equal(config.address, "localhost:1");
    write_text("c.yaml", "address: localhost:2\n" PATHS);
    setenv("MILKWEED_CONFIG", "c.yaml", 1);
    SUCCEEDS(load(NULL, NULL, &err));
    assert_string_equal(config.address, "localhost:2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST_IN_FOLDER(what_is_written_loads_with_paths_from_its_folder),
        TEST_IN_FOLDER(a_given_address_replaces_the_files),
        TEST_IN_FOLDER(an_address_needs_a_host_and_a_port),
        TEST_IN_FOLDER(a_file_saved_on_windows_loads),
        TEST_IN_FOLDER(a_mistake_in_the_file_is_named),
        TEST_IN_FOLDER(a_token_and_the_ca_can_be_in_the_file),
        TEST_IN_FOLDER(no_error_quotes_a_token_or_a_key),
        TEST_IN_FOLDER(the_variable_comes_before_the_users_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
