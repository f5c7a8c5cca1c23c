#include "server/service/placement.h"

#include <stdlib.h>
#include <string.h>

uint32_t mw_placement_hosts(const mw_shape *shape) {
    const char *label = mw_shape_label(shape, 0);
    bool spreads = label && (strcmp(label, "host") == 0 || strcmp(label, "hosts") == 0);
    return spreads ? mw_shape_size(shape, 0) : 1;
}

static int compare_names(const void *a, const void *b) {
    return strverscmp(((const mw_offer *)a)->name, ((const mw_offer *)b)->name);
}

static int compare_loads(const void *a, const void *b) {
    const mw_offer *left = a;
    const mw_offer *right = b;
    int64_t order = (int64_t)left->procs * right->cpus - (int64_t)right->procs * left->cpus;
    return order ? (order > 0) - (order < 0) : compare_names(a, b);
}

static bool has_gpus(const mw_offer *offer, uint32_t gpus, uint32_t procs) {
    return gpus >= procs || (offer->share_gpus && gpus > 0);
}

static mw_status explain(const mw_offer *offers, size_t count, uint32_t hosts, uint32_t procs,
                         mw_device device, mw_error *err) {
    size_t equipped = 0;
    size_t free = 0;
    for (size_t i = 0; i < count; i++) {
        equipped += has_gpus(&offers[i], offers[i].gpus, procs);
        free += has_gpus(&offers[i], offers[i].free_gpus, procs);
    }
    if (count < hosts)
        return MW_FAIL(err, MW_NO_CAPACITY, "the mesh needs %u host%s, and the cluster has %zu",
                       hosts, hosts == 1 ? "" : "s", count);
    if (device == MW_CUDA && free < hosts)
        return MW_FAIL(
            err, MW_NO_CAPACITY,
            "the mesh needs %u GPU%s on each of %u host%s: %zu of the cluster's %zu have "
            "that many, and %zu have them free",
            procs, procs == 1 ? "" : "s", hosts, hosts == 1 ? "" : "s", equipped, count, free);
    return MW_FAIL(err, MW_NO_CAPACITY,
                   "too few hosts have room for %u more procs: a host runs at most %d", procs,
                   MW_HOST_PROCS_MAX);
}

mw_status mw_placement_choose(mw_offer *offers, size_t count, const mw_shape *shape,
                              mw_device device, mw_error *err) {
    uint32_t hosts = mw_placement_hosts(shape);
    uint32_t procs = mw_shape_count(shape) / hosts;
    size_t fitting = 0;
    for (size_t i = 0; i < count; i++) {
        mw_offer offer = offers[i];
        if (offer.procs + procs > MW_HOST_PROCS_MAX ||
            (device == MW_CUDA && !has_gpus(&offer, offer.free_gpus, procs)))
            continue;
        offers[i] = offers[fitting];
        offers[fitting++] = offer;
    }
    if (fitting < hosts)
        return explain(offers, count, hosts, procs, device, err);
    qsort(offers, fitting, sizeof *offers, compare_loads);
    qsort(offers, hosts, sizeof *offers, compare_names);
    return MW_OK;
}

static int compare_free_gpus(const void *a, const void *b) {
    uint32_t left = ((const mw_offer *)a)->free_gpus;
    uint32_t right = ((const mw_offer *)b)->free_gpus;
    return left != right ? (left < right) - (left > right) : compare_names(a, b);
}

void mw_placement_choose_nearest(mw_offer *offers, size_t count, const mw_shape *shape) {
    uint32_t procs = mw_shape_count(shape) / mw_placement_hosts(shape);
    size_t equipped = 0;
    for (size_t i = 0; i < count; i++) {
        mw_offer offer = offers[i];
        if (!has_gpus(&offer, offer.gpus, procs))
            continue;
        offers[i] = offers[equipped];
        offers[equipped++] = offer;
    }
    qsort(offers, equipped, sizeof *offers, compare_free_gpus);
}

static mw_status check_fit(const mw_offer *offer, uint32_t procs, mw_device device, mw_error *err) {
    if (device == MW_CUDA && !has_gpus(offer, offer->free_gpus, procs))
        return MW_FAIL(err, MW_NO_CAPACITY, "the mesh needs %u GPU%s on host %s, which has %u free",
                       procs, procs == 1 ? "" : "s", offer->name, offer->free_gpus);
    if (offer->procs + procs > MW_HOST_PROCS_MAX)
        return MW_FAIL(err, MW_NO_CAPACITY,
                       "host %s has no room for %u more procs: a host runs at most %d", offer->name,
                       procs, MW_HOST_PROCS_MAX);
    return MW_OK;
}

mw_status mw_placement_pick(mw_offer *offers, size_t count, char *const *names, size_t hosts,
                            const mw_shape *shape, mw_device device, mw_error *err) {
    uint32_t procs = mw_shape_count(shape);
    if (procs % hosts)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%u procs cannot be divided evenly among %zu hosts", procs, hosts);
    for (size_t picked = 0; picked < hosts; picked++) {
        size_t at = 0;
        while (at < count && strcmp(offers[at].name, names[picked]) != 0)
            at++;
        if (at == count)
            return MW_FAIL(err, MW_NOT_FOUND, "the cluster has no host \"%.80s\"", names[picked]);
        if (at < picked)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the host \"%s\" is given twice",
                           names[picked]);
        mw_offer offer = offers[at];
        MW_TRY(check_fit(&offer, (uint32_t)(procs / hosts), device, err));
        offers[at] = offers[picked];
        offers[picked] = offer;
    }
    return MW_OK;
}
