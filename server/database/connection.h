/* A database from the inside. */
#ifndef MW_SERVER_DATABASE_CONNECTION_H
#define MW_SERVER_DATABASE_CONNECTION_H

#include "server/database/database.h"

struct mw_database {
    sqlite3 *sqlite;
    int lock; /* a descriptor of the file, or -1 in memory */
    struct mw_flusher *flusher;
    struct mw_statement *statements;
    struct mw_arrear *arrears; /* notes that could not be written, oldest first */
    size_t arrears_size;
};

/* statements.c */
/* Describes the connection's last error, and returns its code. */
mw_status mw_database_fail(const mw_database *self, const char *doing, mw_error *err);
/* Tries once more to write the arrears, and frees them and the statements. */
void mw_database_settle(mw_database *self);

/* flusher.c */
MW_CHECK mw_status mw_flusher_start(mw_database *database, const char *path, mw_error *err);
void mw_flusher_stop(mw_database *database);

#endif
