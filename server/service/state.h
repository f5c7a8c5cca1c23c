/* The service's state, and what its files ask of each other. */
#ifndef MW_SERVER_SERVICE_STATE_H
#define MW_SERVER_SERVICE_STATE_H

#include "api/class_info.h"
#include "api/describe.h"
#include "api/table.h"
#include "api/window.h"
#include "auth/permission.h"
#include "server/routing/gather.h"
#include "server/service/service.h"

#include <milkweed/device.h>
#include <milkweed/v1/agent.pb-c.h>

typedef struct mw_mesh_entry mw_mesh_entry;
typedef struct mw_request mw_request;
typedef struct mw_sender mw_sender;
typedef struct mw_caller mw_caller;
typedef struct mw_stored_module mw_stored_module;

typedef struct mw_tenant {
    char name[MW_NAME_MAX + 1]; /* first, so that the tenant is its own key */
    void *names;                /* a tsearch tree, which no choice of names can slow down */
    struct mw_mesh_name *retired_names;
    size_t retired_count;
    mw_stored_module *modules; /* least recently used first */
    uint64_t module_count, module_bytes;
    mw_sender *plain; /* shared by its plain RPCs; made on first use */
} mw_tenant;

struct mw_host {
    mw_service *service;
    char name[MW_NAME_MAX + 1];
    uint64_t number; /* never reused */
    uint32_t slot;   /* small, and reused: an index into each sender's marks */
    mw_outlet orders;
    mw_stream *stream; /* NULL for an agent in this process */
    bool joined;
    uint32_t cpus, gpus, procs;
    bool share_gpus;
    uint64_t *gpu_owners; /* a mesh's id, or 0 */
    mw_address peer;
    mw_host *prev, *next;
};

/* The consecutive ranks that a mesh has on one host. */
typedef struct mw_site {
    mw_host *host; /* NULL once the host is lost or the mesh has left it */
    char host_name[MW_NAME_MAX + 1];
    uint32_t first, count;
    bool started;
} mw_site;

typedef struct mw_failed_members {
    uint32_t first, count;
    mw_error error; /* names the mesh, the point and the host */
    struct mw_failed_members *next;
} mw_failed_members;

struct mw_mesh_entry {
    uint64_t id;
    UT_hash_handle hh;
    mw_service *service;
    mw_tenant *tenant;
    char name[MW_NAME_MAX + 1];
    struct mw_mesh_name *naming;
    mw_mesh_entry *prev_namesake, *next_namesake;
    uint64_t owner; /* a link's sender, or 0 if the mesh is detached */

    mw_shape shape;
    mw_device device;
    uint32_t incarnation;
    mw_site *sites;
    uint32_t site_count;
    mw_mesh_entry *landlord; /* the mesh whose procs it uses, or NULL if it has its own */
    mw_region proc_ranks;
    uint32_t guests;

    mw_class_info class;

    Pb__MeshState state;
    mw_task settle;
    mw_request *spawner; /* a list of at most one */
    mw_error spawn_error;
    mw_request *stoppers;
    mw_request *calls;
    mw_failed_members *failures;
    uint32_t failed;

    uint64_t plain_sender; /* whose debts `plain_window` holds */
    mw_window plain_window;
};

/* How far a host has acknowledged a sender's casts and chunks. */
typedef struct mw_mark {
    uint64_t sent, accepted;
    uint64_t last_cast; /* or chunk of one */
    bool used;          /* the host has had some message of the sender's */
} mw_mark;

/* A source of numbered messages: a link, or all of a tenant's plain RPCs. */
struct mw_sender {
    uint64_t id;
    UT_hash_handle hh;
    mw_service *service;
    mw_tenant *tenant;
    mw_caller *link; /* NULL for plain RPCs */
    uint64_t sequence;
    uint64_t last_cast, acknowledged;
    uint64_t chunk_bytes_due;
    mw_vector marks; /* by a host's slot */
    mw_task acknowledge;
    mw_request *requests; /* the unfinished ones, by sequence */
    mw_request *casts;    /* plain casts that await their acknowledgement */
};

/* One gRPC call to the service Mesh. */
struct mw_caller {
    mw_service *service;
    mw_stream *stream;
    mw_identity identity;
    mw_tenant *tenant;
    mw_caller *prev, *next;
    mw_vector receipts; /* parts whose actors wait for this stream to catch up */

