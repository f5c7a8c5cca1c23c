/* A first look at an uploaded module, without loading it. The loader would answer most of these
 * mistakes obscurely, and a file that is cut short by crashing the proc. */
#ifndef MW_SERVER_SERVICE_ELF_CHECK_H
#define MW_SERVER_SERVICE_ELF_CHECK_H

#include "api/vector.h"

#include <milkweed/status.h>

/* Fails with MW_BAD_MODULE unless the file is a whole 64-bit shared object. */
MW_CHECK mw_status mw_elf_check(mw_bytes file, mw_error *err);

#endif
