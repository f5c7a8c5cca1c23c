/* A tenant's last events, their readers, and telling a mesh's owner of its failures. */
#ifndef MW_SERVER_SERVICE_EVENTS_H
#define MW_SERVER_SERVICE_EVENTS_H

#include "server/routing/router.h"
#include "server/service/service.h"

#define MW_EVENTS_KEPT 1024

struct mw_mesh_entry;

typedef struct mw_history {
    struct mw_kept_event *kept[MW_EVENTS_KEPT]; /* a ring, by number */
    uint64_t last;
    struct mw_event_reader *readers;
} mw_history;

/* `details` has what is known of the members, or is NULL. With an error it goes to the owner too.
 */
void mw_history_add(const struct mw_mesh_entry *mesh, Pb__EventKind kind, const Pb__Event *details);
/* Tells a link of the failures in its meshes since the event of that number. */
void mw_history_retell(mw_caller *link, uint64_t since);
MW_CHECK mw_status mw_history_read(mw_service *service, mw_error *err);
void mw_history_clear(mw_history *history);
mw_request_handler mw_handle_events;

#endif