    mw_sender *link; /* NULL for a plain RPC */
    bool input_over;

    const struct mw_method *method;
    mw_request *request;
    mw_error failure; /* its code is MW_OK while there is none */
};

struct mw_request {
    uint64_t sequence;
    UT_hash_handle hh;
    mw_caller *caller;
    mw_sender *sender;
    mw_request **list; /* the one in which it waits, or NULL */
    mw_request *prev, *next;

    uint64_t argument_size; /* these two come from Link's envelope */
    mw_bytes data;

    mw_mesh_entry *mesh; /* the rest is for calls and fetches */
    mw_region region;
    mw_gather gather;
    bool fetch;
    bool cast; /* or a chunk of one */
};

/* Answers at once, or makes the request wait in some list, or fails. */
typedef mw_status mw_request_handler(mw_request *request, void *message, mw_error *err);

typedef struct mw_method {
    const char *path; /* NULL for a request that only Link carries */
    const char *permission;
    const ProtobufCMessageDescriptor *descriptor;
    mw_request_handler *handle;
} mw_method;

enum {
    MW_METHOD_COUNT = PB__REQUEST__KIND_CANCEL + 1
};

struct mw_service {
    mw_loop *loop;
    const mw_permission *permissions[MW_METHOD_COUNT];
    uint64_t last_number; /* of hosts and modules */
    void *tenants;        /* a tsearch tree */
    mw_host *hosts;
    mw_mesh_entry *meshes; /* by id, oldest first */
    mw_sender *senders;
    mw_caller *callers;
};

/* service.c */
MW_CHECK mw_status mw_service_new_id(uint64_t *id, mw_error *err);

/* methods.c. A method's index is its kind in a Link request. */
extern const mw_method mw_methods[MW_METHOD_COUNT];
void mw_method_run(mw_caller *caller, mw_sender *sender, const Pb__Request *frame, mw_bytes data);

/* link.c and plain.c: the two drivers. Each takes a new caller and starts its stream. */
MW_CHECK mw_status mw_link_open(mw_caller *caller, mw_error *err);
void mw_link_send(mw_caller *caller, const Pb__Response *response, mw_bytes data);
/* Ends the link if its client has sent its last, and all is answered. */
void mw_link_settle(mw_caller *caller);
void mw_plain_open(mw_caller *caller, const mw_method *method);

/* caller.c */
mw_caller *mw_caller_create(mw_service *service, mw_stream *stream, const mw_identity *identity,
                            mw_tenant *tenant);
/* Ends the gRPC call, well if `error` is NULL, with all that it was waiting for. */
void mw_caller_close(mw_caller *caller, const mw_error *error);
/* Lets an actor send another part, now or when the stream has caught up. `caller` may be NULL. */
void mw_caller_pace(mw_caller *caller, mw_service *service, const Pb__Member *actor);
/* For an mw_stream_handler whose context is the caller. */
void mw_caller_on_written(void *context);
void mw_caller_on_closed(void *context, const mw_error *cause);

/* request.c */
mw_request *mw_request_create(mw_caller *caller, mw_sender *sender, uint64_t sequence);
MW_CHECK mw_status mw_request_wait(mw_request *request, mw_request **list, mw_error *err);
/* Undoes mw_request_wait, if that was called. */
void mw_request_leave(mw_request *request);
mw_request *mw_request_find(const mw_sender *sender, uint64_t sequence);
/* `message` has the type that goes with `kind`. */
void mw_request_respond(mw_request *request, Pb__Response__KindCase kind, void *message, bool last);
void mw_request_fail(mw_request *request, const mw_error *error);
/* Frees a request that has had its last response, and ends its RPC if that is a plain one. */
void mw_request_close(mw_request *request);
void mw_request_destroy(mw_request *request);

/* sender.c */
MW_CHECK mw_status mw_sender_create(const mw_caller *caller, mw_sender **sender, mw_error *err);
mw_sender *mw_sender_find(const mw_service *service, uint64_t id);
void mw_sender_destroy(mw_sender *sender);
/* Ends the link, or the plain RPCs, whose message a host has dropped. */
void mw_sender_abort(mw_sender *sender, const mw_error *cause);
/* Makes room for mw_sender_sent, which cannot fail. */
MW_CHECK mw_status mw_sender_prepare(mw_sender *sender, const mw_mesh_entry *mesh, mw_error *err);
void mw_sender_sent(mw_sender *sender, const mw_host *host, uint64_t sequence, bool awaits_ack,
                    bool cast);
