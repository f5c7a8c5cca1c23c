#include "server/channel/tree.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A proc can nest folders deeper than any stack. What lies below this is moved to the top, for the
 * next pass. */
enum {
    DEPTH_MAX = 32
};

typedef struct removal {
    int top;
    unsigned long moved;
} removal;

int mw_tree_open(int parent, const char *name) {
    struct stat found;
    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(found.st_mode) &&
        (found.st_mode & S_IRWXU) != S_IRWXU)
        (void)fchmodat(parent, name, (found.st_mode & ALLPERMS) | S_IRWXU, AT_SYMLINK_NOFOLLOW);
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void move_to_top(removal *self, int parent, const char *name) {
    char spare[32];
    snprintf(spare, sizeof spare, ".deep-%lu", self->moved);
    self->moved += renameat(parent, name, self->top, spare) == 0;
}

/* Takes `folder`. */
static void empty(removal *self, int folder, int depth) {
    DIR *entries = fdopendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(folder, name, 0) == 0)
            continue;
        int inner = mw_tree_open(folder, name);
        if (inner >= 0 && depth < DEPTH_MAX) {
            empty(self, inner, depth + 1);
            (void)unlinkat(folder, name, AT_REMOVEDIR);
        } else if (inner >= 0) {
            close(inner);
            move_to_top(self, folder, name);
        }
    }
    (void)(entries ? closedir(entries) : close(folder));
}

bool mw_tree_remove(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    removal self = {0};
    for (bool again = true; again && (self.top = mw_tree_open(parent, name)) >= 0;) {
        unsigned long before = self.moved;
        empty(&self, self.top, 0);
        again = self.moved > before;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}
