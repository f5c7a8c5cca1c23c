/* Saving a shard as it arrives. */
#ifndef MW_CLI_SHARD_FILE_H
#define MW_CLI_SHARD_FILE_H

#include <milkweed/mesh.h>

/* The path's extension chooses .npy or .safetensors, and any other gets the bare elements. `name`
 * is for a .safetensors. Gives the shard's dtype and sizes. */
MW_CHECK mw_status cli_save_shard(const mw_mesh *engines, uint64_t tensor, const char *path,
                                  const char *name, mw_array *shard, mw_error *err);

bool cli_path_is_safetensors(const char *path);

#endif
