/* Names and meanings are PyTorch's. A name that ends in '_' works in place. */
#include "api/ops/infer.h"

enum {
    FIRST = 1 << 0,
    SECOND = 1 << 1,
    THIRD = 1 << 2,
    ALL = 0xff
};

/* clang-format off */
#define UNARY .inputs = {"self"}, .results = 1, .infer = mw_infer_broadcast, .float32 = ALL
#define BINARY \
    .inputs = {"self", "other"}, .results = 1, .infer = mw_infer_broadcast, .float32 = ALL
#define REDUCTION \
    .inputs = {"self"}, .ints = {"keepdim"}, .list = "dims", .results = 1, \
    .infer = mw_infer_reduction, .float32 = ALL
#define FACTORY .ints = {"dtype"}, .list = "sizes", .results = 1
#define VIEW .kind = MW_OP_VIEW, .inputs = {"self"}, .results = 1

const mw_op mw_ops[] = {
    {"add", BINARY},
    {"add_", .inputs = {"self", "other"}, .infer = mw_infer_in_place, .mutated = FIRST,
     .float32 = ALL},
    {"alias", VIEW, .infer = mw_infer_alias},
    {"all_reduce", .kind = MW_OP_COLLECTIVE, .inputs = {"self"}, .ints = {"reduction"},
     .results = 1, .infer = mw_infer_all_reduce},
    {"argmax", .inputs = {"self"}, .ints = {"keepdim", "dim"}, .results = 1,
     .infer = mw_infer_argmax, .float32 = ALL},
    {"clone", .inputs = {"self"}, .results = 1, .infer = mw_infer_broadcast},
    {"copy_", .inputs = {"self", "src"}, .infer = mw_infer_in_place, .mutated = FIRST},
    {"cross_entropy", .inputs = {"logits", "target"}, .results = 1,
     .infer = mw_infer_cross_entropy, .float32 = FIRST, .indexes = true},
    {"cross_entropy_backward", .inputs = {"logits", "target", "grad"}, .results = 1,
     .infer = mw_infer_cross_entropy_backward, .float32 = FIRST | THIRD, .indexes = true},
    {"div", BINARY},
    {"eq", .inputs = {"self", "other"}, .results = 1, .infer = mw_infer_comparison},
    {"exp", UNARY},
    {"full", FACTORY, .floats = {"value"}, .infer = mw_infer_full},
    {"index_select", .inputs = {"self", "index"}, .ints = {"dim"}, .results = 1,
     .infer = mw_infer_index_select, .indexes = true},
    {"linear", .inputs = {"input", "weight", "bias"}, .results = 1, .infer = mw_infer_linear,
     .optional = THIRD, .float32 = ALL, .matrices = FIRST | SECOND},
    {"log", UNARY},
    {"log_softmax", .inputs = {"self"}, .ints = {"dim"}, .results = 1,
     .infer = mw_infer_along_dim, .float32 = ALL},
    {"manual_seed", .kind = MW_OP_SEED, .ints = {"seed"}},
    {"matmul", .inputs = {"self", "other"}, .results = 1, .infer = mw_infer_matmul,
     .float32 = ALL, .matrices = ALL},
    {"mean", REDUCTION},
    {"mul", BINARY},
    {"normal", FACTORY, .floats = {"mean", "std"}, .infer = mw_infer_normal, .random = true},
    {"put", .kind = MW_OP_PUT, .inputs = {"self"}, .ints = {"start"}, .infer = mw_infer_put,
     .mutated = FIRST},
    {"relu", UNARY},
    {"sgd_step_", .inputs = {"param", "velocity", "grad"}, .floats = {"lr", "momentum"},
     .infer = mw_infer_in_place, .mutated = FIRST | SECOND, .float32 = ALL},
    {"slice", VIEW, .ints = {"dim", "start", "end", "step"}, .infer = mw_infer_slice},
    {"sub", BINARY},
    {"sum", REDUCTION},
    {"threshold_backward", .inputs = {"grad", "self"}, .floats = {"threshold"}, .results = 1,
     .infer = mw_infer_broadcast, .float32 = ALL},
    {"to", .inputs = {"self"}, .ints = {"dtype"}, .results = 1, .infer = mw_infer_to},
    {"transpose", VIEW, .ints = {"dim0", "dim1"}, .infer = mw_infer_transpose},
    {"uniform", FACTORY, .floats = {"low", "high"}, .infer = mw_infer_uniform, .random = true},
    {"view", VIEW, .list = "sizes", .infer = mw_infer_view},
};
/* clang-format on */

const size_t mw_op_count = sizeof mw_ops / sizeof *mw_ops;
