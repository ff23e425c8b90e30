// Runs single kernels in tests.
#ifndef TENSORD_LIB_FRAMEWORK_KERNEL_TESTING_H_
#define TENSORD_LIB_FRAMEWORK_KERNEL_TESTING_H_

#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

template <typename T>
Tensor MakeTensor(const Shape& shape, absl::Span<const T> values) {
  Tensor tensor = Tensor::Zeros(DataTypeOf<T>(), shape).value();
  std::copy_n(values.begin(), std::min<size_t>(values.size(), tensor.num_elements()),
              tensor.mutable_data<T>());
  return tensor;
}

// Empty if the tensor has another type.
template <typename T>
std::vector<T> ValuesOf(const Tensor& tensor) {
  if (tensor.dtype() != DataTypeOf<T>()) return {};
  return std::vector<T>(tensor.span<T>().begin(), tensor.span<T>().end());
}

// One device, whose resources last from run to run. Thread-safe.
//
//   KernelTester tester(RegisterMatMulOps);
//   tester.RunOne("MatMul", {a, b}, {{"transpose_a", "true"}});
class KernelTester {
 public:
  // Values are in the syntax of ParseAttrValue. Attrs that the inputs imply may be left out.
  using AttrTexts = std::map<std::string, std::string>;
  using Register = void (*)(OpRegistry&);

  explicit KernelTester(Register family) : KernelTester({family}) {}
  KernelTester(std::initializer_list<Register> families);
  ~KernelTester();

  StepContext& step() { return step_; }
  const Device& device() const { return device_; }

  // Makes a kernel for a node called "node", and runs it as the executor would.
  void Start(std::string_view op, std::vector<Tensor> inputs, const AttrTexts& attrs,
             DoneWith<std::vector<Tensor>> done);
  absl::StatusOr<std::vector<Tensor>> Run(std::string_view op, std::vector<Tensor> inputs,
                                          const AttrTexts& attrs = {});
  // The first output.
  absl::StatusOr<Tensor> RunOne(std::string_view op, std::vector<Tensor> inputs,
                                const AttrTexts& attrs = {});

 private:
  struct Call;
  absl::Status Prepare(std::string_view op, const AttrTexts& attrs, Call& call) const;

  OpRegistry ops_;
  Device device_;
  std::unique_ptr<ResourceMgr> step_resources_;
  StepContext step_;
  ThreadPool pool_{2};
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_KERNEL_TESTING_H_
