/* The whole SDK. */
#ifndef MILKWEED_MILKWEED_H
#define MILKWEED_MILKWEED_H

#include <milkweed/accumulator.h>
#include <milkweed/buffer.h>
#include <milkweed/channel.h>
#include <milkweed/client.h>
#include <milkweed/events.h>
#include <milkweed/future.h>
#include <milkweed/invoke.h>
#include <milkweed/logs.h>
#include <milkweed/mesh.h>
#include <milkweed/pipeline.h>
#include <milkweed/results.h>
#include <milkweed/sharding.h>
#include <milkweed/tensor.h>
#include <milkweed/tensor_file.h>
#include <milkweed/tensor_io.h>
#include <milkweed/value_mesh.h>

#endif
