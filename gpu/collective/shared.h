/* Places in the memory that a host's ranks share. */
#ifndef MW_GPU_COLLECTIVE_SHARED_H
#define MW_GPU_COLLECTIVE_SHARED_H

#include "gpu/collective/collective.h"

/* Maps the place with that key, which is not 0, for the caller to unmap. It starts as zeros. All
 * who give one key must give one size. */
MW_CHECK mw_status mw_shared_map(const mw_links *links, uint64_t key, size_t size, void **memory,
                                 mw_error *err);

#endif
