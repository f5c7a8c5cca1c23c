/* Selections from the inside. */
#ifndef MW_API_SELECTION_H
#define MW_API_SELECTION_H

#include "api/shape.h"

#include <milkweed/selection.h>

struct mw_selection {
    mw_shape shape; /* numbered from 0 */
    uint32_t ranks;
    uint32_t count;
    uint8_t members[]; /* 0 or 1, by rank: bytes, so that memcmp compares whole rows */
};

/* The members that `view`, a slice or another view of the mesh `whole`, has. */
MW_CHECK mw_status mw_selection_of_view(const mw_shape *whole, const mw_shape *view,
                                        mw_selection **selection, mw_error *err);

/* Text for those members, which the caller frees. If mw_shape_slice can give the view, it is the
 * slice that does, with its order and its dimensions. Otherwise it is their selection's. */
MW_CHECK mw_status mw_view_format(const mw_shape *whole, const mw_shape *view, char **text,
                                  mw_error *err);

#endif
