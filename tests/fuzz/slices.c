/* The texts of shapes, slices, unions, splits and placements. What is accepted prints as a text
 * that means the same. */
#include "api/ops/sharding/placement.h"
#include "api/selection.h"
#include "target.h"

static void check_selection(const mw_shape *mesh, const char *text) {
    mw_selection *first = NULL;
    mw_selection *second = NULL;
    char *printed = NULL;
    if (mw_selection_parse(mesh, text, &first, NULL) != MW_OK)
        return;
    MUST(mw_selection_format(first, &printed, NULL) == MW_OK);
    MUST(mw_selection_parse(mesh, printed, &second, NULL) == MW_OK);
    MUST(memcmp(first->members, second->members, first->ranks) == 0);
    free(printed);
    mw_selection_destroy(first);
    mw_selection_destroy(second);
}

static void check_placements(const mw_shape *mesh, const char *text) {
    static const mw_layout whole = {MW_FLOAT32, 3, {5, 6, 7}, {42, 7, 1}, 0};
    char printed[MW_PLACEMENTS_TEXT_MAX];
    mw_wish wish;
    mw_placements placements;
    if (mw_wish_parse(&wish, mesh, text, NULL) != MW_OK ||
        mw_wish_apply(&wish, &whole, &placements, NULL) != MW_OK)
        return;
    MUST(mw_wish_parse(&wish, mesh, mw_placements_format(placements, mesh, printed), NULL) ==
         MW_OK);
    MUST(wish.placements.all == placements.all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char printed[MW_SHAPE_TEXT_MAX];
    char *text = strndup((const char *)data, size);
    mw_shape mesh, view;
    mw_error err;
    MUST(text && mw_shape_parse(&mesh, "host=3,gpu=4,x=2", NULL) == MW_OK);
    if (mw_shape_parse(&view, text, &err) == MW_OK)
        MUST(mw_shape_parse(&view, mw_shape_format(&view, printed), NULL) == MW_OK);
    if (mw_shape_slice(&mesh, text, &view, &err) == MW_OK)
        MUST(mw_region_check(&view.region, mw_shape_count(&mesh), NULL) == MW_OK);
    if (mw_shape_split(&mesh, "gpu", text, &view, &err) == MW_OK)
        MUST(mw_shape_count(&view) == mw_shape_count(&mesh));
    check_selection(&mesh, text);
    check_placements(&mesh, text);
    free(text);
    return 0;
}
