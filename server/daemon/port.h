/* Why a port cannot be listened on, which gRPC only logs. */
#ifndef MW_SERVER_DAEMON_PORT_H
#define MW_SERVER_DAEMON_PORT_H

#include "auth/address.h"

MW_CHECK mw_status mw_port_check_free(const mw_address *address, mw_error *err);

#endif
