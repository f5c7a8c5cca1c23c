/* What a mesh handle stands for. */
#include "api/selection.h"
#include "client/sdk/mesh.h"

mw_status mw_mesh_selection(const mw_mesh *mesh, mw_selection **selection, mw_error *err) {
    *selection = NULL;
    if (!mesh)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    return mw_selection_of_view(&mesh->whole->shape, &mesh->shape, selection, err);
}

mw_status mw_mesh_format(const mw_mesh *mesh, char **text, mw_error *err) {
    *text = NULL;
    if (!mesh)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    return mw_view_format(&mesh->whole->shape, &mesh->shape, text, err);
}
