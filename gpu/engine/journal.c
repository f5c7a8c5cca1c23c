/* A note that there is no memory for is left out. */
#include "gpu/engine/journal.h"

#include "api/status.h"
#include "gpu/engine/sharded.h"

#include <stdio.h>
#include <string.h>

enum {
    NOTES_MAX = 65536,
    OPERANDS_SHOWN = 8
};

static size_t count_of(const mw_vector *values) {
    return values->size / sizeof(mw_value *);
}

static void keep(mw_vector *values, mw_value *value) {
    size_t before = values->size;
    mw_vector_append(values, &value, sizeof(mw_value *));
    if (values->size == before)
        mw_value_destroy(value);
}

static void clear(mw_vector *values) {
    for (size_t i = 0; i < count_of(values); i++)
        mw_value_destroy(((mw_value **)values->data)[i]);
    mw_vector_clear(values);
}

static mw_status take(mw_vector *values, mw_value **list, mw_error *err) {
    mw_status status =
        mw_value_create_list(list, (const mw_value *const *)values->data, count_of(values), err);
    clear(values);
    return status;
}

/* What a member sends under the algorithms that need the least. */
static int64_t count_sent(const mw_collective *collective) {
    int64_t members = mw_party_size(&collective->party);
    int64_t bytes = (int64_t)mw_layout_bytes(collective->layout);
    if (collective->kind == MW_ALL_GATHER)
        return bytes * (members - 1);
    return (bytes - bytes / members) * (collective->kind == MW_ALL_REDUCE ? 2 : 1);
}

void mw_job_note_collective(const mw_job *job, const mw_collective *collective, uint32_t dims) {
    const mw_shape *mesh = &job->mesh->shape;
    char over[MW_SHAPE_TEXT_MAX] = "";
    size_t length = 0;
    mw_value *item;
    if (!job->explained)
        return;
    for (size_t dim = 0; dim < mw_shape_dims(mesh); dim++)
        if (dims >> dim & 1)
            length += (size_t)snprintf(over + length, sizeof over - length, "%s%s",
                                       length ? "," : "", mesh->labels[dim]);
    if (mw_value_create(&item, NULL, "{name: s, over: s, bytes: I}",
                        mw_collective_name(collective->kind), over,
                        count_sent(collective)) == MW_OK)
        keep(&job->engine->journal.collectives, item);
}

static void append_text(mw_vector *text, const char *part) {
    mw_vector_append(text, part, strlen(part));
}

static void describe(const mw_job *job, mw_symbol *const *operands, size_t count, mw_vector *text) {
    char room[MW_OPERAND_TEXT_MAX];
    for (size_t i = 0; i < count && i <= OPERANDS_SHOWN; i++) {
        mw_variable *var = mw_variable_of(operands[i]);
        if (!operands[i])
            continue;
        append_text(text, text->size ? ", " : "");
        append_text(text, i == OPERANDS_SHOWN
                              ? "..."
                              : mw_symbol_format(var ? mw_variable_whole(var) : operands[i],
                                                 &job->mesh->shape, room));
    }
    mw_vector_append(text, "", 1);
}

void mw_job_note(const mw_job *job, const mw_op_args *args) {
    mw_journal *journal = &job->engine->journal;
    mw_vector texts[2] = {0};
    mw_value *collectives = NULL;
    mw_value *note;
    char source[128] = "";
    if (*job->origin.file)
        snprintf(source, sizeof source, "%.100s:%u", job->origin.file, job->origin.line);
    describe(job, args->inputs, args->input_count, &texts[0]);
    describe(job, args->results, args->result_count, &texts[1]);
    if (take(&journal->collectives, &collectives, NULL) == MW_OK && !texts[0].failed &&
        !texts[1].failed && count_of(&journal->notes) < NOTES_MAX &&
        mw_value_create(&note, NULL, "{source: s, op: s, inputs: s, results: s, collectives: v}",
                        source, job->origin.op, texts[0].data, texts[1].data, collectives) == MW_OK)
        keep(&journal->notes, note);
    mw_value_destroy(collectives);
    mw_vector_clear(&texts[0]);
    mw_vector_clear(&texts[1]);
}

void mw_journal_clear(mw_journal *journal) {
    clear(&journal->notes);
    clear(&journal->collectives);
}

mw_status mw_engine_take_notes(mw_engine *engine, mw_value **notes, mw_error *err) {
    return take(&engine->journal.notes, notes, err);
}
