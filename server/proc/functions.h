/* The tensor engine's functions that modules have brought to this proc. Any thread may use these.
 */
#ifndef MW_SERVER_PROC_FUNCTIONS_H
#define MW_SERVER_PROC_FUNCTIONS_H

#include <milkweed/function.h>

/* Spawning this class from a module loads the module's functions. Its actors do nothing. */
#define MW_FUNCTIONS_CLASS "functions"

/* Takes dlopen's handle for a module. */
MW_CHECK mw_status mw_functions_add(void *library, mw_error *err);

/* The latest that has that name, or NULL. */
MW_API mw_function_body *mw_functions_find(const char *name);

#endif
