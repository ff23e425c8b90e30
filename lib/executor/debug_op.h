#ifndef TENSORD_LIB_EXECUTOR_DEBUG_OP_H_
#define TENSORD_LIB_EXECUTOR_DEBUG_OP_H_

#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/lib/framework/tensor.h"

namespace tensord {

// What a debug watch makes of a tensor: DebugIdentity, DebugNanCount or DebugNumericSummary.
class DebugOp {
 public:
  // `spec` is the op's name, perhaps with attrs:
  // "DebugNumericSummary(lower_bound=0;upper_bound=1)".
  static absl::StatusOr<DebugOp> Parse(std::string_view spec, DataType watched);

  const std::string& name() const { return name_; }

  // `value` is empty for an uninitialized variable. Gives nothing if the op is to stay silent.
  std::optional<Tensor> Apply(const Tensor& value) const;

 private:
  DebugOp() = default;

  absl::Status SetAttr(std::string_view name, std::string_view text);
  std::optional<Tensor> Summarize(const Tensor& value) const;

  std::string name_;
  DataType watched_ = DataType::kInvalid;
  // Values at or beyond these count as infinite.
  double lower_bound_ = -std::numeric_limits<double>::infinity();
  double upper_bound_ = std::numeric_limits<double>::infinity();
  bool mute_if_healthy_ = false;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DEBUG_OP_H_
