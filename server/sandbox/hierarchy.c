#include "server/sandbox/hierarchy.h"

#include "api/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct search {
    const char *controller;
    const char *cgroup;
    char own[PATH_MAX];
    mw_hierarchy *found;
} search;

static bool lists(char *list, const char *word) {
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, word) == 0)
            return true;
    return false;
}

/* Each of these takes a line, and says whether the search is over. */

/* "NUMBER:CONTROLLERS:PATH", with no controllers for version 2. */
static bool read_membership(search *self, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line || (*controllers && !lists(controllers, self->controller)))
        return false;
    self->found->v2 = !*controllers;
    snprintf(self->own, sizeof self->own, "%s", line);
    return !self->found->v2;
}

/* "ID PARENT DEVICE ROOT MOUNT-POINT ... - TYPE SOURCE OPTIONS". In a container ROOT may not be
 * the top of the hierarchy. */
static bool read_mount(search *self, char *line) {
    char *fields[5];
    char *rest = strstr(line, " - ");
    if (!rest)
        return false;
    rest += strlen(" - ");
    const char *type = strsep(&rest, " ");
    strsep(&rest, " ");
    if (self->found->v2 ? strcmp(type, "cgroup2") != 0
                        : strcmp(type, "cgroup") != 0 || !lists(rest, self->controller))
        return false;
    for (size_t i = 0; i < 5; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    size_t hidden = strcmp(fields[3], "/") == 0 ? 0 : strlen(fields[3]);
    if (strncmp(self->cgroup, fields[3], hidden) != 0 || !strchr("/", self->cgroup[hidden]))
        return false;
    const char *below = strcmp(self->cgroup + hidden, "/") == 0 ? "" : self->cgroup + hidden;
    snprintf(self->found->folder, sizeof self->found->folder, "%s%s", fields[4], below);
    return true;
}

static mw_status scan(search *self, const char *process, const char *name,
                      bool (*take)(search *, char *), mw_error *err) {
    char path[PATH_MAX];
    char *line = NULL;
    size_t room = 0;
    snprintf(path, sizeof path, "%s/%s", process, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return MW_FAIL_ERRNO(err, "cannot read %s", path);
    for (bool over = false; !over && getline(&line, &room, file) > 0; over = take(self, line))
        line[strcspn(line, "\n")] = '\0';
    free(line);
    (void)fclose(file);
    return MW_OK;
}

mw_status mw_hierarchy_find(const char *process, const char *controller, const char *cgroup,
                            mw_hierarchy *found, mw_error *err) {
    search self = {.controller = controller, .found = found};
    self.cgroup = cgroup ? cgroup : self.own;
    *found = (mw_hierarchy){0};
    MW_TRY(scan(&self, process, "cgroup", read_membership, err));
    if (*self.own)
        MW_TRY(scan(&self, process, "mountinfo", read_mount, err));
    if (!*found->folder)
        return MW_FAIL(err, MW_UNSUPPORTED, "the cgroup controller %s is not mounted%s%s",
                       controller, *self.cgroup ? " for " : "", self.cgroup);
    return MW_OK;
}
