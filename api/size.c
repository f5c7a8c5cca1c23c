#include "api/size.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool mw_size_parse(const char *text, uint64_t *bytes) {
    static const char units[] = "KMGT";
    char *rest;
    errno = 0;
    uint64_t number = strtoull(text, &rest, 10);
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (unit)
        rest += strcmp(rest + 1, "iB") == 0 ? 3 : 1;
    *bytes = number << shift;
    return isdigit((unsigned char)*text) && !errno && !*rest && number && *bytes >> shift == number;
}

bool mw_duration_parse(const char *text, uint64_t *seconds) {
    static const char units[] = "smhd";
    static const uint64_t lengths[] = {1, 60, 3600, 86400};
    char *end;
    uint64_t count = strtoull(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    if (*text < '0' || *text > '9' || !unit || count < 1 || count > UINT32_MAX)
        return false;
    *seconds = count * lengths[unit - units];
    return true;
}
