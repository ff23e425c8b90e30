#include "tensord/lib/executor/intrinsic_ops.h"

#include <iterator>
#include <utility>

namespace tensord {
namespace {

using Kind = Plan::Kind;

constexpr std::pair<std::string_view, Kind> kIntrinsics[] = {
    {"NoOp", Kind::kNoOp},
    {"SyncDevice", Kind::kNoOp},  // A CPU has no queue of kernels to wait for.
    {"ControlTrigger", Kind::kControlTrigger},
    {"Identity", Kind::kForward},
    {"RefIdentity", Kind::kForward},
    {"LoopCond", Kind::kForward},
    {"Switch", Kind::kSwitch},
    {"RefSwitch", Kind::kSwitch},
    {"_SwitchN", Kind::kSwitchN},
    {"Merge", Kind::kMerge},
    {"RefMerge", Kind::kMerge},
    {"Enter", Kind::kEnter},
    {"RefEnter", Kind::kEnter},
    {"Exit", Kind::kExit},
    {"RefExit", Kind::kExit},
    {"NextIteration", Kind::kNextIteration},
    {"RefNextIteration", Kind::kNextIteration},
    {"_Send", Kind::kSend},
    {"_HostSend", Kind::kSend},
    {"_Recv", Kind::kRecv},
    {"_HostRecv", Kind::kRecv},
    {"_Arg", Kind::kArg},
    {"_Retval", Kind::kRetval},
};

}  // namespace

std::vector<std::string_view> IntrinsicOps() {
  std::vector<std::string_view> ops;
  ops.reserve(std::size(kIntrinsics));
  for (const auto& [name, kind] : kIntrinsics) ops.push_back(name);
  return ops;
}

Kind PlanKindOf(std::string_view op) {
  for (const auto& [name, kind] : kIntrinsics) {
    if (name == op) return kind;
  }
  return Kind::kKernel;
}

}  // namespace tensord
