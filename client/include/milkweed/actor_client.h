/* Actors as clients. A module that includes this may use the whole SDK but mw_connect and
 * mw_client_destroy. The proc supplies it, so the module still links nothing.
 *
 * An actor handles no other message while its handler waits, so waiting there for a call to itself
 * fails with MW_DEADLOCK. Its meshes stop when it ends, unless they are detached. A spawn with no
 * module can use the classes of the actor's own.
 */
#ifndef MILKWEED_ACTOR_CLIENT_H
#define MILKWEED_ACTOR_CLIENT_H

#include <milkweed/actor.h>
#include <milkweed/buffer.h>
#include <milkweed/channel.h>
#include <milkweed/mesh.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These belong to the actor's thread, and lend until its cleanup returns what any thread may then
 * use. They make it on first use. If that fails they print why and give NULL, which the SDK's
 * functions refuse. */
MW_API mw_client *mw_actor_get_client(mw_actor *actor);

/* Its whole mesh, and the slice that is this actor alone. */
MW_API const mw_mesh *mw_actor_get_mesh(mw_actor *actor);
MW_API const mw_mesh *mw_actor_get_self(mw_actor *actor);

/* Its own proc, for mw_spawn_actors, and its own host, for a spawn's `beside`. */
MW_API const mw_mesh *mw_actor_get_proc(mw_actor *actor);
MW_API const mw_mesh *mw_actor_get_host(mw_actor *actor);

/* mw_actor_get_client for the actor that is handling the message. */
MW_API mw_client *mw_message_get_client(const mw_message *message);

/* Takes the duty to reply, as a one-shot port. The actor goes on to its next message, and may
 * answer later from any thread, or hand the port to another actor in the argument of a call or a
 * cast. The call fails with MW_UNANSWERED when no handle is left and every such message has been
 * handled. If this handler fails first, that is the answer. Under a cast the port leads nowhere. */
MW_API MW_CHECK mw_status mw_message_take_port(mw_message *message, mw_port **port, mw_error *err);

#ifdef __cplusplus
}
#endif
#endif
