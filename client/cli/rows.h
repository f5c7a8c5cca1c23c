/* Printing a list of maps. */
#ifndef MW_CLI_ROWS_H
#define MW_CLI_ROWS_H

#include <milkweed/value.h>

/* As a table of `columns`, which ends with NULL, or as a line of JSON each, with every key. */
MW_CHECK mw_status cli_rows_print(const mw_value *rows, const char *const *columns, bool json,
                                  mw_error *err);

#endif
