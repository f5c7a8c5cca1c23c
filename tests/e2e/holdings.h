/* One of each thing that a tenant can have. Every name in them holds the user's. */
#ifndef MW_TESTS_E2E_HOLDINGS_H
#define MW_TESTS_E2E_HOLDINGS_H

#include "auth/digest.h"
#include "tests/e2e/users.h"

typedef struct holdings {
    const char *user;
    char name[32]; /* of the mesh, and of a kept result */
    uint64_t mesh;
    char module[MW_DIGEST_LENGTH + 1];
    uint64_t module_size;
    char folder[MW_DIGEST_LENGTH + 1];
} holdings;

void holdings_make(holdings *self, const cluster *where, const char *user);

/* Makes the mesh and the result again, whichever is gone. */
void holdings_restore(holdings *self, const cluster *where);

#endif
