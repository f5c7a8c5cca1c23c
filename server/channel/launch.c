#include "server/channel/launch.h"

#include "api/status.h"

#include <string.h>

void mw_verdict_send(mw_launch_kind kind, uint32_t index, const mw_error *error) {
    mw_text_packet packet = {.head = {kind, index, error ? (int32_t)error->code : MW_OK}};
    size_t size = error ? strlen(error->message) : 0;
    if (error)
        memcpy(packet.text, error->message, size);
    /* If the agent is gone, the launcher's main loop finds that out. */
    (void)mw_packet_send(MW_LAUNCHER_FD, &packet, offsetof(mw_text_packet, text) + size, NULL, 0,
                         0);
}

mw_status mw_verdict_read(const mw_text_packet *packet, size_t size, mw_error *err) {
    if (packet->head.detail == MW_OK)
        return MW_OK;
    mw_status status = mw_status_from_wire(packet->head.detail);
    return MW_FAIL(err, status, "%.*s", (int)size, packet->text);
}
