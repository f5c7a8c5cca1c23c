#include "gpu/engine/poison.h"

#include <stdlib.h>

static const mw_poison no_memory = {
    .order = UINT64_MAX,
    .error = {MW_NO_MEMORY, "an operation failed, and there was no memory left to say why"},
};

mw_poison *mw_poison_create(const mw_error *error, uint64_t order) {
    mw_poison *poison = malloc(sizeof *poison);
    if (!poison)
        return (mw_poison *)&no_memory;
    *poison = (mw_poison){.references = 1, .order = order, .error = *error};
    return poison;
}

void mw_poison_release(mw_poison *poison) {
    if (poison && poison != &no_memory && --poison->references == 0)
        free(poison);
}

void mw_poison_spread(mw_poison **held, mw_poison *poison) {
    if (!poison || (*held && (*held)->order <= poison->order))
        return;
    if (poison != &no_memory)
        poison->references++;
    mw_poison_release(*held);
    *held = poison;
}
