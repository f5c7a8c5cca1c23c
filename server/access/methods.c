/* Admin's RPCs about credentials. */
#include "server/access/access.h"

static mw_status who_am_i(void *context, const mw_admin_call *call, mw_error *err) {
    (void)context, (void)err;
    Pb__WhoAmIResponse *response = call->response;
    response->tenant = (char *)call->identity->tenant;
    response->role = (char *)mw_role_name(call->identity->role);
    response->name = (char *)call->identity->name;
    response->credential = (char *)call->identity->credential;
    return MW_OK;
}

const mw_admin_method mw_access_methods[] = {
    {"WhoAmI", who_am_i},
    {0},
};
