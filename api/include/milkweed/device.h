/* What a proc computes on. */
#ifndef MILKWEED_DEVICE_H
#define MILKWEED_DEVICE_H

typedef enum mw_device {
    MW_CPU = 0,
    MW_CUDA = 1, /* one whole GPU for each proc, which CUDA shows as device 0 */
} mw_device;

#endif
