/* Which procs to train on. */
#ifndef MNIST_MESH_CHOICE_H
#define MNIST_MESH_CHOICE_H

#include <milkweed/device.h>
#include <milkweed/value.h>

typedef struct mesh_choice {
    mw_device device;
    char shape[64];
} mesh_choice;

/* Given what mw_list_hosts gives: the mesh that has the most free GPUs, which is all of them if the
 * hosts that have any have equally many. With none, two CPU procs on each of up to two hosts. */
mesh_choice choose_mesh(const mw_value *hosts);

#endif
