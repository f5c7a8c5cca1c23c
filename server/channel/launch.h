/* The longer packets between an agent and a launcher. Each is sent without its unused end. */
#ifndef MW_SERVER_CHANNEL_LAUNCH_H
#define MW_SERVER_CHANNEL_LAUNCH_H

#include "api/environment.h"
#include "server/channel/control.h"

#include <limits.h>

/* MW_LAUNCH_SETUP, with the hook's module if there is one: start the procs. */
typedef struct mw_setup_packet {
    mw_launch_packet head;
    mw_shape shape;
    uint32_t first_rank;
    mw_device device;
    char hook[MW_NAME_MAX + 1];
    bool hook_optional;
    char master_address[256];
    uint16_t master_port; /* 0 if the procs get no rank variables */
    uint32_t environment_size;
    char environment[MW_ENVIRONMENT_MAX]; /* each NAME=VALUE has its NUL */
} mw_setup_packet;

/* MW_LAUNCH_SYNC, with the tenant's store: fill the folder as the Folder in the store says. One
 * comes before MW_LAUNCH_SETUP if the procs have a working directory. Each gets MW_LAUNCH_SYNCED
 * before the next is sent. */
typedef struct mw_sync_packet {
    mw_launch_packet head;
    uint64_t offset, size;
    char path[PATH_MAX];
} mw_sync_packet;

/* MW_LAUNCH_FLUSH has only its head. It is sent back behind all that the procs have printed. */
typedef union mw_launch_order {
    mw_launch_packet head;
    mw_setup_packet setup;
    mw_sync_packet sync;
} mw_launch_order;

#define MW_OUTPUT_MAX (32 * MW_KIB)

/* MW_LAUNCH_OUTPUT, whose text is whole lines. For MW_LAUNCH_REFUSED, from a proc whose set-up
 * failed, and MW_LAUNCH_SYNCED, `detail` is a status and the text its message. For
 * MW_LAUNCH_EXITED it is a wait status, and the text a backtrace if there is one. */
typedef struct mw_text_packet {
    mw_launch_packet head;
    uint64_t lost; /* lines before these */
    char text[MW_OUTPUT_MAX];
} mw_text_packet;

/* In a launcher or its child. `error` is NULL for success. */
void mw_verdict_send(mw_launch_kind kind, uint32_t index, const mw_error *error);

/* Gives the status of a verdict whose text has `size` bytes, and fills `err` if it is a failure. */
mw_status mw_verdict_read(const mw_text_packet *packet, size_t size, mw_error *err);

#endif
