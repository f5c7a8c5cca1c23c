/* The service's state. A write is in the real file when it returns, so a connection that outlives
 * the service stands for that file, and a rollback for writes that a dead service never made. */
#include "server/database/connection.h"
#include "tests/sim/cluster.h"
#include "tests/sim/world.h"

static mw_database *database;
static bool frozen;
static unsigned writes_left;
static void (*on_last_write)(void);

static void execute(const char *sql) {
    CHECK(sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) == SQLITE_OK, "%s: %s", sql,
          sqlite3_errmsg(database->sqlite));
}

void sim_state_open(void) {
    MUST(mw_database_open(&database, NULL, &mw_service_schema, &err));
    execute("SAVEPOINT empty");
}

void sim_state_close(void) {
    mw_database_close(database);
}

void sim_state_reset(void) {
    execute("ROLLBACK TO empty");
}

mw_database *sim_state_get(void) {
    return database;
}

void sim_state_arm(unsigned writes, void (*die)(void)) {
    writes_left = writes;
    on_last_write = die;
}

void sim_state_freeze(void) {
    if (!frozen)
        execute("SAVEPOINT alive");
    frozen = true;
    on_last_write = NULL;
}

void sim_state_thaw(void) {
    execute("ROLLBACK TO alive; RELEASE alive");
    frozen = false;
}

WRAPPER(sqlite3_step);
int __wrap_sqlite3_step(sqlite3_stmt *statement) {
    if (on_last_write && !sqlite3_stmt_readonly(statement) && !writes_left--) {
        TRACE("the service gets no further than: %s", sqlite3_sql(statement));
        on_last_write();
    }
    return __real_sqlite3_step(statement);
}

WRAPPER(mw_database_is_durable);
bool __wrap_mw_database_is_durable(const mw_database *self) {
    return self == database;
}
