#include "server/proc/functions.h"

#include "api/name.h"
#include "api/status.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct shelf {
    const mw_functions *table;
    struct shelf *next;
} shelf;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static shelf *shelves; /* the latest first */

static const mw_function *function_at(const mw_functions *table, size_t index) {
    return (const mw_function *)((const char *)table->functions + index * table->function_size);
}

static const mw_function *find_in(const mw_functions *table, const char *name) {
    for (size_t index = 0; function_at(table, index)->name; index++)
        if (strcmp(function_at(table, index)->name, name) == 0)
            return function_at(table, index);
    return NULL;
}

static mw_status check(const mw_functions *table, mw_error *err) {
    if (!table || !table->functions)
        return MW_FAIL(err, MW_BAD_MODULE, "the shared object has no MW_FUNCTIONS(...)");
    if (table->abi != MW_FUNCTION_ABI || table->function_size < sizeof(mw_function))
        return MW_FAIL(err, MW_BAD_MODULE,
                       "the module was built for function ABI %u, and this cluster has %d: build "
                       "it with this version's headers",
                       table->abi, MW_FUNCTION_ABI);
    for (size_t index = 0; function_at(table, index)->name; index++) {
        const mw_function *each = function_at(table, index);
        if (mw_name_check("function", each->name, err) != MW_OK)
            return MW_FAIL(err, MW_BAD_MODULE, "%s", err->message);
        if (!each->body || find_in(table, each->name) != each)
            return MW_FAIL(err, MW_BAD_MODULE, "the function \"%s\" %s", each->name,
                           each->body ? "is given twice" : "has no body");
    }
    return MW_OK;
}

mw_status mw_functions_add(void *library, mw_error *err) {
    const mw_functions *table = dlsym(library, "mw_function_table");
    shelf *own;
    MW_TRY(check(table, err));
    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(shelves, own, table, table);
    if (own)
        LL_DELETE(shelves, own);
    if (own || (own = malloc(sizeof *own))) {
        own->table = table;
        LL_PREPEND(shelves, own);
    }
    pthread_mutex_unlock(&lock);
    return own ? MW_OK : MW_FAIL_MEMORY(err);
}

mw_function_body *mw_functions_find(const char *name) {
    const mw_function *found = NULL;
    pthread_mutex_lock(&lock);
    for (const shelf *each = shelves; each && !found; each = each->next)
        found = find_in(each->table, name);
    pthread_mutex_unlock(&lock);
    return found ? found->body : NULL;
}
