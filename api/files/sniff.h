/* Tells a file's format from its first bytes. */
#ifndef MW_API_FILES_SNIFF_H
#define MW_API_FILES_SNIFF_H

#include <milkweed/status.h>
#include <stdint.h>

typedef enum mw_tensor_format {
    MW_FORMAT_NPY,
    MW_FORMAT_SAFETENSORS,
} mw_tensor_format;

/* For any other file, the error says what it seems to be. */
MW_CHECK mw_status mw_tensor_format_sniff(int fd, int64_t size, mw_tensor_format *format,
                                          mw_error *err);

#endif
