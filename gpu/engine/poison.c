#include "gpu/engine/poison.h"

#include <stdlib.h>
#include <string.h>

static const char *keep_text(char *room, size_t size, const char *text) {
    size_t length = strnlen(text, size - 1);
    room[length] = '\0';
    return memcpy(room, text, length);
}

void mw_origin_keep(mw_kept_origin *kept, const mw_origin *origin) {
    kept->origin = *origin;
    kept->origin.op = keep_text(kept->op, sizeof kept->op, origin->op);
    kept->origin.file = keep_text(kept->file, sizeof kept->file, origin->file);
}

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
