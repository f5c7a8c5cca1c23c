/* Instructions written by hand, for an engine in the test's own thread. */
#ifndef MW_TESTS_UNIT_TENSOR_PROGRAM_H
#define MW_TESTS_UNIT_TENSOR_PROGRAM_H

#include "gpu/engine.h"
#include "rig.h"

#include <milkweed/v1/tensor.pb-c.h>

/* Rank 0 of "gpu=2", with no links: it may not have the backend's own collectives run. */
mw_engine *create_engine(const mw_backend *backend, const mw_collectives *collectives);

void encode_program(mw_vector *bytes, uint64_t epoch, const Pb__Instruction *instruction);
void run_instruction(mw_engine *engine, uint64_t epoch, const Pb__Instruction *instruction);

#define LIST(field, type, ...)                                                                     \
    .field = (type[]){__VA_ARGS__}, .n_##field = sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define IN(...) LIST(inputs, uint64_t, __VA_ARGS__)
#define OUT(...) LIST(results, uint64_t, __VA_ARGS__)
#define INTS(...) LIST(ints, int64_t, __VA_ARGS__)
#define FLOATS(...) LIST(floats, double, __VA_ARGS__)
#define VALUE(number)                                                                              \
    IN(0), .n_scalars = 1, .scalars = (Pb__Scalar *[]) {                                           \
        &(Pb__Scalar) {                                                                            \
            PROTOBUF_C_MESSAGE_INIT(&pb__scalar__descriptor), PB__SCALAR__KIND_REAL, {             \
                .real = (number)                                                                   \
            }                                                                                      \
        }                                                                                          \
    }
#define DROPS(...) LIST(drops, uint64_t, __VA_ARGS__)

/* Runs one instruction, which says that it comes from job.py:`at`. */
#define RUN_AT(engine, epoch, at, name, ...)                                                       \
    run_instruction(engine, epoch,                                                                 \
                    &(Pb__Instruction){.op = (name), .file = "job.py", .line = (at), __VA_ARGS__})
#define RUN(engine, name, ...) RUN_AT(engine, 0, 1, name, __VA_ARGS__)

/* Fetches a tensor, reads all of it, and gives the sum of its elements if they are float32. */
mw_status fetch_sum(mw_engine *engine, uint64_t number, double *sum, mw_error *err);

#endif
