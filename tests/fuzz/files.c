/* .npy and .safetensors. A file that opens has all the elements that it says it has. */
#include "target.h"

#include <milkweed/tensor_file.h>
#include <sys/mman.h>
#include <unistd.h>

static void read_all(mw_tensor_file *file, size_t size) {
    for (size_t i = 0; i < mw_tensor_file_count(file); i++) {
        mw_array array;
        mw_value *value = NULL;
        size_t bytes;
        mw_error err;
        if (mw_tensor_file_describe(file, i, &array, &err) != MW_OK)
            continue;
        MUST(mw_array_bytes(&array, &bytes, &err) == MW_OK && bytes <= size);
        MUST(mw_tensor_file_read_value(file, i, &value, &err) == MW_OK || array.dtype == MW_BOOL8);
        mw_value_destroy(value);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char path[64];
    mw_tensor_file *file;
    mw_error err;
    int fd = memfd_create("fuzzed", 0);
    MUST(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (mw_tensor_file_open(path, &file, &err) == MW_OK) {
        read_all(file, size);
        mw_tensor_file_destroy(file);
    }
    close(fd);
    return 0;
}
