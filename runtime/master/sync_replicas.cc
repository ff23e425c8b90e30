#include "tensord/runtime/master/sync_replicas.h"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "tensord/runtime/core/sync_replicas_names.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr char kPrefix[] = "tensord_resync/";
constexpr char kResyncNode[] = "tensord_resync/QueueEnqueueManyV2";

const tf::AttrValue& AttrOf(const tf::NodeDef& node, std::string_view name) {
  const auto found = node.attr().find(name);
  return found != node.attr().end() ? found->second : tf::AttrValue::default_instance();
}

}  // namespace

bool SyncReplicas::TakesGradient(const tf::NodeDef& node) const {
  return absl::EndsWith(node.op(), "AccumulatorTakeGradient") && node.input_size() >= 2 &&
         accumulators_.contains(node.input(0));
}

void SyncReplicas::Note(const tf::GraphDef& nodes) {
  MutexLock lock(mu_);
  if (nodes.has_versions()) versions_ = nodes.versions();
  for (const tf::NodeDef& node : nodes.node()) {
    if (node.op() == "FIFOQueueV2" && IsTokenQueue(AttrOf(node, "shared_name").s()) &&
        AttrOf(node, "component_types").list().type_size() == 1) {
      token_queue_ = node;
    } else if (absl::EndsWith(node.op(), "ConditionalAccumulator") &&
               IsGradientAccumulator(AttrOf(node, "shared_name").s())) {
      accumulators_.insert(node.name());
    }
  }
  if (accumulators_.empty()) return;
  for (const tf::NodeDef& node : nodes.node()) {
    if (TakesGradient(node)) num_required_ = node.input(1);
    if (absl::EndsWith(node.op(), "AccumulatorSetGlobalStep") && node.input_size() >= 2 &&
        accumulators_.contains(node.input(0))) {
      step_setters_.push_back(node.name());
      global_step_ = node.input(1);
    }
  }
}

bool SyncReplicas::exists() const {
  MutexLock lock(mu_);
  return token_queue_ && !step_setters_.empty() && !num_required_.empty();
}

bool SyncReplicas::EndsRound(const tf::GraphDef& partition) const {
  MutexLock lock(mu_);
  for (const tf::NodeDef& node : partition.node()) {
    if (TakesGradient(node)) return true;
  }
  return false;
}

absl::StatusOr<std::string> SyncReplicas::ResyncNode(SessionGraph& graph) {
  MutexLock lock(mu_);
  if (!has_resync_node_) RETURN_IF_ERROR(graph.Extend(ResyncNodes()));
  has_resync_node_ = true;
  return kResyncNode;
}

tf::GraphDef SyncReplicas::ResyncNodes() const {
  const tf::NodeDef& queue = token_queue_.value();
  const tf::AttrValue& types = AttrOf(queue, "component_types");
  const tf::DataType token_type = types.list().type(0);
  tf::GraphDef graph;
  *graph.mutable_versions() = versions_;
  const auto add = [&](const char* op, std::initializer_list<std::string> inputs,
                       std::initializer_list<std::pair<const char*, tf::DataType>> attrs) {
    tf::NodeDef* const node = graph.add_node();
    node->set_name(absl::StrCat(kPrefix, op));
    node->set_op(op);
    node->set_device(queue.device());
    node->mutable_input()->Assign(inputs.begin(), inputs.end());
    for (const auto& [name, type] : attrs) (*node->mutable_attr())[name].set_type(type);
    return node;
  };
  tf::NodeDef* const count = add("Pack", {num_required_}, {{"T", tf::DT_INT32}});
  (*count->mutable_attr())["N"].set_i(1);
  const tf::NodeDef* const token =
      add("Cast", {global_step_}, {{"SrcT", tf::DT_INT64}, {"DstT", token_type}});
  const tf::NodeDef* const tokens =
      add("Fill", {count->name(), token->name()}, {{"T", token_type}});
  tf::NodeDef* const enqueue = add("QueueEnqueueManyV2", {queue.name(), tokens->name()}, {});
  (*enqueue->mutable_attr())["Tcomponents"] = types;
  for (const std::string& setter : step_setters_) enqueue->add_input("^" + setter);
  return graph;
}

}  // namespace tensord
