/* What program_test cannot do in a shell:
 *
 *     test_gpt2_tool write FOLDER PREFIX    writes the tiny checkpoint
 *     test_gpt2_tool compare FILE FILE      prints the largest difference between two tensors
 */
#include "tiny.h"

#include <math.h>
#include <milkweed/tensor_file.h>
#include <stdio.h>
#include <string.h>

static mw_status compare(char *const paths[2], mw_value *values[2], mw_error *err) {
    mw_array arrays[2];
    size_t bytes[2];
    for (int i = 0; i < 2; i++) {
        MW_TRY(mw_tensor_file_load(paths[i], NULL, &values[i], err));
        MW_TRY(mw_value_read(values[i], err, "T", &arrays[i]));
        MW_TRY(mw_array_bytes(&arrays[i], &bytes[i], err));
        if (arrays[i].dtype != MW_FLOAT32 || bytes[i] != bytes[0])
            return MW_FAIL(err, MW_WRONG_SHAPE, "they are not equally many float32");
    }
    double largest = 0;
    for (size_t i = 0; i < bytes[0] / sizeof(float); i++) {
        double difference = ((const float *)arrays[0].data)[i] - ((const float *)arrays[1].data)[i];
        if (!isfinite(difference))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "element %zu is not finite", i);
        largest = fmax(largest, fabs(difference));
    }
    printf("%g\n", largest);
    return MW_OK;
}

int main(int argc, char **argv) {
    mw_value *values[2] = {0};
    mw_error err = {MW_INVALID_ARGUMENT, "wrong usage"};
    mw_status status = argc != 4                       ? err.code
                       : strcmp(argv[1], "write") == 0 ? tiny_write(argv[2], argv[3], &err)
                                                       : compare(argv + 2, values, &err);
    if (status != MW_OK)
        fprintf(stderr, "%s\n", err.message);
    mw_value_destroy(values[0]);
    mw_value_destroy(values[1]);
    return status != MW_OK;
}
