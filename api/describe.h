/* The words for a mesh and its members in errors, which the SDK and the service share. */
#ifndef MW_API_DESCRIBE_H
#define MW_API_DESCRIBE_H

#include "api/name.h"
#include "api/shape.h"

#include <milkweed/v1/status.pb-c.h>

#define MW_TITLE_MAX (MW_NAME_MAX + 16)

/* As in `mesh "counters"`, or with no name `mesh 1234`. */
char *mw_title_mesh(const char *name, uint64_t id, char text[MW_TITLE_MAX]);

/* Fills `err` with a member's error, saying which mesh, point and host it is. */
void mw_failure_describe(const char *title, const mw_shape *shape, uint32_t rank,
                         const Pb__Error *cause, mw_error *err);

#endif
