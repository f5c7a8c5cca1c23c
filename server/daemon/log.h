/* The daemon's log, a line an event on stderr. Any thread may write to it. */
#ifndef MW_SERVER_DAEMON_LOG_H
#define MW_SERVER_DAEMON_LOG_H

typedef enum mw_log_level {
    MW_LOG_INFO,
    MW_LOG_WARNING
} mw_log_level;

/* Call before there are threads. */
void mw_log_set_level(mw_log_level least);

/* Control characters are replaced, since events quote what tenants wrote. */
void mw_log(mw_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
