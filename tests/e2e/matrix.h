/* An int32 matrix of any size whose elements follow from their places, so that it can be made and
 * checked a piece at a time. */
#ifndef MW_TESTS_E2E_MATRIX_H
#define MW_TESTS_E2E_MATRIX_H

#include "tests/e2e/rpc.h"

typedef struct matrix {
    int64_t rows, columns;
    bool transposed; /* the view that is moved */
    int64_t next;    /* the element at which the next piece must start */
} matrix;

/* An mw_range_source and an mw_range_sink, whose context is a matrix. */
mw_range_source matrix_make;
mw_range_sink matrix_check;

/* Starts a plain Fetch from the first member of the mesh with that name. */
rpc *start_plain_fetch(const cluster *self, const char *mesh, uint64_t number);

/* Checks all that such a call sends, and gives its status. */
mw_status matrix_check_fetch(matrix expected, rpc *call, mw_error *err);

void matrix_check_file(matrix expected, const char *path, const char *name);

#endif
