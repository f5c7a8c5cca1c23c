#include "api/files/sniff.h"

#include "api/files/npy.h"
#include "api/files/positioned.h"

#include <ctype.h>
#include <string.h>

#define PICKLE "a Python pickle, such as an old PyTorch checkpoint: convert it to .safetensors"

/* What people are likely to pass by mistake. */
static const struct {
    const char *magic;
    const char *description;
} strangers[] = {
    {"version https://git-lfs", "a Git LFS pointer: fetch the real file with `git lfs pull`"},
    {"PK\3\4", "a zip archive: unzip an .npz to get its .npy files, or convert a PyTorch "
               "checkpoint to .safetensors"},
    {"PK\5\6", "an empty zip archive, such as an .npz with no arrays"},
    {"\x80\2", PICKLE},
    {"\x80\3", PICKLE},
    {"\x80\4", PICKLE},
    {"\x80\5", PICKLE},
    {"\x1f\x8b", "compressed with gzip: unpack it first"},
    {"\x89HDF", "an HDF5 file: convert it to .safetensors"},
    {"GGUF", "a GGUF file: convert it to .safetensors"},
    {"<!DOCTYPE", "a web page, so its download probably failed"},
    {"<!doctype", "a web page, so its download probably failed"},
    {"<html", "a web page, so its download probably failed"},
    {"{\n", "JSON: if it is a checkpoint's index, open the files that it lists"},
    {"{\r", "JSON: if it is a checkpoint's index, open the files that it lists"},
    {"{\"", "JSON: if it is a checkpoint's index, open the files that it lists"},
};

static bool starts_with(const char *start, const char *magic) {
    return strncmp(start, magic, strlen(magic)) == 0;
}

static mw_status refuse_strangers(const char *start, mw_error *err) {
    for (size_t i = 0; i < sizeof strangers / sizeof *strangers; i++)
        if (starts_with(start, strangers[i].magic))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is %s", strangers[i].description);
    return MW_OK;
}

mw_status mw_tensor_format_sniff(int fd, int64_t size, mw_tensor_format *format, mw_error *err) {
    enum {
        LOOK = 32,
        SMALLEST = 10, /* a length and "{}", or the preamble of a .npy */
    };
    char start[LOOK + 1] = {0};
    if (size == 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is empty");
    if (size < SMALLEST)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is truncated: %lld bytes hold no header",
                       (long long)size);
    MW_TRY(mw_read_at(fd, 0, start, size < LOOK ? size : LOOK, err));
    *format = starts_with(start, MW_NPY_MAGIC) ? MW_FORMAT_NPY : MW_FORMAT_SAFETENSORS;
    if (*format == MW_FORMAT_NPY)
        return MW_OK;

    /* Safetensors has no magic, only a length before its JSON, and the length may look like the
     * magic of another format: 640 is that of a pickle. So a believable start comes first. */
    bool brace = start[8] == '{';
    if (memcmp(start + 4, "\0\0\0\0", 4) == 0 && (brace || isspace((unsigned char)start[8])))
        return MW_OK;
    MW_TRY(refuse_strangers(start, err));
    if (!brace)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it is neither a .npy nor a .safetensors file");
    return MW_OK;
}
