/* Asynchronous training on Fashion-MNIST, with a parameter server on each of two hosts and two
 * workers beside each. The workers talk to the servers, and this program only hears how it goes.
 *
 *     milkweed dev --hosts 2 -- milkweed-parameter-server [DATA-FOLDER]
 */
#include "../mnist/dataset.h"
#include "../module_path.h"

#include <milkweed/milkweed.h>

enum {
    WORKERS = 4,
    EPOCHS = 3
};

typedef struct job {
    const char *folder;
    mw_client *client;
    mw_mesh *servers, *workers;
    mw_value *reference;
    mw_port *port;
    mw_receiver *progress;
    mw_future *training;
} job;

static mw_status spawn(job *j, mw_error *err) {
    char path[PATH_MAX];
    mw_spawn_options options = {.size = sizeof options,
                                .module = module_path("parameter_server", path)};
    MW_TRY(mw_await_mesh(mw_spawn(j->client, "host=2", "server", &options), &j->servers, err));
    MW_TRY(mw_value_create(&j->reference, err, "M", j->servers));
    options.init = j->reference;
    options.beside = j->servers;
    return mw_await_mesh(mw_spawn(j->client, "worker=2", "worker", &options), &j->workers, err);
}

static mw_status send_share(const job *j, const dataset *set, uint32_t rank, mw_error *err) {
    char point[MW_SHAPE_TEXT_MAX];
    mw_mesh *worker;
    mw_array images = {MW_UINT8, 2, {set->rows, PIXELS}, set->images + rank * set->rows * PIXELS};
    mw_array labels = {MW_INT64, 1, {set->rows}, set->labels + rank * set->rows};
    MW_TRY(mw_mesh_slice(j->workers,
                         mw_shape_format_point(mw_mesh_get_shape(j->workers), rank, point), &worker,
                         err));
    mw_status status = mw_cast(worker, "load", err, "{images: T, labels: T}", &images, &labels);
    mw_mesh_destroy(worker);
    return status;
}

static mw_status deal(const job *j, const char *part, int64_t *count, mw_error *err) {
    dataset set = {0};
    mw_status status = dataset_load(&set, j->folder, part, INT_MAX, WORKERS, err);
    for (uint32_t rank = 0; status == MW_OK && rank < WORKERS; rank++)
        status = send_share(j, &set, rank, err);
    *count = set.count;
    dataset_clear(&set);
    return status;
}

/* Prints the next report, unless the training fails first. */
static mw_status follow(const job *j, mw_error *err) {
    mw_future *either[] = {mw_receiver_ready(j->progress), j->training};
    mw_status status = mw_await(mw_future_any(either, 2), err);
    mw_future_destroy(either[0]);
    MW_TRY(status);
    if (mw_future_done(j->training))
        MW_TRY(mw_future_wait(j->training, 0, err));
    mw_value *report;
    uint32_t rank;
    int epoch;
    double loss;
    MW_TRY(mw_receiver_take(j->progress, MW_FOREVER, &report, &rank, err));
    status = mw_value_read(report, err, "{epoch: i, loss: f}", &epoch, &loss);
    if (status == MW_OK)
        printf("worker %u  epoch %d/%d  loss %.4f\n", rank, epoch, EPOCHS, loss);
    mw_value_destroy(report);
    return status;
}

static mw_status run(job *j, mw_error *err) {
    int64_t count, right;
    MW_TRY(mw_connect(NULL, &j->client, err));
    MW_TRY(spawn(j, err));
    MW_TRY(deal(j, "train", &count, err));
    MW_TRY(mw_channel_create(j->client, MW_MANY_SHOT, &j->port, &j->progress, err));
    j->training = mw_call(j->workers, "train", "{epochs: i, progress: P}", EPOCHS, j->port);
    for (int reports = 0; reports < WORKERS * EPOCHS; reports++)
        MW_TRY(follow(j, err));

    mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};
    mw_value *total;
    MW_TRY(deal(j, "t10k", &count, err));
    MW_TRY(mw_await_value(mw_call_with(j->workers, "score", &sum, ""), &total, err));
    mw_status status = mw_value_read(total, err, "I", &right);
    if (status == MW_OK)
        printf("test accuracy: %.4f\n", (double)right / (double)count);
    mw_value_destroy(total);
    return status;
}

int main(int argc, char **argv) {
    job j = {.folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist"};
    mw_error err;
    if (argc > 2 || *j.folder == '-') {
        fprintf(stderr, "usage: milkweed-parameter-server [DATA-FOLDER]\n");
        return 2;
    }
    mw_status status = run(&j, &err);
    if (status != MW_OK)
        fprintf(stderr, "milkweed-parameter-server: %s\n", err.message);
    mw_future_destroy(j.training);
    mw_receiver_destroy(j.progress);
    mw_port_destroy(j.port);
    mw_value_destroy(j.reference);
    mw_mesh_destroy(j.workers);
    mw_mesh_destroy(j.servers);
    mw_client_destroy(j.client);
    return status != MW_OK;
}
