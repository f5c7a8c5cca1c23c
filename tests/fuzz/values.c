/* The codec of values. What it reads, it writes in a form that reads back as the same. */
#include "api/value_codec.h"
#include "target.h"

static uint8_t *encode(const mw_value *value) {
    uint8_t *bytes = malloc(value->encoded_size);
    MUST(bytes || !value->encoded_size);
    mw_value_encode(value, bytes);
    return bytes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    mw_value *first = NULL;
    mw_value *second = NULL;
    mw_error err;
    mw_status status = mw_value_decode((mw_bytes){data, size}, (mw_backing){0}, &first, &err);
    MUST((mw_value_check((mw_bytes){data, size}, &err) == MW_OK) == (status == MW_OK));
    if (status != MW_OK)
        return 0;
    uint8_t *once = encode(first);
    MUST(mw_value_decode((mw_bytes){once, first->encoded_size}, (mw_backing){0}, &second, &err) ==
         MW_OK);
    uint8_t *twice = encode(second);
    MUST(second->encoded_size == first->encoded_size &&
         memcmp(once, twice, first->encoded_size) == 0);
    free(once);
    free(twice);
    mw_value_destroy(first);
    mw_value_destroy(second);
    return 0;
}
