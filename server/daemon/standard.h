/* gRPC's standard services, which let probes and tools such as grpcurl work with no other file. */
#ifndef MW_SERVER_DAEMON_STANDARD_H
#define MW_SERVER_DAEMON_STANDARD_H

#include "server/daemon/stream.h"

/* Each starts the stream and returns true if the method is its own. */
bool mw_health_accept(mw_stream *stream, const char *method);
bool mw_reflection_accept(mw_stream *stream, const char *method);

#endif