void mw_sender_expect_ack(mw_sender *sender, uint64_t sequence);
void mw_sender_accepted(mw_sender *sender, const mw_host *host, uint64_t sequence);
void mw_sender_lose_host(mw_sender *sender, const mw_host *host);

/* host.c */
mw_acceptor mw_host_accept;
void mw_host_order(const mw_host *host, const Pb__Order *order, mw_bytes data);
uint32_t mw_host_free_gpus(const mw_host *host);

/* names.c */
MW_CHECK mw_status mw_names_add(mw_mesh_entry *mesh, mw_error *err);
void mw_names_remove(mw_mesh_entry *mesh);
void mw_names_clear(mw_tenant *tenant);
/* Fails with MW_STOPPED for the name of a mesh that ended lately. */
MW_CHECK mw_status mw_names_find(const mw_tenant *tenant, const char *name, mw_mesh_entry **mesh,
                                 mw_error *err);

/* target.c */
mw_mesh_entry *mw_mesh_find(const mw_service *service, uint64_t id);
mw_site *mw_mesh_site_of(const mw_mesh_entry *mesh, uint32_t rank);
mw_site *mw_mesh_site_on(const mw_mesh_entry *mesh, const mw_host *host);
/* The mesh of a target, in any state, and its members. `slice` has labels only if the target is not
 * a region. */
MW_CHECK mw_status mw_target_find(const mw_caller *caller, const Pb__Target *target,
                                  mw_mesh_entry **mesh, mw_error *err);
MW_CHECK mw_status mw_target_members(const mw_mesh_entry *mesh, const Pb__Target *target,
                                     mw_shape *slice, mw_error *err);
MW_CHECK mw_status mw_target_check_running(const mw_mesh_entry *mesh, const Pb__Target *target,
                                           mw_error *err);
char *mw_mesh_title(const mw_mesh_entry *mesh, char text[MW_TITLE_MAX]);
/* Fills `err` with a member's error, saying which mesh, point and host it is. */
void mw_mesh_blame(const mw_mesh_entry *mesh, uint32_t rank, const Pb__Error *cause, mw_error *err);

/* spawn.c */
mw_request_handler mw_handle_spawn;

/* lifecycle.c */
mw_request_handler mw_handle_stop;
mw_callback mw_mesh_settle; /* on the mesh */
void mw_mesh_stop(mw_mesh_entry *mesh, uint32_t grace_ms);
void mw_mesh_started(mw_mesh_entry *mesh, mw_site *site, const Pb__Started *started);
void mw_mesh_stopped(mw_mesh_entry *mesh, mw_site *site);
void mw_mesh_failed(mw_mesh_entry *mesh, Pb__Failed *failed);
void mw_mesh_lose_site(mw_mesh_entry *mesh, mw_site *site, const char *cause);
void mw_mesh_destroy(mw_mesh_entry *mesh);

/* listing.c */
mw_request_handler mw_handle_list_meshes, mw_handle_list_hosts;
void mw_mesh_answer_spawn(const mw_mesh_entry *mesh, mw_request *request);

/* route.c: messages on their way to the hosts */
mw_request_handler mw_handle_call, mw_handle_cast, mw_handle_chunk, mw_handle_fetch,
    mw_handle_cancel;
/* Tells the hosts that nobody wants the call's replies any more. */
void mw_route_withdraw(const mw_request *call);
void mw_route_credit(mw_sender *sender, Pb__Credit *credit);

/* replies.c: and back */
mw_gather_sink mw_replies_send;
MW_CHECK mw_status mw_replies_take(mw_request *request, const Pb__CallResponse *replies,
                                   mw_error *err);
MW_CHECK mw_status mw_replies_take_part(mw_request *request, Pb__Part *part, mw_bytes data,
                                        mw_error *err);
/* Answers for the site's members that have not. The request is finished if none is missing. */
void mw_replies_lose_site(mw_request *request, const mw_site *site);

/* modules.c */
mw_request_handler mw_handle_upload;
MW_CHECK mw_status mw_module_find(mw_tenant *tenant, const char *digest, mw_stored_module **module,
                                  mw_error *err);
/* Sends the module unless the host has it, and returns its number. */
uint64_t mw_module_send(mw_stored_module *module, const mw_host *host);
void mw_modules_destroy(mw_tenant *tenant);

#endif
