/* A service that is started again reads its state, and then waits for its hosts to come back and
 * say what they hold. Clients' calls wait too, so nothing else meets a host that is only away. */
#ifndef MW_SERVER_SERVICE_RECOVERY_H
#define MW_SERVER_SERVICE_RECOVERY_H

#include "server/routing/router.h"
#include "server/service/service.h"

struct mw_mesh_entry;
struct mw_result;

typedef struct mw_recovery {
    bool under_way;
    mw_vector awaited; /* hosts */
    struct mw_parked_call *parked;
    mw_task tick;
    unsigned waited_ms;
} mw_recovery;

/* recovery.c */
MW_CHECK mw_status mw_recovery_begin(mw_service *service, mw_error *err);
/* Takes a host's hello. With holdings it is told that it has joined when the recovery ends. */
MW_CHECK mw_status mw_recovery_take_host(mw_host *host, const Pb__Holdings *holdings,
                                         mw_error *err);
/* Keeps a call until then. */
MW_CHECK mw_status mw_recovery_park(mw_service *service, mw_stream *stream, const char *path,
                                    const mw_identity *identity, mw_error *err);
void mw_recovery_clear(mw_service *service);
/* For what has been read from the state. `message` is as for mw_decode. */
MW_CHECK mw_status mw_recovery_decode(const ProtobufCMessageDescriptor *descriptor, mw_bytes stored,
                                      mw_arena *arena, void *message, mw_error *err);

/* mesh_records.c. These do nothing unless the service is durable. */
/* Before any host hears of the mesh, and before its spawn is answered. */
MW_CHECK mw_status mw_records_begin_mesh(const struct mw_mesh_entry *mesh, mw_error *err);
MW_CHECK mw_status mw_records_write_mesh(const struct mw_mesh_entry *mesh, mw_error *err);
void mw_records_note_queued(const struct mw_mesh_entry *mesh, bool queued);
void mw_records_note_stop(const struct mw_mesh_entry *mesh, uint32_t grace_ms);
void mw_records_forget_mesh(const struct mw_mesh_entry *mesh);
/* False if an earlier run has had this failure. `event` is the number that its event will have, or
 * 0. */
bool mw_records_note_failure(const struct mw_mesh_entry *mesh, uint32_t rank, bool host_lost,
                             uint64_t event);
/* Takes back a failure whose event the last run did not live to write. */
void mw_records_forget_untold(const struct mw_mesh_entry *mesh);
/* Whether a spawn that is replayed had begun. */
bool mw_records_has_spawn(const mw_request *request);
MW_CHECK mw_status mw_records_read_meshes(mw_service *service, mw_error *err);

/* refusals.c: mw_handle_cast, whose refusals outlive the run */
MW_CHECK mw_status mw_refusals_handle_cast(mw_request *request, void *message, mw_error *err);

/* result_records.c, likewise */
MW_CHECK mw_status mw_records_begin_result(struct mw_result *result, mw_error *err);
void mw_records_note_page(const struct mw_result *result, mw_bytes page);
void mw_records_note_result_end(struct mw_result *result);
void mw_records_forget_result(const struct mw_result *result);
MW_CHECK mw_status mw_records_read_results(mw_service *service, mw_error *err);

#endif
