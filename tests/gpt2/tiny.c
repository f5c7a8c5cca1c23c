#include "tiny.h"

#include "client/examples/gpt2/folder.h"

#include <milkweed/tensor_file.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAYERS = 5,
    HEADS = 4,
    WIDTH = 16,
    INNER = 37,
    POSITIONS = 48,
    TENSORS = 5 + 12 * LAYERS
};

static const char *const merged[] = {"he", "Ġt", "Ġthe", "aa", "aaaa", "Ã©", "ĠĠ", "<|endoftext|>"};
static const char merges[] = "#version: 0.2\nh e\nĠ t\nĠt he\na a\naa aa\nÃ ©\nĠ Ġ\n";

typedef struct weights {
    char names[TENSORS][48];
    mw_named_array tensors[TENSORS];
    size_t count;
    float elements[1 << 15];
    size_t used;
    unsigned short random[3];
} weights;

/* With no rows it is a vector. */
static void add(weights *w, const char *prefix, const char *name, int rows, int columns) {
    float *elements = w->elements + w->used;
    double mean = strstr(name, "ln_") && strstr(name, "weight") ? 1 : 0;
    for (int i = 0; i < (rows ? rows : 1) * columns; i++)
        w->elements[w->used++] = (float)(mean + erand48(w->random) - 0.5);
    snprintf(w->names[w->count], sizeof *w->names, "%s%s", prefix, name);
    w->tensors[w->count] = (mw_named_array){
        w->names[w->count], {MW_FLOAT32, rows ? 2 : 1, {rows ? rows : columns, columns}, elements}};
    w->count++;
}

static void add_with_bias(weights *w, const char *prefix, const char *part, int rows, int columns) {
    char name[24];
    snprintf(name, sizeof name, "%s.weight", part);
    add(w, prefix, name, rows, columns);
    snprintf(name, sizeof name, "%s.bias", part);
    add(w, prefix, name, 0, columns);
}

static mw_status write_weights(const char *folder, const char *prefix, mw_error *err) {
    static weights w;
    char path[PATH_MAX];
    w = (weights){.random = {1, 2, 3}};
    add(&w, prefix, "wte.weight", TINY_VOCABULARY, WIDTH);
    add(&w, prefix, "wpe.weight", POSITIONS, WIDTH);
    add(&w, "", "lm_head.weight", TINY_VOCABULARY, WIDTH);
    add_with_bias(&w, prefix, "ln_f", 0, WIDTH);
    for (int i = 0; i < LAYERS; i++) {
        char layer[24];
        snprintf(layer, sizeof layer, "%sh.%d.", prefix, i);
        add_with_bias(&w, layer, "ln_1", 0, WIDTH);
        add_with_bias(&w, layer, "attn.c_attn", WIDTH, 3 * WIDTH);
        add_with_bias(&w, layer, "attn.c_proj", WIDTH, WIDTH);
        add_with_bias(&w, layer, "ln_2", 0, WIDTH);
        add_with_bias(&w, layer, "mlp.c_fc", WIDTH, INNER);
        add_with_bias(&w, layer, "mlp.c_proj", INNER, WIDTH);
    }
    MW_TRY(folder_path(folder, "model.safetensors", path, err));
    return mw_tensor_file_save(path, w.tensors, w.count, NULL, err);
}

static json_t *create_vocabulary(void) {
    json_t *numbers = json_object();
    for (int byte = 0, spare = 0x100; byte < 256; byte++) {
        int letter =
            byte <= 0x20 || (byte >= 0x7f && byte <= 0xa0) || byte == 0xad ? spare++ : byte;
        char one[] = {(char)letter, 0};
        char two[] = {(char)(0xc0 | letter >> 6), (char)(0x80 | (letter & 0x3f)), 0};
        json_object_set_new(numbers, letter < 0x80 ? one : two, json_integer(byte));
    }
    for (int i = 0; i <= TINY_END_OF_TEXT - TINY_HE; i++)
        json_object_set_new(numbers, merged[i], json_integer(TINY_HE + i));
    return numbers;
}

static mw_status write_text(const char *folder, const char *name, const char *text, mw_error *err) {
    char path[PATH_MAX];
    MW_TRY(folder_path(folder, name, path, err));
    FILE *file = text ? fopen(path, "w") : NULL;
    bool written = file && fputs(text, file) >= 0;
    return file && fclose(file) == 0 && written
               ? MW_OK
               : MW_FAIL(err, MW_IO_ERROR, "cannot write %s", path);
}

static mw_status write_json(const char *folder, const char *name, json_t *value, mw_error *err) {
    char *text = json_dumps(value, 0);
    mw_status status = write_text(folder, name, text, err);
    free(text);
    json_decref(value);
    return status;
}

mw_status tiny_write(const char *folder, const char *prefix, mw_error *err) {
    MW_TRY(write_json(folder, "config.json",
                      json_pack("{si si si si si si si}", "n_layer", LAYERS, "n_head", HEADS,
                                "n_embd", WIDTH, "n_inner", INNER, "n_positions", POSITIONS,
                                "vocab_size", TINY_VOCABULARY, "eos_token_id", TINY_END_OF_TEXT),
                      err));
    MW_TRY(write_json(folder, "vocab.json", create_vocabulary(), err));
    MW_TRY(write_text(folder, "merges.txt", merges, err));
    return write_weights(folder, prefix, err);
}
