#include "server/proc/output.h"

#include "api/clock.h"
#include "server/channel/launch.h"
#include "server/proc/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    TICK_MS = 20, /* for which lines are gathered, so that they share packets */
    EVENTS_MAX = 64
};

/* After this silence, a line with no end is passed on as it is. */
#define UNFINISHED_PATIENCE MW_SECOND

typedef struct source {
    int pipe; /* -1 before it is opened and after its end */
    int64_t heard;
    mw_tap tap;
} source;

struct mw_output {
    int pipes; /* an epoll set */
    int64_t tick;
    uint32_t count;
    source sources[];
};

mw_output *mw_output_create(uint32_t procs) {
    mw_output *output = malloc(sizeof *output + procs * sizeof(source));
    if (!output)
        return NULL;
    *output = (mw_output){epoll_create1(EPOLL_CLOEXEC), MW_NEVER, procs};
    mw_allowance allowance = mw_allowance_of_proc(procs, mw_now());
    for (uint32_t index = 0; index < procs; index++)
        output->sources[index] = (source){.pipe = -1, .tap.allowance = allowance};
    if (output->pipes >= 0)
        return output;
    free(output);
    return NULL;
}

static void close_pipe(const mw_output *output, source *from) {
    if (from->pipe < 0)
        return;
    epoll_ctl(output->pipes, EPOLL_CTL_DEL, from->pipe, NULL);
    close(from->pipe);
    from->pipe = -1;
}

void mw_output_destroy(mw_output *output) {
    if (!output)
        return;
    for (uint32_t index = 0; index < output->count; index++) {
        close_pipe(output, &output->sources[index]);
        mw_vector_clear(&output->sources[index].tap.text);
    }
    close(output->pipes);
    free(output);
}

int mw_output_open(mw_output *output, uint32_t index) {
    int ends[2];
    close_pipe(output, &output->sources[index]);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = index};
    output->sources[index].pipe = ends[0];
    if (fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 &&
        epoll_ctl(output->pipes, EPOLL_CTL_ADD, ends[0], &event) == 0)
        return ends[1];
    int failure = errno;
    close(ends[1]);
    close_pipe(output, &output->sources[index]);
    errno = failure;
    return -1;
}

int mw_output_get_fd(const mw_output *output) {
    return output->pipes;
}

/* Returns the bytes that it read. */
static size_t read_once(mw_output *output, source *from) {
    static uint8_t printed[64 * MW_KIB];
    ssize_t size = read(from->pipe, printed, sizeof printed);
    if (size == 0)
        close_pipe(output, from);
    if (size <= 0)
        return 0;
    from->heard = mw_now();
    mw_tap_add(&from->tap, (mw_bytes){printed, (size_t)size}, from->heard);
    if (output->tick == MW_NEVER)
        output->tick = from->heard + TICK_MS * MW_SECOND / 1000;
    return (size_t)size;
}

static void pass_on(mw_output *output, uint32_t index, int64_t floor, int flags) {
    static mw_text_packet packet;
    mw_tap *tap = &output->sources[index].tap;
    for (mw_bytes lines; (lines = mw_tap_peek(tap, sizeof packet.text, floor, mw_now())).size;) {
        packet.head = (mw_launch_packet){MW_LAUNCH_OUTPUT, index, 0};
        packet.lost = tap->lost;
        memcpy(packet.text, lines.data, lines.size);
        size_t size = offsetof(mw_text_packet, text) + lines.size;
        if (mw_packet_send(MW_LAUNCHER_FD, &packet, size, NULL, 0, flags) < 0)
            return;
        mw_tap_take(tap, lines);
    }
}

static void on_tick(mw_output *output, int64_t now) {
    bool waiting = false;
    for (uint32_t index = 0; index < output->count; index++) {
        source *from = &output->sources[index];
        if (now - from->heard > UNFINISHED_PATIENCE)
            mw_tap_break(&from->tap);
        if (from->tap.cost)
            pass_on(output, index, 0, MSG_DONTWAIT);
        waiting |= from->tap.text.size > 0;
    }
    output->tick = waiting ? now + TICK_MS * MW_SECOND / 1000 : MW_NEVER;
}

int mw_output_advance(mw_output *output) {
    struct epoll_event ready[EVENTS_MAX];
    for (int i = epoll_wait(output->pipes, ready, EVENTS_MAX, 0); i-- > 0;) {
        source *from = &output->sources[ready[i].data.u32];
        read_once(output, from);
        if (from->tap.cost >= (int64_t)MW_OUTPUT_MAX)
            pass_on(output, ready[i].data.u32, 0, MSG_DONTWAIT);
    }
    int64_t now = mw_now();
    if (now >= output->tick)
        on_tick(output, now);
    return output->tick == MW_NEVER ? -1 : (int)((output->tick - now) * 1000 / MW_SECOND) + 1;
}

/* Only what is in the pipe now: the proc, or a child that it left, may never stop. */
static void catch_up(mw_output *output, uint32_t index, int64_t floor) {
    source *from = &output->sources[index];
    int waiting = 0;
    if (from->pipe >= 0 && ioctl(from->pipe, FIONREAD, &waiting) != 0)
        waiting = 0;
    for (size_t size = 1; waiting > 0 && size; waiting -= (int)size)
        size = read_once(output, from);
    mw_tap_break(&from->tap);
    pass_on(output, index, floor, 0);
}

void mw_output_finish(mw_output *output, uint32_t index) {
    catch_up(output, index, INT64_MIN);
}

void mw_output_flush(mw_output *output) {
    for (uint32_t index = 0; index < output->count; index++)
        catch_up(output, index, -MW_FLUSH_DEBT);
    mw_launch_packet done = {.kind = MW_LAUNCH_FLUSH};
    (void)mw_packet_send(MW_LAUNCHER_FD, &done, sizeof done, NULL, 0, 0);
}
