#include "tensord/lib/kernels/builtin_ops.h"

#include "tensord/lib/kernels/array/array_ops.h"
#include "tensord/lib/kernels/audio/audio_ops.h"
#include "tensord/lib/kernels/collective/collective_ops.h"
#include "tensord/lib/kernels/data/data_ops.h"
#include "tensord/lib/kernels/embedding/embedding_ops.h"
#include "tensord/lib/kernels/function/function_ops.h"
#include "tensord/lib/kernels/growing/growing_ops.h"
#include "tensord/lib/kernels/image/image_ops.h"
#include "tensord/lib/kernels/input/input_ops.h"
#include "tensord/lib/kernels/linalg/linalg_ops.h"
#include "tensord/lib/kernels/lists/lists_ops.h"
#include "tensord/lib/kernels/math/math_ops.h"
#include "tensord/lib/kernels/nn/nn_ops.h"
#include "tensord/lib/kernels/python/python_ops.h"
#include "tensord/lib/kernels/ragged/ragged_ops.h"
#include "tensord/lib/kernels/random/random_ops.h"
#include "tensord/lib/kernels/sparse/sparse_ops.h"
#include "tensord/lib/kernels/state/state_ops.h"
#include "tensord/lib/kernels/storage/storage_ops.h"
#include "tensord/lib/kernels/strings/strings_ops.h"
#include "tensord/lib/kernels/table/table_ops.h"

namespace tensord {

void RegisterBuiltinOps(OpRegistry& ops) {
  RegisterArrayOps(ops);
  RegisterAudioOps(ops);
  RegisterCollectiveOps(ops);
  RegisterDataOps(ops);
  RegisterEmbeddingOps(ops);
  RegisterFunctionOps(ops);
  RegisterGrowingOps(ops);
  RegisterImageOps(ops);
  RegisterInputOps(ops);
  RegisterLinalgOps(ops);
  RegisterListsOps(ops);
  RegisterMathOps(ops);
  RegisterNnOps(ops);
  RegisterPythonOps(ops);
  RegisterRaggedOps(ops);
  RegisterRandomOps(ops);
  RegisterSparseOps(ops);
  RegisterStateOps(ops);
  RegisterStorageOps(ops);
  RegisterStringsOps(ops);
  RegisterTableOps(ops);
}

}  // namespace tensord
