#include "server/channel/control.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(MW_PACKET_FDS_MAX * sizeof(int))];
} rights;

ssize_t mw_packet_send(int socket, const void *packet, size_t size, const int *fds, size_t fd_count,
                       int flags) {
    rights control = {0};
    struct iovec data = {(void *)packet, size};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (fd_count) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        memcpy(CMSG_DATA(&control.header), fds, fd_count * sizeof *fds);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

ssize_t mw_packet_receive(int socket, void *packet, size_t size, int *fds, size_t fd_count,
                          int flags) {
    rights control = {0};
    struct iovec data = {packet, size};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    for (size_t i = 0; i < fd_count; i++)
        fds[i] = -1;
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
    struct cmsghdr *header = received >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
        return received;
    for (size_t i = 0; i < (header->cmsg_len - CMSG_LEN(0)) / sizeof(int); i++) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (i < fd_count)
            fds[i] = fd;
        else
            close(fd);
    }
    return received;
}
