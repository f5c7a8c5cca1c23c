/* A TCP relay on loopback, whose connections a test can cut. It has a thread of its own. */
#ifndef MW_TESTS_E2E_RELAY_H
#define MW_TESTS_E2E_RELAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct relay relay;

/* `target` is 127.0.0.1:PORT, as the relay's own address is. */
relay *relay_create(const char *target, uint64_t seed);
void relay_destroy(relay *self);
const char *relay_get_address(const relay *self);

/* From now on it cuts each connection after a random number of bytes, at most `most`; or with 0
 * never. Half of those cuts are seen by the client alone. */
void relay_cut_at_random(relay *self, size_t most);

/* While it is down it has no connections, and closes those that come. */
void relay_set_down(relay *self, bool down);
unsigned relay_count_cuts(const relay *self);

/* The connections that it has now pass nothing more from the service. */
void relay_lose_responses(relay *self);

#endif
