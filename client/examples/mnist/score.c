#include "score.h"

static bool is_class(int64_t number) {
    return number >= 0 && number < CLASSES;
}

mw_status confusion_add(confusion *matrix, const int64_t *labels, const int64_t *predictions,
                        int64_t rows, mw_error *err) {
    for (int64_t row = 0; row < rows; row++) {
        if (labels[row] == NO_LABEL)
            continue;
        if (!is_class(labels[row]) || !is_class(predictions[row]))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "row %lld has a class that does not exist",
                           (long long)row);
        matrix->counts[labels[row]][predictions[row]]++;
    }
    return MW_OK;
}

double confusion_accuracy(const confusion *matrix) {
    int64_t right = 0;
    int64_t all = 0;
    for (int label = 0; label < CLASSES; label++) {
        right += matrix->counts[label][label];
        for (int prediction = 0; prediction < CLASSES; prediction++)
            all += matrix->counts[label][prediction];
    }
    return all ? (double)right / (double)all : 0;
}
