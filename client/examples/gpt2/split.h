/* How the work is divided, and which procs that takes. */
#ifndef GPT2_SPLIT_H
#define GPT2_SPLIT_H

#include "config.h"

#include <milkweed/device.h>
#include <milkweed/value.h>

typedef struct split {
    int pp; /* the layers, into stages */
    int dp; /* the rows of a batch */
    int tp; /* the heads, the inner width and the vocabulary */
} split;

typedef struct procs_choice {
    bool device_is_given;
    mw_device device;
    char shape[64]; /* its ranks, in order, are pp x dp x tp */
} procs_choice;

MW_CHECK mw_status split_check(split s, const config *c, mw_error *err);

/* Given what mw_list_hosts gives. Unless a device is given, it takes GPUs if any is free, on as few
 * hosts as it can. CPU procs go on as many hosts as they can without parting a tp group. */
MW_CHECK mw_status split_choose_procs(split s, const mw_value *hosts, procs_choice *choice,
                                      mw_error *err);

#endif
