// The ops behind tf.py_func, tf.numpy_function, tf.py_function and Dataset.from_generator.
#ifndef TENSORD_LIB_KERNELS_PYTHON_PYTHON_OPS_H_
#define TENSORD_LIB_KERNELS_PYTHON_PYTHON_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Gives every server of this process the Python at the other end of a socket pair. Call it at most
// once, before any starts. Without it these ops fail with NOT_FOUND.
absl::Status ConnectToPython(int descriptor);

void RegisterPythonOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_PYTHON_PYTHON_OPS_H_
