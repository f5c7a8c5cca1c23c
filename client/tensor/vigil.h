/* Waiting for engines, of which one may be stuck or dead while the others are busy. */
#ifndef MW_CLIENT_TENSOR_VIGIL_H
#define MW_CLIENT_TENSOR_VIGIL_H

#include <milkweed/mesh.h>

/* As mw_future_wait with no limit. But if the wait is long, it cancels the call and fails as soon
 * as one of `engines` has failed or says that another is stuck. */
MW_CHECK mw_status mw_vigil_wait(const mw_mesh *engines, mw_future *call, mw_error *err);

/* The same, and destroys the future. */
MW_CHECK mw_status mw_vigil_await(const mw_mesh *engines, mw_future *call, mw_error *err);

#endif
