/* Descriptors that come from tenants' processes. Closing one can block for as long as its sender
 * likes, as with a socket that lingers, and so can closing a socket in which one is queued. */
#ifndef MW_SERVER_AGENT_DESCRIPTORS_H
#define MW_SERVER_AGENT_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/types.h>

/* Gives what recvmsg does, without waiting. `fd` gets the packet's first descriptor, or -1. */
ssize_t mw_descriptor_receive(int socket, void *packet, size_t size, int *fd);

/* Closes it soon, on another thread. Accepts -1. */
void mw_descriptor_discard(int fd);

/* Whether it is a memfd that cannot shrink. */
bool mw_descriptor_is_memory(int fd);

#endif
