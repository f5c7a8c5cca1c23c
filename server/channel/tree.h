/* Walking and removing a folder that a proc can write to. No link in it is ever followed. */
#ifndef MW_SERVER_CHANNEL_TREE_H
#define MW_SERVER_CHANNEL_TREE_H

#include <stdbool.h>

/* Opens the folder `name` in `parent`, and gives its owner back any rights that a proc took away.
 * -1, with errno, if it is anything else. */
int mw_tree_open(int parent, const char *name);

/* Removes whatever `name` is, with all that it holds. What is not there counts as removed. */
bool mw_tree_remove(int parent, const char *name);

#endif
