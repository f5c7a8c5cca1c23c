/* Calls from the inside. A call's future has its value mesh from the start, and fills it. */
#ifndef MW_CLIENT_SDK_CALL_H
#define MW_CLIENT_SDK_CALL_H

#include "client/sdk/mesh.h"

#include <stdarg.h>

/* mw_call_with for callers that have their own variable arguments. */
mw_future *mw_vcall(const mw_mesh *actors, const char *endpoint, const mw_call_options *given,
                    const char *format, va_list arguments);

/* The same, to every member, with options that have been read. The endpoint may be mw_no_endpoint.
 */
mw_future *mw_call_start(const mw_mesh *actors, const char *endpoint,
                         const mw_call_options *options, const char *format, va_list arguments);

/* The same for a call whose handlers are lent tensors under that ticket. */
mw_future *mw_call_start_with_ticket(const mw_mesh *actors, const char *endpoint,
                                     const mw_call_options *options, uint64_t ticket,
                                     const char *format, va_list arguments);

/* Gives a future its empty value mesh, which the reader then fills. */
MW_CHECK mw_status mw_call_prepare(mw_future *future, const mw_mesh *actors, mw_reducer reducer,
                                   mw_error *err);
mw_response_reader mw_call_read_response;

/* Fills `err` with the error of a call whose deadline has passed, and returns its code. */
mw_status mw_call_time_out(const mw_future *call, mw_error *err);

/* Under the lock: ends a pending call now, and tells the cluster. */
void mw_call_give_up(mw_future *call, mw_error cause);

/* Fails the members that have not answered with `cause`, which becomes the call's error. */
mw_status mw_call_cut_short(mw_future *call, mw_error *cause);

#endif
