/* Option structs, which start with their size so that they can grow. */
#ifndef MW_CLIENT_SDK_OPTIONS_H
#define MW_CLIENT_SDK_OPTIONS_H

#include <milkweed/status.h>
#include <stddef.h>

/* Fills `own`, of `size` bytes, from the caller's struct, which may be NULL, older or newer. */
MW_CHECK mw_status mw_options_read(void *own, size_t size, const void *given, mw_error *err);

#endif
