/* Reply ports on their way in a message's argument. The sender holds each until every member has
 * handled the message, and so has had its chance to open it. None of these needs the lock. */
#ifndef MW_CLIENT_SDK_HANDOVER_H
#define MW_CLIENT_SDK_HANDOVER_H

#include "client/sdk/mesh.h"

typedef struct mw_handover mw_handover;

/* Gives NULL if the argument has none. */
MW_CHECK mw_status mw_handover_begin(mw_client *client, const mw_value *argument,
                                     mw_handover **handover, mw_error *err);

/* Takes the handover, which may be NULL. `barrier` follows the message, and is NULL if that was not
 * sent. */
void mw_handover_end(mw_handover *handover, mw_future *barrier);

#endif
