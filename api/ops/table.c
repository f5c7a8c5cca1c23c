/* Gathers the families' rows, once, into one sorted table with an index by name. */
#include "api/ops/rows/rows.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS_MAX = 255,
    SLOTS = 1024
};

static const mw_op *const families[] = {
    mw_arithmetic_ops, mw_collective_ops, mw_control_ops, mw_factory_ops,   mw_indexing_ops,
    mw_network_ops,    mw_placing_ops,    mw_product_ops, mw_reduction_ops, mw_shape_ops,
    mw_unary_ops,      mw_view_ops,       mw_window_ops,
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static mw_op rows[ROWS_MAX];
static size_t row_count;
static uint8_t slots[SLOTS]; /* a row's place + 1 */

#define COUNT_NAMES(names) count_names((names), sizeof(names) / sizeof *(names))

static uint8_t count_names(const char *const *names, size_t room) {
    uint8_t count = 0;
    while (count < room && names[count])
        count++;
    return count;
}

static mw_op complete(mw_op row) {
    row.kind = row.decompose ? MW_OP_COMPOSITE : row.kind;
    if (!row.sharding && row.op_class == MW_CLASS_POINTWISE)
        row.sharding = mw_shard_pointwise;
    row.results = row.no_result ? 0 : row.results ? row.results : 1;
    row.input_count = COUNT_NAMES(row.inputs);
    row.int_count = COUNT_NAMES(row.ints);
    row.float_count = COUNT_NAMES(row.floats);
    return row;
}

static int compare_rows(const void *a, const void *b) {
    return strcmp(((const mw_op *)a)->name, ((const mw_op *)b)->name);
}

/* The slot that holds the name, or the empty one where it belongs. */
static uint8_t *find_slot(const char *name, size_t length) {
    size_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (uint8_t)name[i];
    for (;; hash++) {
        uint8_t *slot = &slots[hash % SLOTS];
        const char *held = *slot ? rows[*slot - 1].name : NULL;
        if (!held || (strncmp(held, name, length) == 0 && !held[length]))
            return slot;
    }
}

static void gather_rows(void) {
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        for (const mw_op *row = families[i]; row->name && row_count < ROWS_MAX; row++)
            rows[row_count++] = complete(*row);
    qsort(rows, row_count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < row_count; i++)
        *find_slot(rows[i].name, strlen(rows[i].name)) = (uint8_t)(i + 1);
}

const mw_op *mw_op_table(size_t *count) {
    pthread_once(&once, gather_rows);
    *count = row_count;
    return rows;
}

const mw_op *mw_op_named(const char *name) {
    pthread_once(&once, gather_rows);
    return &rows[*find_slot(name, strlen(name)) - 1];
}

mw_status mw_op_find(const char *name, const mw_op **op, bool *in_place, mw_error *err) {
    pthread_once(&once, gather_rows);
    size_t length = strlen(name);
    uint8_t place = *find_slot(name, length);
    *in_place = !place && length && name[length - 1] == '_';
    if (*in_place)
        place = *find_slot(name, length - 1);
    if (!place)
        return MW_FAIL(err, MW_NOT_FOUND, "there is no such operation");
    if (*in_place && !rows[place - 1].in_place)
        return MW_FAIL(err, MW_NOT_FOUND, "%s has no form in place", rows[place - 1].name);
    *op = &rows[place - 1];
    return MW_OK;
}
