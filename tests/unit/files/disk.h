/* The linker sends the code's pread, pwrite and fsync here, to be counted or made to fail. */
#ifndef MW_TESTS_FILES_DISK_H
#define MW_TESTS_FILES_DISK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it is an honest disk. */
typedef struct test_disk {
    atomic_size_t reads, bytes_read;
    bool stutters; /* each call is interrupted, or moves at most three bytes */
    bool full;
    bool flush_fails;
} test_disk;

extern test_disk disk;

#endif
