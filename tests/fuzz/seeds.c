/* Writes good inputs for the fuzzers to start from, in a folder for each under the current one. */
#include "api/batch.h"
#include "api/convert.h"
#include "api/value_codec.h"
#include "client/tensor/outlet.h"
#include "target.h"

#include <milkweed/sharding.h>
#include <sys/stat.h>

static const char *next_path(const char *target, const char *ending) {
    static char path[64];
    static int count;
    mkdir(target, 0777);
    snprintf(path, sizeof path, "%s/seed-%d%s", target, count++, ending);
    return path;
}

static void sow(const char *target, const void *data, size_t size) {
    FILE *file = fopen(next_path(target, ""), "we");
    MUST(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static const mw_array matrix = {MW_FLOAT32, 2, {2, 3}, (const float[]){1, 2, 3, 4, 5, 6}};

static void sow_values_and_files(void) {
    mw_value *value;
    uint8_t bytes[256];
    mw_named_array tensors[] = {{"a", matrix}, {"b", {MW_BOOL8, 0, {0}, "\1"}}};
    MUST(mw_value_create(&value, NULL, "{a: [n, t, i, f, s, b], t: T}", 1, -5, 0.5, "text", "xy",
                         (size_t)2, &matrix) == MW_OK);
    mw_value_encode(value, bytes);
    sow("values", bytes, value->encoded_size);
    mw_value_destroy(value);
    MUST(mw_value_create(&value, NULL, "{format: s}", "pt") == MW_OK);
    MUST(mw_tensor_file_save(next_path("files", ".npy"), tensors, 1, NULL, NULL) == MW_OK);
    MUST(mw_tensor_file_save(next_path("files", ".safetensors"), tensors, 2, value, NULL) == MW_OK);
    mw_value_destroy(value);
}

static void sow_request(Pb__Request__KindCase kind, void *message) {
    Pb__Request request = PB__REQUEST__INIT;
    mw_vector batch = {0};
    request.sequence = 1;
    request.kind_case = kind;
    request.call = message;
    mw_batch_append(&batch, &request.base, (mw_bytes){(const uint8_t *)"bulk", 4});
    sow("requests", batch.data, batch.size);
    mw_vector_clear(&batch);
}

static void sow_requests(void) {
    static const mw_region ranks = {3, 2, {4, 2}, {8, -2}};
    Pb__Region region = mw_region_to_pb(&ranks);
    Pb__Target target = PB__TARGET__INIT;
    Pb__CallRequest call = PB__CALL_REQUEST__INIT;
    target.members_case = PB__TARGET__MEMBERS_REGION;
    target.region = &region;
    call.target = &target;
    sow_request(PB__REQUEST__KIND_CALL, &call);

    Pb__Entry entries[] = {PB__ENTRY__INIT, PB__ENTRY__INIT};
    Pb__Folder folder = PB__FOLDER__INIT;
    Pb__DeclareFolderRequest declare = PB__DECLARE_FOLDER_REQUEST__INIT;
    entries[0].kind = entries[1].kind = PB__ENTRY_KIND__ENTRY_KIND_FOLDER;
    entries[0].path = "ab";
    entries[1].path = "ab/cd";
    folder.n_entries = 2;
    folder.entries = (Pb__Entry *[]){&entries[0], &entries[1]};
    declare.folder = &folder;
    sow_request(PB__REQUEST__KIND_DECLARE_FOLDER, &declare);
}

static void train(mw_scope *s, mw_scope *placed) {
    mw_tensor *w = mw_requires_grad_(s, mw_put(placed, &matrix));
    mw_tensor *y = mw_linear(s, mw_normal(placed, 0, 1, 4, 3), w, NULL);
    mw_tensor *grad;
    mw_grad(s, mw_cross_entropy(s, y, mw_randint(placed, 0, 2, 4), MW_AVG), &w, &grad, 1);
    mw_sgd_step_(s, w, NULL, grad, 0.1, 0);
}

static void train_per_rank(mw_scope *s) {
    train(s, s);
}

static void train_sharded(mw_scope *s) {
    train(s, mw_placed(s, "gpu=shard(0)"));
}

static void reshard(mw_scope *s) {
    mw_tensor *x = mw_from_padded(s, mw_ones(s, MW_FLOAT32, 2, 3), "gpu=shard(1)", 2, 5);
    mw_add_(s, mw_select(s, x, 0, 1), mw_amax(s, mw_redistribute(s, x, "gpu=partial(sum)"), 0));
    mw_to_local(s, mw_softmax(s, mw_reshape(s, mw_slice(s, x, 1, 1, 3, 1), -1), 0));
}

static void move_about(mw_scope *s) {
    mw_engines *last;
    MUST(mw_engines_slice(mw_scope_get_engines(s), "gpu=1", &last, NULL) == MW_OK);
    mw_scope *there = mw_scope_create(last);
    mw_scope *side = mw_scope_create_on(last, 1);
    mw_tensor *x = mw_slice_mesh(there, mw_all_gather(s, mw_ones(s, MW_INT32, 3), NULL));
    mw_add_(side, mw_borrow_mutably(side, mw_to_mesh(there, mw_scalar(there, 2))), 1);
    mw_scope_destroy(side);
    mw_to_mesh(s, x);
    mw_scope_destroy(there);
    mw_engines_destroy(last);
}

static void replay(mw_scope *s) {
    mw_tensor *x = mw_put(s, &matrix);
    mw_scope *r = mw_scope_create_recording(s);
    mw_tensor *y = mw_relu(r, mw_add_(r, x, mw_parameter(r, MW_FLOAT32, 3)));
    mw_recording *recording;
    MUST(mw_recording_create(r, &y, 1, &recording, NULL) == MW_OK);
    mw_scope_destroy(r);
    for (int i = 0; i < 3; i++)
        mw_replay(s, recording, (mw_tensor *[]){mw_ones(s, MW_FLOAT32, 3)}, 1, &y, 1);
    mw_recording_destroy(recording);
}

static mw_status keep_program(void *programs, const mw_shape *to, mw_bytes program, mw_error *err) {
    (void)to;
    (void)err;
    mw_vector_append(programs, program.data, program.size);
    return MW_OK;
}

static void forget_programs(void *programs) {
    mw_vector_clear(programs);
}

/* It leaves out the last drops, so that there is something to fetch. */
static void sow_program(void (*write)(mw_scope *s)) {
    static const mw_tensor_outlet outlet = {.send = keep_program, .close = forget_programs};
    mw_vector programs = {0};
    mw_engines *engines;
    mw_shape mesh;
    MUST(mw_shape_parse(&mesh, "gpu=2", NULL) == MW_OK);
    MUST(mw_engines_open(&outlet, &programs, &mesh, 0, &engines, NULL) == MW_OK);
    mw_scope *s = mw_scope_create(engines);
    write(s);
    mw_scalar(s, 0);
    MUST(mw_scope_check(s, NULL) == MW_OK);
    sow("instructions", programs.data, programs.size);
    mw_scope_destroy(s);
    mw_engines_destroy(engines);
}

int main(void) {
    static const char *const texts[] = {"host=2,gpu=4", "host=1:3:1,gpu=3:0:-2|x=0", "dp,tp=2",
                                        "host=shard(-1),x=partial(sum),gpu=replicate"};
    static void (*const programs[])(mw_scope *) = {train_per_rank, train_sharded, reshard,
                                                   move_about, replay};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        sow("slices", texts[i], strlen(texts[i]));
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        sow_program(programs[i]);
    sow("channel", "\1\1\0\x20", 4);
    sow_values_and_files();
    sow_requests();
    return 0;
}
