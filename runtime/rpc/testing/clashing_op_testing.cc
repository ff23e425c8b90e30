// A custom op that no server can start with.
#include "tensord/lib/framework/custom_op.h"

namespace {

struct Nothing {
  absl::Status operator()(tensord::Context& /*context*/) const { return absl::OkStatus(); }
};
TENSORD_REGISTER_OP(Nothing, "MatMul() -> ()");

}  // namespace
