// One sample of a distribution that takes an unknown number of uniform ones. Each function reads
// the stream as stock does, and returns for any parameters: NaN, if they describe no distribution.
#ifndef TENSORD_LIB_KERNELS_RANDOM_REJECTION_SAMPLERS_H_
#define TENSORD_LIB_KERNELS_RANDOM_REJECTION_SAMPLERS_H_

#include "tensord/lib/kernels/random/philox.h"

namespace tensord {

// With a scale of one.
double SampleGamma(Philox philox, double alpha);

// A finite sample is at most `largest`.
double SamplePoisson(Philox philox, double rate, double largest);

// For a finite count and 0 < p <= 1/2. The first takes time in proportion to the mean, count * p.
// The second needs a mean of about 10 or more.
double SampleSmallBinomial(Philox philox, double count, double p);
double SampleLargeBinomial(Philox philox, double count, double p);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_RANDOM_REJECTION_SAMPLERS_H_
