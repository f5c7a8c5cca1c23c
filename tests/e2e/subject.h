/* For tests on the wire: the detached mesh "subject", of two testers on two hosts, and messages to
 * it. */
#ifndef MW_TESTS_E2E_SUBJECT_H
#define MW_TESTS_E2E_SUBJECT_H

#include "tests/e2e/rpc.h"

#define MESH(method) "/milkweed.v1.Mesh/" method

/* Its member on the host that has an agent process of its own. */
extern mw_mesh *second;

/* The tear-down checks that both members still answer. */
int spawn_subject(void **state);
int stop_subject(void **state);
#define WITH_SUBJECT(test) cmocka_unit_test_setup_teardown(test, spawn_subject, stop_subject)

/* A message to the subject, in each form that it can take. Not movable. */
typedef struct letter {
    Pb__Target target;
    Pb__CallRequest call;
    Pb__CastRequest cast;
    Pb__Chunk chunk;
    mw_vector argument;
} letter;

/* After enclosing an argument, the caller clears `argument`. */
void address(letter *out, const char *on, const char *endpoint);
void enclose(letter *out, const char *format, ...);
void enclose_step(letter *out, int number, size_t size);

void send_on_link(rpc *link, uint64_t sequence, Pb__Request__KindCase kind, void *message,
                  uint64_t argument_size);

#endif
