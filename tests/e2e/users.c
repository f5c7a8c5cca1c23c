#include "tests/e2e/users.h"

#include "auth/certificate.h"

#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

static char *path_of(const cluster *self, const char *name, const char *suffix,
                     char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s.%s", self->folder, name, suffix);
    return path;
}

void add_certified(const cluster *self, const char *tenant, mw_role role, const char *name) {
    char paths[4][PATH_MAX];
    mw_key_files own = {path_of(self, name, "pem", paths[0]), path_of(self, name, "key", paths[1])};
    mw_key_files ca = {path_of(self, "ca", "pem", paths[2]), path_of(self, "ca", "key", paths[3])};
    mw_identity identity;
    SUCCEEDS(mw_identity_init(&identity, tenant, role, name, &err));
    SUCCEEDS(mw_certificate_make_identity(&own, &ca, &identity, MW_DAY, &err));
    cluster_write_config(self, name, paths[0]);
}

static rpc *ask_as_admin(const cluster *self, const char *method, const ProtobufCMessage *request) {
    cluster_write_config(self, "admin", (char[PATH_MAX]){0});
    rpc *call = rpc_open(self, "admin", method);
    rpc_send(call, request);
    return call;
}

void add_bearer(const cluster *self, const char *tenant, mw_role role, const char *name,
                uint64_t seconds) {
    char path[PATH_MAX];
    Pb__CreateTokenRequest request = PB__CREATE_TOKEN_REQUEST__INIT;
    request.tenant = (char *)tenant;
    request.role = (char *)mw_role_name(role);
    request.name = (char *)name;
    request.seconds = seconds;
    rpc *call = ask_as_admin(self, ADMIN("CreateToken"), &request.base);
    const Pb__CreateTokenResponse *made = rpc_receive(call, &pb__create_token_response__descriptor);
    REQUIRE(made);
    mw_client_config_file file = {.address = self->address, .ca = "ca.pem", .token = made->token};
    SUCCEEDS(mw_client_config_write(&file, path_of(self, name, "yaml", path), &err));
    SUCCEEDS(rpc_close(call, NULL, &err));
}

char *credential_of(const cluster *self, const char *name, char text[MW_CREDENTIAL_MAX + 1]) {
    rpc *call = rpc_open(self, name, ADMIN("WhoAmI"));
    rpc_send_bytes(call, &(mw_vector){0});
    const Pb__WhoAmIResponse *who = rpc_receive(call, &pb__who_am_iresponse__descriptor);
    REQUIRE(who);
    snprintf(text, MW_CREDENTIAL_MAX + 1, "%s", who->credential);
    SUCCEEDS(rpc_close(call, NULL, &err));
    return text;
}

void revoke_credential(const cluster *self, const char *credential) {
    Pb__RevokeRequest request = PB__REVOKE_REQUEST__INIT;
    request.credential = (char *)credential;
    SUCCEEDS(rpc_close(ask_as_admin(self, ADMIN("Revoke"), &request.base), NULL, &err));
}

mw_status try_empty(rpc *call, mw_error *err) {
    rpc_send_bytes(call, &(mw_vector){0});
    return rpc_close(call, NULL, err);
}

const char *pick_peer_port(char option[64]) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(bind(fd, (struct sockaddr *)&place, sizeof place) == 0 &&
            getsockname(fd, (struct sockaddr *)&place, &(socklen_t){sizeof place}) == 0);
    close(fd);
    snprintf(option, 64, "--peer-listen=127.0.0.1:%u", ntohs(place.sin_port));
    return strchr(option, '=') + 1;
}

void pause_briefly(unsigned *tries) {
    REQUIRE(++*tries < 3000);
    usleep(20000);
}
