/* The builder that runs nothing: its symbols are layouts and no more. */
#include "api/arena.h"
#include "api/ops/builder.h"
#include "api/status.h"

typedef struct tracer {
    mw_builder builder;
    mw_arena arena;
} tracer;

static const mw_symbol *base_of(const mw_symbol *symbol) {
    return symbol && symbol->base ? symbol->base : symbol;
}

static mw_status emit(mw_builder *b, const mw_op_args *args, mw_error *err) {
    mw_arena *arena = &((tracer *)b)->arena;
    MW_TRY(mw_op_check(args, err));
    mw_layout *layouts = mw_arena_allocate(arena, args->result_count * sizeof *layouts);
    mw_symbol *symbols = mw_arena_allocate(arena, args->result_count * sizeof *symbols);
    if (!layouts || !symbols)
        return MW_FAIL_MEMORY(err);
    bool views;
    mw_op_args use = *args;
    use.gives_views = &views;
    MW_TRY(mw_op_infer(&use, layouts, err));
    for (size_t i = 0; i < args->result_count; i++) {
        symbols[i] =
            (mw_symbol){.layout = layouts[i], .base = views ? base_of(args->inputs[0]) : NULL};
        args->results[i] = args->targets ? args->targets[i] : &symbols[i];
    }
    return MW_OK;
}

mw_status mw_op_trace(const mw_op_args *args, mw_layout *results, mw_error *err) {
    tracer t;
    t.builder = (mw_builder){.emit = emit, .err = err, .mesh = args->mesh};
    mw_arena_init(&t.arena, SIZE_MAX);
    mw_op_args use = *args;
    use.results = mw_arena_allocate(&t.arena, (use.result_count + 1) * sizeof *use.results);
    mw_status status = use.results ? mw_op_decompose(&t.builder, &use) : MW_FAIL_MEMORY(err);
    for (size_t i = 0; status == MW_OK && i < use.result_count; i++)
        results[i] = use.results[i]->layout;
    if (status == MW_OK && args->gives_views && args->result_count && args->input_count)
        *args->gives_views = base_of(use.results[0]) == base_of(args->inputs[0]);
    mw_arena_clear(&t.arena);
    return status;
}
