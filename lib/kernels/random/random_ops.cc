#include "tensord/lib/kernels/random/random_ops.h"

#include "tensord/lib/kernels/random/candidate_ops.h"
#include "tensord/lib/kernels/random/distribution_ops.h"
#include "tensord/lib/kernels/random/generator_ops.h"
#include "tensord/lib/kernels/random/index_shuffle_ops.h"
#include "tensord/lib/kernels/random/parametric_ops.h"
#include "tensord/lib/kernels/random/sampling_ops.h"
#include "tensord/lib/kernels/random/sobol_ops.h"
#include "tensord/lib/kernels/random/truncated_normal_ops.h"

namespace tensord {

void RegisterRandomOps(OpRegistry& ops) {
  RegisterCandidateOps(ops);
  RegisterDistributionOps(ops);
  RegisterGeneratorOps(ops);
  RegisterIndexShuffleOps(ops);
  RegisterParametricOps(ops);
  RegisterSamplingOps(ops);
  RegisterSobolOps(ops);
  RegisterTruncatedNormalOps(ops);
}

}  // namespace tensord
