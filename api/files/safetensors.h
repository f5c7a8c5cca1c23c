/* The header of a .safetensors file: a length of eight bytes, and a JSON object with an entry for
 * each tensor. An entry's offsets count from the end of the header. */
#ifndef MW_API_FILES_SAFETENSORS_H
#define MW_API_FILES_SAFETENSORS_H

#include "api/files/catalog.h"
#include "api/vector.h"

#define MW_SAFETENSORS_METADATA "__metadata__"

/* Fills in the entries and any metadata, from a file of `size` bytes, which are at least eight. */
MW_CHECK mw_status mw_safetensors_read_header(int fd, int64_t size, mw_catalog *catalog,
                                              mw_error *err);

/* Fills an empty vector with all that comes before the elements. The arrays have passed
 * mw_array_bytes, their sum does not overflow, and the metadata is NULL or a map. */
MW_CHECK mw_status mw_safetensors_build_header(const mw_named_array *tensors, size_t count,
                                               const mw_value *metadata, mw_vector *header,
                                               mw_error *err);

/* The format's name for a dtype, as in "F32". */
const char *mw_safetensors_code(mw_dtype dtype);

#endif
