#ifndef TENSORD_LIB_KERNELS_STATE_VARIABLE_TESTING_H_
#define TENSORD_LIB_KERNELS_STATE_VARIABLE_TESTING_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// A reference to a new variable.
inline Tensor RefTo(Tensor value) {
  const DataType dtype = value.dtype();
  return Tensor::Scalar(std::make_shared<Variable>("v", dtype, std::move(value)));
}

inline Tensor ValueBehind(const Tensor& ref) {
  return ValueSnapshot::ReadBlocking(*ref.scalar<VariableRef>()).value();
}

// A handle for a variable that need not exist.
inline Tensor HandleTo(const Device& device, std::string name) {
  return Tensor::Scalar(
      ResourceHandle({device.name, "test", std::move(name), std::string(Variable::kTypeName), {}}));
}

inline Tensor Floats(const std::vector<float>& values) { return Tensor::Vector<float>(values); }
inline Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Vector<int32_t>(values); }

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_VARIABLE_TESTING_H_
