/* Calls whose replies the service keeps under a name, for any client of the tenant to fetch. */
#ifndef MW_SERVER_SERVICE_RESULTS_H
#define MW_SERVER_SERVICE_RESULTS_H

#include "api/convert.h"
#include "server/routing/router.h"
#include "server/service/service.h"

struct mw_tenant;

/* A tenant's. */
typedef struct mw_results {
    struct mw_result *list; /* oldest first */
    size_t count;
    uint64_t bytes;
} mw_results;

/* An encoded FetchResponse. */
typedef struct mw_result_page {
    struct mw_result_page *prev, *next;
    size_t size;
    uint8_t bytes[];
} mw_result_page;

/* A result is its call's caller, whose line stores what it is sent. The call is still its sender's,
 * and so keeps its place among that sender's messages. */
typedef struct mw_result {
    mw_caller caller;
    mw_results *results;
    struct mw_result *prev, *next;
    char name[MW_NAME_MAX + 1];
    mw_task step;

    /* Whoever sent the call, until the whole argument has come and it has been told so. */
    mw_caller *origin;
    uint64_t sender, sequence, argument_missing;
    uint64_t number; /* in the stored state */
    bool unfinished; /* an earlier run had sent the call, and had none of its replies */

    uint64_t mesh;
    char mesh_name[MW_NAME_MAX + 1];
    char endpoint[MW_NAME_MAX + 1];
    mw_shape shape, slice;
    Pb__Reducer reducer;

    bool ended;
    mw_error failure; /* of the call as a whole */
    mw_result_page *pages;
    uint64_t bytes;
    uint32_t lifetime; /* seconds */
    int64_t expiry;    /* 0 until it has ended */
    struct mw_result_reader *readers;
} mw_result;

/* results.c. The handlers leave what is not about a result to the router's own. */
mw_request_handler mw_results_handle_call, mw_results_handle_chunk, mw_handle_drop_result;
MW_CHECK mw_status mw_result_find(const mw_caller *caller, const char *name, mw_result **result,
                                  mw_error *err);
/* Gives up the calls whose arguments the link had not finished. */
void mw_results_lose_link(const mw_sender *link);
/* Makes one that is empty and has ended, to be filled from the stored state. */
MW_CHECK mw_status mw_result_restore(mw_service *service, struct mw_tenant *tenant,
                                     mw_result **result, mw_error *err);
MW_CHECK mw_status mw_result_restore_page(mw_result *self, mw_bytes bytes, mw_error *err);
/* Once the hosts are back: claims the replies of those that are unfinished. */
void mw_results_resume(mw_service *service);
void mw_results_destroy(mw_results *results);

/* result_readers.c */
/* It points into the result and into itself. */
typedef struct mw_result_description {
    Pb__ResultInfo info;
    mw_pb_shape shape, slice;
    Pb__Region region;
} mw_result_description;

Pb__ResultInfo *mw_result_describe(mw_result *result, mw_result_description *room);
mw_request_handler mw_results_handle_fetch, mw_handle_list_results;
void mw_result_wake_readers(const mw_result *result);
void mw_result_fail_readers(mw_result *result, const mw_error *cause);

#endif
