/* milkweed-proc, which only agents run:
 *
 *     milkweed-proc launch COUNT [GPU...]    starts COUNT procs, which take the GPUs in turn
 *     milkweed-proc list-gpus                prints the UUID of each usable GPU
 *     milkweed-proc check-gpu UUID           exits with 0, or prints what is wrong with that GPU
 */
#include "server/proc/gpus.h"
#include "server/proc/launcher.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "list-gpus") == 0)
        return mw_gpus_print();
    if (argc == 3 && strcmp(argv[1], "check-gpu") == 0)
        return mw_gpus_check(argv[2]);
    unsigned long count = argc >= 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (count > 0 && count <= UINT32_MAX && strcmp(argv[1], "launch") == 0)
        return mw_launcher_run((uint32_t)count, argv + 3, (uint32_t)argc - 3);
    (void)fputs("milkweed-proc is started by milkweedd, not by hand\n", stderr);
    return 2;
}
