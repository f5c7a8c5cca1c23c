/* The measurements of `milkweed bench`. Each one spawns the probes that it needs, checks every
 * reply, stops its probes, and takes about a second at most on a cluster nearby. */
#ifndef MW_CLI_MEASURE_H
#define MW_CLI_MEASURE_H

#include <milkweed/mesh.h>

typedef struct cli_measure {
    const char *name; /* ends in its unit */
    const char *meaning;
    const char *shape; /* of the probes that `run` is given; NULL for none */
    mw_status (*run)(mw_client *client, mw_mesh *probes, double *figure, mw_error *err);
} cli_measure;

#define CLI_MEASURE_COUNT 6
extern const cli_measure cli_measures[CLI_MEASURE_COUNT];

MW_CHECK mw_status cli_measure_take(const cli_measure *measure, mw_client *client, double *figure,
                                    mw_error *err);

#endif
