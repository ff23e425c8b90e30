#ifndef TENSORD_LIB_KERNELS_NN_PLAIN_CONV_H_
#define TENSORD_LIB_KERNELS_NN_PLAIN_CONV_H_

#include "tensord/lib/kernels/nn/conv_problem.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Convolution by its definition, for float, double and int64 and any window.
absl::Status ConvolvePlainly(ThreadPool& pool, ConvProblem& problem);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_PLAIN_CONV_H_
