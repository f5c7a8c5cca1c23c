/* More users for a test's cluster. Each gets the configuration NAME.yaml in its folder. */
#ifndef MW_TESTS_E2E_USERS_H
#define MW_TESTS_E2E_USERS_H

#include "tests/e2e/rpc.h"

#include <milkweed/v1/admin.pb-c.h>

#define ADMIN(method) "/milkweed.v1.Admin/" method

void add_certified(const cluster *self, const char *tenant, mw_role role, const char *name);
void add_bearer(const cluster *self, const char *tenant, mw_role role, const char *name,
                uint64_t seconds);

/* The name of the user's credential, as the service has it. */
char *credential_of(const cluster *self, const char *name, char text[MW_CREDENTIAL_MAX + 1]);
void revoke_credential(const cluster *self, const char *credential);

/* A whole call with an empty request. */
mw_status try_empty(rpc *call, mw_error *err);

/* Writes "--peer-listen=127.0.0.1:PORT" with a free port, and gives the address within it. */
const char *pick_peer_port(char option[64]);

/* For polling what has no event. It fails the test after a minute of calls with one `*tries`. */
void pause_briefly(unsigned *tries);

#endif
