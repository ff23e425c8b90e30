#include "tensord/lib/kernels/function/call_ops.h"

#include <string>
#include <utility>

#include "tensord/lib/graph/functions/function_gradient.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/kernels/function/kernel_call.h"

namespace tensord {
namespace {

struct Call {
  explicit Call(const Attrs& attrs)
      : callee(attrs.op() == "SymbolicGradient"
                   ? GradientOf(attrs.Function("f"), attrs.TypeList("Tout"))
                   : attrs.Function("f")) {}

  void operator()(Context& context, Done done) const {
    DelegateToFunction(context, callee, context.device().name, 0, std::move(done));
  }

  Callee callee;
};

// The parts that `target` leaves open are the caller's.
absl::StatusOr<std::string> ResolveTarget(const Tensor& target, const Device& caller) {
  if (target.rank() != 0) {
    return InvalidArgument("The target must be a scalar, but it has shape ", target.shape());
  }
  ASSIGN_OR_RETURN(DeviceName name, DeviceName::Parse(target.scalar<std::string>()));
  ASSIGN_OR_RETURN(const DeviceName own, DeviceName::Parse(caller.name));
  if (!name.job) name.job = own.job;
  if (!name.replica) name.replica = own.replica;
  if (!name.task) name.task = own.task;
  if (!name.type) name.type = own.type;
  if (!name.id) name.id = own.id;
  return name.ToString();
}

struct RemoteCall {
  explicit RemoteCall(const Attrs& attrs) : callee(attrs.Function("f")) {}

  void operator()(Context& context, Done done) const {
    const absl::StatusOr<std::string> device = ResolveTarget(context.input(0), context.device());
    if (!device.ok()) return done(device.status());
    DelegateToFunction(context, callee, *device, 1, std::move(done));
  }

  Callee callee;
};

}  // namespace

void RegisterCallOps(OpRegistry& ops) {
  ops.Add<Call>("PartitionedCall").Add<Call>("StatefulPartitionedCall");
  ops.Add<Call>("BatchFunction");  // Each call is a batch of its own, and waits for no other.
  ops.Add<Call>("SymbolicGradient").Add<RemoteCall>("RemoteCall");
}

}  // namespace tensord
