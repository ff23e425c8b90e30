#ifndef TENSORD_LIB_KERNELS_NN_DNNL_CONV_H_
#define TENSORD_LIB_KERNELS_NN_DNNL_CONV_H_

#include "tensord/lib/kernels/nn/conv_problem.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Convolution by oneDNN. UNIMPLEMENTED for a type other than float, or a window that it has no
// fast code for.
absl::Status ConvolveWithDnnl(ThreadPool& pool, ConvProblem& problem);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_DNNL_CONV_H_
