#ifndef TENSORD_LIB_KERNELS_NN_CLUSTERING_OPS_H_
#define TENSORD_LIB_KERNELS_NN_CLUSTERING_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// What the KMeans estimator uses to choose its first centers, and to find the nearest.
void RegisterClusteringOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_CLUSTERING_OPS_H_
