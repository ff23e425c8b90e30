#include "tensord/lib/executor/remote_partition.h"

#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/executor/node_state.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"

namespace tensord {
namespace {

// Each version costs a registration, so a function whose handles keep changing soon feeds them all.
constexpr int kMaxVersionsWithConstants = 3;

const ResourceHandle::Address* AddressIn(const Tensor& arg) {
  if (arg.dtype() != DataType::kResource || arg.rank() != 0) return nullptr;
  return &arg.scalar<ResourceHandle>().address();
}

bool FeedsAResource(const tensorflow::NodeDef& node) {
  const auto type = node.attr().find("tensor_type");
  return IsRecv(node) && IsClientTerminated(node) && type != node.attr().end() &&
         type->second.type() == tensorflow::DT_RESOURCE;
}

// Such state, as of a seeded random op, would start again with a new registration.
bool KeepsState(const tensorflow::GraphDef& graph, const OpRegistry& ops) {
  const auto keeps_state = [&](const auto& node) { return KeepsStateInKernel(node, ops); };
  return absl::c_any_of(graph.node(), keeps_state) || KeepsStateInKernels(graph.library(), ops);
}

absl::Status TurnIntoConstant(const ResourceHandle::Address& address, tensorflow::NodeDef& feed) {
  auto& attrs = *feed.mutable_attr();
  for (const char* name : {"client_terminated", "recv_device", "send_device",
                           "send_device_incarnation", "tensor_name", "tensor_type"}) {
    attrs.erase(name);
  }
  feed.set_op("Const");
  attrs["dtype"].set_type(tensorflow::DT_RESOURCE);
  return EncodeTensor(Tensor::Scalar(ResourceHandle(address)), *attrs["value"].mutable_tensor(),
                      TensorForm::kFields);
}

}  // namespace

absl::StatusOr<std::unique_ptr<RemotePartition>> RemotePartition::Create(
    RemoteFunctions& tasks, StepGraph::Partition partition, const OpRegistry& ops,
    const tensorflow::GraphOptions& options) {
  std::unique_ptr<RemotePartition> result(new RemotePartition(tasks, options));
  if (absl::c_any_of(partition.graph.node(), FeedsAResource) && !KeepsState(partition.graph, ops)) {
    result->original_ = partition;
  }
  MutexLock lock(result->mu_);
  ASSIGN_OR_RETURN(result->prepared_, tasks.Prepare(std::move(partition), options));
  return result;
}

absl::StatusOr<RemotePartition::Prepared> RemotePartition::For(absl::Span<const Tensor> args) {
  Prepared replaced;  // Deregistered after the lock is released, or once its calls have ended.
  MutexLock lock(mu_);
  const size_t num_feeds = original_.feeds.size();
  bool fits = constants_.size() == num_feeds;
  for (size_t feed = 0; fits && feed < num_feeds; ++feed) fits = Fits(feed, args);
  if (fits) return prepared_;

  Constants constants(num_feeds);
  for (size_t feed = 0; feed < num_feeds && versions_ < kMaxVersionsWithConstants; ++feed) {
    const ResourceHandle::Address* const address = AddressIn(args[original_.feeds[feed].index]);
    const bool is_unchanged = versions_ == 0 || (constants_[feed] && Fits(feed, args));
    if (address != nullptr && is_unchanged) constants[feed] = *address;
  }
  ASSIGN_OR_RETURN(StepGraph::Partition partition, With(constants));
  ASSIGN_OR_RETURN(Prepared prepared, tasks_.Prepare(std::move(partition), options_));
  replaced = std::exchange(prepared_, std::move(prepared));
  constants_ = std::move(constants);
  ++versions_;
  return prepared_;
}

bool RemotePartition::Fits(size_t feed, absl::Span<const Tensor> args) const {
  const std::optional<ResourceHandle::Address>& constant = constants_[feed];
  if (!constant) return true;
  const ResourceHandle::Address* const given = AddressIn(args[original_.feeds[feed].index]);
  return given != nullptr && given->name == constant->name &&
         given->container == constant->container && given->device == constant->device &&
         given->type_name == constant->type_name;
}

absl::StatusOr<StepGraph::Partition> RemotePartition::With(const Constants& constants) const {
  StepGraph::Partition partition{original_.task, original_.graph, {}, original_.fetches};
  absl::flat_hash_map<std::string_view, const ResourceHandle::Address*> by_key;
  for (size_t feed = 0; feed < constants.size(); ++feed) {
    if (constants[feed]) {
      by_key[original_.feeds[feed].key] = &*constants[feed];
    } else {
      partition.feeds.push_back(original_.feeds[feed]);
    }
  }
  for (tensorflow::NodeDef& node : *partition.graph.mutable_node()) {
    if (!FeedsAResource(node)) continue;
    const auto constant = by_key.find(EdgeOf(node).Key());
    if (constant != by_key.end()) RETURN_IF_ERROR(TurnIntoConstant(*constant->second, node));
  }
  return partition;
}

}  // namespace tensord
