/* The Python literal in a .npy header: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)} */
#ifndef MW_API_FILES_NPY_DICTIONARY_H
#define MW_API_FILES_NPY_DICTIONARY_H

#include <milkweed/value.h>

typedef struct mw_npy_dictionary {
    char descr[32];
    bool fortran_order;
    mw_array shape; /* only its dims and sizes */
} mw_npy_dictionary;

/* A NUL follows the `length` bytes of text. A structured dtype is MW_UNSUPPORTED, and so are more
 * dimensions than an array has room for. */
MW_CHECK mw_status mw_npy_dictionary_parse(const char *text, size_t length,
                                           mw_npy_dictionary *dictionary, mw_error *err);

#endif
