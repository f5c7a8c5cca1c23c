#include "tests/unit/files/fixture.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

int enter_scratch(void **state) {
    char *folder;
    const char *base = getenv("TMPDIR");
    if (asprintf(&folder, "%s/milkweed-files-XXXXXX", base && *base ? base : "/tmp") < 0)
        return -1;
    *state = folder;
    disk = (test_disk){0};
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch(void **state) {
    int failed = chdir("/") || nftw(*state, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return -failed;
}

size_t count_files(void) {
    DIR *folder = opendir(".");
    REQUIRE(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 2;
}

void put_bytes(const char *path, const void *data, size_t size) {
    /* Some file systems flush a file that is truncated and rewritten, but not a new one. */
    unlink(path);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

mw_vector get_bytes(const char *path) {
    struct stat facts;
    mw_vector bytes = {0};
    FILE *file = fopen(path, "rb");
    REQUIRE(file && stat(path, &facts) == 0 && mw_vector_extend(&bytes, (size_t)facts.st_size));
    REQUIRE(fread(bytes.data, 1, bytes.size, file) == bytes.size && fclose(file) == 0);
    return bytes;
}

static size_t put_sample(mw_vector *bytes, const void *data, size_t size) {
    size_t header_size = bytes->size;
    if (data)
        mw_vector_append(bytes, data, size);
    REQUIRE(!bytes->failed);
    put_bytes(SAMPLE, bytes->data, bytes->size);
    REQUIRE(truncate(SAMPLE, (off_t)(header_size + size)) == 0);
    mw_vector_clear(bytes);
    return header_size;
}

size_t put_npy_version(int version, size_t alignment, const char *dictionary, const void *data,
                       size_t size) {
    size_t length_size = version == 1 ? 2 : 4;
    uint32_t length = (uint32_t)strlen(dictionary) + 1;
    while ((8 + length_size + length) % alignment)
        length++;
    mw_vector bytes = {0};
    mw_vector_append(&bytes, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', (uint8_t)version, 0}, 8);
    mw_vector_append(&bytes, &length, length_size);
    mw_vector_append(&bytes, dictionary, strlen(dictionary));
    for (size_t at = strlen(dictionary); at < length; at++)
        mw_vector_append(&bytes, at + 1 < length ? " " : "\n", 1);
    return put_sample(&bytes, data, size);
}

size_t put_npy(const char *dictionary, const void *data, size_t size) {
    return put_npy_version(1, 64, dictionary, data, size);
}

size_t put_safetensors(const char *json, const void *data, size_t size) {
    uint64_t length = strlen(json);
    mw_vector bytes = {0};
    mw_vector_append(&bytes, &length, sizeof length);
    mw_vector_append(&bytes, json, length);
    return put_sample(&bytes, data, size);
}

mw_tensor_file *open_file(const char *path) {
    mw_tensor_file *file;
    SUCCEEDS(mw_tensor_file_open(path, &file, &err));
    return file;
}

void expect_refusal(mw_status status, const char *words) {
    mw_tensor_file *file;
    FAILS(status, words, mw_tensor_file_open(SAMPLE, &file, &err));
    FAILS(status, "cannot read " SAMPLE ": ", mw_tensor_file_open(SAMPLE, &file, &err));
    assert_int_equal(mw_tensor_file_open(SAMPLE, &file, NULL), status);
    assert_null(file);
}

void expect_tensor(const char *path, const char *name, mw_array expected) {
    mw_value *value;
    mw_array array;
    size_t bytes;
    SUCCEEDS(mw_tensor_file_load(path, name, &value, &err));
    SUCCEEDS(mw_value_read(value, &err, "T", &array));
    assert_int_equal(array.dtype, expected.dtype);
    assert_int_equal(array.dims, expected.dims);
    assert_memory_equal(array.sizes, expected.sizes, array.dims * sizeof *array.sizes);
    SUCCEEDS(mw_array_bytes(&array, &bytes, &err));
    assert_memory_equal(array.data, expected.data, bytes);
    mw_value_destroy(value);
}
