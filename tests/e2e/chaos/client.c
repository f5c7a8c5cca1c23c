/* Usage: chaos_client NAME SEED MODULE
 * Spawns, uses and stops meshes of witnesses until its input ends. Only the first mesh's actors
 * send to the second's, so that none waits for another in a circle. */
#include "sender.h"

#include <milkweed/events.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sender self;
static target meshes[2];

static void replace(target *mesh, const char *module) {
    sender_stop(&self, mesh);
    sender_spawn(&self, module, mesh);
}

static void act(const char *module) {
    uint32_t lot = sender_draw(&self, 1000);
    target *mesh = &meshes[meshes[0].mesh ? meshes[1].mesh ? sender_draw(&self, 2) : 1 : 0];
    if (!mesh->mesh || lot < 4)
        replace(mesh, module);
    else if (lot < 8)
        sender_relay(&self, mesh, NULL);
    else if (lot < 40)
        sender_relay(&self, &meshes[0], &meshes[1]);
    else if (lot < 55)
        sender_settle(&self);
    else
        for (uint32_t left = 1 + sender_draw(&self, 4); left; left--)
            sender_send(&self, mesh);
}

/* With a policy, a member whose host is there must come back. */
static bool has_recovered(const target *mesh) {
    mw_value_mesh *replies = NULL;
    const mw_value *reply;
    bool lost = false;
    bool down = false;
    mw_status status = mw_await_values(mw_barrier(mesh->mesh), &replies, NULL);
    for (uint32_t rank = 0; rank < mw_shape_count(mw_mesh_get_shape(mesh->mesh)); rank++) {
        status = replies ? mw_value_mesh_get(replies, rank, &reply, NULL) : status;
        lost |= status == MW_HOST_LOST;
        down |= status != MW_OK && status != MW_HOST_LOST;
    }
    mw_value_mesh_destroy(replies);
    return !down || mesh->policy == NEVER || (lost && mesh->policy == ALL);
}

static void finish(void) {
    sender_settle(&self);
    for (target *mesh = meshes; mesh < meshes + 2; mesh++) {
        if (!mesh->mesh)
            continue;
        note("recovery %s %d %s", self.name, ++self.number, mesh->name);
        while (!has_recovered(mesh))
            usleep(20000);
        note("done %s %d ok", self.name, self.number);
    }
    /* The other ends with the client. */
    sender_stop(&self, &meshes[0]);
    note("close %s", self.name);
    mw_mesh_destroy(meshes[1].mesh);
    mw_client_destroy(self.client);
}

int main(int count, char **arguments) {
    mw_error err = {MW_INVALID_ARGUMENT, "usage: chaos_client NAME SEED MODULE"};
    mw_connect_options options = {.size = sizeof options, .timeout = 60};
    if (count != 4 || mw_connect(&options, &self.client, &err) != MW_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    snprintf(self.name, sizeof self.name, "%s", arguments[1]);
    self.random[1] = (unsigned short)strtol(arguments[2], NULL, 10);
    mw_client_on_failure(self.client, note_failure, &self);
    act(arguments[3]);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 2) == 0)
        act(arguments[3]);
    finish();
    return 0;
}
