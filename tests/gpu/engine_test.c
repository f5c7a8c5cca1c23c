/* The checks of whole engines. They are one program because each would carry the engine's code into
 * the bundle again. $MW_CHECKS picks the groups whose names it holds. */
#include "fixture.h"

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(void);
    } groups[] = {
        {"collective", check_collective}, {"functions", check_functions},
        {"meshes", check_meshes},         {"pipeline", check_pipeline},
        {"replay", check_replay},         {"streams", check_streams},
        {"sharding", check_sharding},
    };
    const char *wanted = getenv("MW_CHECKS");
    int failures = 0;
    fixture_choose_device(argc, argv);
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        if (!wanted || strstr(wanted, groups[i].name))
            failures += groups[i].run();
    return failures != 0;
}
