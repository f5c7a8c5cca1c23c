/* Memory that is freed all at once, with a budget. */
#ifndef MW_API_ARENA_H
#define MW_API_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* Its first block is inside it, so a small job on a stack arena allocates nothing. Not movable. */
typedef struct mw_arena {
    char *next;
    size_t left;
    size_t budget;
    bool over_budget;
    struct mw_arena_block *blocks;
    _Alignas(max_align_t) char first[2048];
} mw_arena;

void mw_arena_init(mw_arena *arena, size_t budget);

/* Uninitialised memory, or NULL if the budget or the memory has run out. */
void *mw_arena_allocate(mw_arena *arena, size_t size);

/* Frees everything. The arena needs mw_arena_init before it is used again. */
void mw_arena_clear(mw_arena *arena);

#endif
