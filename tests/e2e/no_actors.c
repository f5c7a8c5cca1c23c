/* A shared object that is no actor module. With UNRESOLVED it does not even load. */
#include <milkweed/status.h>

int missing_function(void);
MW_API int some_function(void);

int some_function(void) {
#ifdef UNRESOLVED
    return missing_function();
#else
    return 0;
#endif
}
