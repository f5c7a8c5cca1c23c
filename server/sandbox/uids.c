#include "server/sandbox/uids.h"

#include "api/name.h"
#include "api/status.h"
#include "api/vector.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

typedef struct entry {
    char tenant[MW_NAME_MAX + 1];
    uint32_t uid;
} entry;

typedef struct record {
    const char *path;
    mw_uid_range range;
    FILE *file;
    mw_vector entries; /* by uid */
    bool unfinished;   /* whether the last line lacks its newline */
} record;

static size_t count_of(const record *self) {
    return self->entries.size / sizeof(entry);
}

static const entry *entry_at(const record *self, size_t index) {
    return (const entry *)self->entries.data + index;
}

static int by_uid(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    return (a->uid > b->uid) - (a->uid < b->uid);
}

static mw_status read_line(record *self, char *line, size_t number, mw_error *err) {
    entry read = {0};
    char *rest;
    const char *tenant = strtok_r(line, " \t\r\n", &rest);
    if (!tenant)
        return MW_OK;
    unsigned long uid = strtoul(rest, &rest, 10);
    if (mw_name_check("tenant", tenant, NULL) != MW_OK || !uid || rest[strspn(rest, " \t\r\n")])
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "line %zu of %s is not \"TENANT UID\"", number,
                       self->path);
    if (uid < self->range.first || uid > self->range.last)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s gives %s the uid %lu, which is outside --uids",
                       self->path, tenant, uid);
    snprintf(read.tenant, sizeof read.tenant, "%s", tenant);
    read.uid = (uint32_t)uid;
    mw_vector_append(&self->entries, &read, sizeof read);
    return self->entries.failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

/* It stays locked until it is closed. */
static mw_status open_record(record *self, mw_error *err) {
    char line[256];
    if (!(self->file = fopen(self->path, "a+e")) || flock(fileno(self->file), LOCK_EX) != 0)
        return MW_FAIL_ERRNO(err, "cannot open %s", self->path);
    for (size_t number = 1; fgets(line, sizeof line, self->file); number++) {
        self->unfinished = !strchr(line, '\n');
        MW_TRY(read_line(self, line, number, err));
    }
    if (ferror(self->file))
        return MW_FAIL_ERRNO(err, "cannot read %s", self->path);
    if (count_of(self))
        qsort(self->entries.data, count_of(self), sizeof(entry), by_uid);
    for (size_t i = 1; i < count_of(self); i++)
        if (entry_at(self, i - 1)->uid == entry_at(self, i)->uid)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s gives the uid %u twice", self->path,
                           entry_at(self, i)->uid);
    return MW_OK;
}

/* A child that is about to exec may hold the file too, so closing it would not do. */
static void close_record(record *self) {
    if (self->file) {
        (void)flock(fileno(self->file), LOCK_UN);
        (void)fclose(self->file);
    }
    mw_vector_clear(&self->entries);
}

static bool is_taken(const record *self, uint32_t uid) {
    entry key = {.uid = uid};
    return (count_of(self) &&
            bsearch(&key, self->entries.data, count_of(self), sizeof key, by_uid)) ||
           getpwuid(uid) || getgrgid(uid);
}

static mw_status find_or_add(const record *self, const char *tenant, uint32_t *uid, mw_error *err) {
    for (size_t i = 0; i < count_of(self); i++) {
        *uid = entry_at(self, i)->uid;
        if (strcmp(entry_at(self, i)->tenant, tenant) == 0)
            return MW_OK;
    }
    for (*uid = self->range.first; is_taken(self, *uid); ++*uid)
        if (*uid == self->range.last)
            return MW_FAIL(err, MW_NO_CAPACITY, "the host has no uid left for another tenant");
    if (fprintf(self->file, "%s%s %u\n", self->unfinished ? "\n" : "", tenant, *uid) < 0 ||
        fflush(self->file) != 0 || fdatasync(fileno(self->file)) != 0)
        return MW_FAIL_ERRNO(err, "cannot write %s", self->path);
    return MW_OK;
}

mw_status mw_uids_find(const char *path, mw_uid_range range, const char *tenant, uint32_t *uid,
                       mw_error *err) {
    record self = {.path = path, .range = range};
    MW_TRY(mw_name_check("tenant", tenant, err));
    mw_status status = open_record(&self, err);
    if (status == MW_OK)
        status = find_or_add(&self, tenant, uid, err);
    close_record(&self);
    return status;
}

mw_status mw_uids_check(const char *path, mw_uid_range range, mw_error *err) {
    record self = {.path = path, .range = range};
    mw_status status = open_record(&self, err);
    close_record(&self);
    return status;
}
