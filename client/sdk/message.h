/* Sending a message to actors, within the link's credit. */
#ifndef MW_CLIENT_SDK_MESSAGE_H
#define MW_CLIENT_SDK_MESSAGE_H

#include "client/sdk/mesh.h"

#include <stdarg.h>

/* The endpoint of a barrier, which is known by its address. */
extern const char mw_no_endpoint[];

/* Sends a call whose responses go to `future`, or if that is NULL a cast. If it fails, nothing was
 * sent for `future`. */
MW_CHECK mw_status mw_message_send(const mw_mesh *actors, const char *endpoint,
                                   const mw_call_options *options, mw_future *future, mw_error *err,
                                   const char *format, va_list arguments);

#endif
