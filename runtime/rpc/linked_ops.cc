#include "tensord/runtime/rpc/linked_ops.h"

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "tensord/lib/executor/intrinsic_ops.h"
#include "tensord/lib/framework/custom_op_list.h"
#include "tensord/lib/kernels/builtin_ops.h"

namespace tensord {
namespace {

absl::Status AddLinkedOps(OpRegistry& ops) {
  for (const CustomOp& op : LinkedCustomOps()) {
    if (absl::c_linear_search(IntrinsicOps(), op.name())) {
      return op.Blame(AlreadyExists("The executor carries out the op of this name itself"));
    }
    RETURN_IF_ERROR(op.AddTo(ops));
  }
  // Last, so that a user's kernel for a stock op still serves once a release has one too.
  RegisterBuiltinOps(ops);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<const OpRegistry*> LinkedOps() {
  static absl::NoDestructor<OpRegistry> ops;
  static const absl::NoDestructor<absl::Status> status(AddLinkedOps(*ops));
  RETURN_IF_ERROR(*status);
  return ops.get();
}

}  // namespace tensord
