/* The header of NumPy's .npy: a magic string, a version, a length, and a Python dictionary. */
#ifndef MW_API_FILES_NPY_H
#define MW_API_FILES_NPY_H

#include "api/files/catalog.h"
#include "api/vector.h"

#define MW_NPY_MAGIC "\x93NUMPY"

/* Fills in the entries, from a file of `size` bytes that mw_tensor_format_sniff took for a .npy. */
MW_CHECK mw_status mw_npy_read_header(int fd, int64_t size, mw_catalog *catalog, mw_error *err);

/* Appends all that comes before the elements. The arrays have passed mw_array_bytes. */
MW_CHECK mw_status mw_npy_build_header(const mw_named_array *tensors, size_t count,
                                       const mw_value *metadata, mw_vector *header, mw_error *err);

#endif
