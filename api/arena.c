#include "api/arena.h"

#include <stdlib.h>

enum {
    BLOCK_SIZE = 32768,
    ALIGNMENT = _Alignof(max_align_t)
};

struct mw_arena_block {
    struct mw_arena_block *next;
    _Alignas(max_align_t) char data[];
};

void mw_arena_init(mw_arena *arena, size_t budget) {
    arena->next = arena->first;
    arena->left = sizeof arena->first;
    arena->budget = budget;
    arena->over_budget = false;
    arena->blocks = NULL;
}

void *mw_arena_allocate(mw_arena *arena, size_t size) {
    size_t padded = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (padded < size || padded > arena->budget) {
        arena->over_budget = true;
        return NULL;
    }
    arena->budget -= padded;
    if (padded > arena->left) {
        bool alone = padded > BLOCK_SIZE / 4;
        struct mw_arena_block *block = malloc(sizeof *block + (alone ? padded : BLOCK_SIZE));
        if (!block)
            return NULL;
        block->next = arena->blocks;
        arena->blocks = block;
        if (alone)
            return block->data;
        arena->next = block->data;
        arena->left = BLOCK_SIZE;
    }
    arena->next += padded;
    arena->left -= padded;
    return arena->next - padded;
}

void mw_arena_clear(mw_arena *arena) {
    while (arena->blocks) {
        struct mw_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
}
