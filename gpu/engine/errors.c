/* The errors that an engine owes its controller. */
#include "api/status.h"
#include "gpu/engine/state.h"

#include <stdio.h>
#include <string.h>

void mw_engine_attribute(const mw_engine *engine, const mw_origin *origin, mw_error *error) {
    char source[128] = "";
    char point[MW_SHAPE_TEXT_MAX];
    if (*origin->file)
        snprintf(source, sizeof source, "%.100s:%u: ", origin->file, origin->line);
    mw_shape_format_point(engine->member.shape, engine->member.rank, point);
    mw_error_set(error, error->code, "%s%.64s%s%s: %s", source, origin->op, *point ? " at " : "",
                 point, error->message);
}

mw_poison *mw_engine_poison(mw_engine *engine, const mw_error *error, uint64_t order) {
    mw_poison *poison = mw_poison_create(error, order);
    mw_poison_spread(&engine->first_error, poison);
    engine->impure = true;
    for (size_t i = 0; i < engine->unheard_count; i++)
        if (strcmp(engine->unheard[i]->error.message, error->message) == 0)
            return poison;
    if (engine->unheard_count < MW_UNHEARD_MAX) {
        engine->unheard[engine->unheard_count] = NULL;
        mw_poison_spread(&engine->unheard[engine->unheard_count++], poison);
    }
    return poison;
}

mw_poison *mw_engine_blame(mw_engine *engine, const mw_origin *origin, const mw_error *cause) {
    mw_error error = *cause;
    mw_engine_attribute(engine, origin, &error);
    return mw_engine_poison(engine, &error, origin->order);
}

void mw_engine_hear(mw_engine *engine, const char *message) {
    size_t kept = 0;
    for (size_t i = 0; i < engine->unheard_count; i++) {
        if (strcmp(engine->unheard[i]->error.message, message) == 0)
            mw_poison_release(engine->unheard[i]);
        else
            engine->unheard[kept++] = engine->unheard[i];
    }
    engine->unheard_count = kept;
}

void mw_engine_forget_errors(mw_engine *engine) {
    while (engine->unheard_count)
        mw_poison_release(engine->unheard[--engine->unheard_count]);
    mw_poison_release(engine->first_error);
    engine->first_error = NULL;
}

mw_status mw_engine_find_unheard(mw_engine *engine, mw_error *err) {
    const mw_poison *earliest = NULL;
    mw_engine_settle(engine);
    for (size_t i = 0; i < engine->unheard_count; i++)
        if (!earliest || engine->unheard[i]->order < earliest->order)
            earliest = engine->unheard[i];
    return earliest ? MW_FAIL(err, earliest->error.code, "%s", earliest->error.message) : MW_OK;
}
