#include "server/daemon/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static mw_log_level threshold;

void mw_log_set_level(mw_log_level least) {
    threshold = least;
}

void mw_log(mw_log_level level, const char *format, ...) {
    if (level < threshold)
        return;
    char text[1400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    char stamp[32];
    struct tm parts;
    time_t now = time(NULL);
    (void)strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &parts));
    fprintf(stderr, "%s milkweedd %s: %s\n", stamp, level == MW_LOG_INFO ? "info" : "warning",
            text);
}
