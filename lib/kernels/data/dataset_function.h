#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_FUNCTION_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_FUNCTION_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/function_runtime.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// A function that a dataset applies, with the tensors that it has captured. Thread-safe.
class DatasetFunction {
 public:
  DatasetFunction(Callee callee, FunctionLibrary library, absl::Span<const Tensor> captured);

  const std::string& name() const { return callee_.name(); }

  // These block until the function has ended. Small functions run on the calling thread.
  absl::StatusOr<Element> Call(IteratorContext& context, Element args) const;
  // The function must return one scalar of this type. Errors call it `what`.
  absl::StatusOr<Tensor> CallForScalar(IteratorContext& context, Element args, DataType type,
                                       std::string_view what) const;
  absl::StatusOr<DatasetPtr> CallForDataset(IteratorContext& context, Element args) const;

 private:
  Callee callee_;
  FunctionLibrary library_;
  const tensorflow::FunctionDef* definition_;  // Null if the library lacks it.
  Element captured_;
};

// An op with state in the functions of this one dataset, or empty. Dataset ops, assertions and
// table look-ups do not count.
std::string FindStatefulOp(const Dataset& dataset, const OpRegistry& ops);

// What to do about such ops when a pipeline is saved, since their state is not.
enum class ExternalStatePolicy : int64_t { kWarn = 0, kIgnore = 1, kFail = 2 };
absl::Status CheckExternalState(const Dataset& root, const OpRegistry& ops,
                                ExternalStatePolicy policy);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_FUNCTION_H_
