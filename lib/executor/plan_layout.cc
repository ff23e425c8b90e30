#include "tensord/lib/executor/plan_layout.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tensord/platform/hash.h"

namespace tensord {
namespace {

constexpr int kControl = -1;

// An edge as its source sees it.
struct Use {
  NodeId node;
  int input;  // Or kControl.
};
using Uses = absl::InlinedVector<Use, 2>;

std::vector<Uses> FindUses(const Graph& graph) {
  std::vector<Uses> uses(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    for (int i = 0; i < static_cast<int>(node.inputs.size()); ++i) {
      uses[node.inputs[i].node].push_back({id, i});
    }
    for (const NodeId control : node.controls) uses[control].push_back({id, kControl});
  }
  return uses;
}

int CountForwardInputs(const Graph& graph, const Node& node) {
  return static_cast<int>(std::count_if(node.inputs.begin(), node.inputs.end(), [&](Output input) {
    return !graph.IsBackEdge(input, node);
  }));
}

// The order in which a run makes nodes ready, so that it reads the plan from front to back.
// Receives come first, because they take longest.
std::vector<NodeId> BreadthFirstOrder(const Graph& graph, const std::vector<Uses>& uses) {
  std::vector<NodeId> order;
  std::vector<size_t> pending(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    pending[id] = CountForwardInputs(graph, graph[id]) + graph[id].controls.size();
    if (pending[id] == 0) order.push_back(id);
  }
  std::stable_partition(order.begin(), order.end(),
                        [&](NodeId id) { return graph[id].kind == OpKind::kRecv; });
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Use use : uses[order[next]]) {
      const Node& user = graph[use.node];
      if (use.input != kControl && graph.IsBackEdge(user.inputs[use.input], user)) continue;
      if (--pending[use.node] == 0) order.push_back(use.node);
    }
  }
  return order;
}

Plan::Progress InitialProgress(const Graph& graph, const Node& node) {
  const auto controls = static_cast<int32_t>(node.controls.size());
  if (node.kind != OpKind::kMerge) return {controls + static_cast<int32_t>(node.inputs.size()), 0};
  // A dead value never takes a back edge, so a loop's Merge is dead as soon as its Enter is.
  return {controls + 1, std::max(1, CountForwardInputs(graph, node))};
}

class Layout {
 public:
  Layout(const Frames& frames, Plan& plan)
      : graph_(*plan.graph),
        frames_(frames),
        plan_(plan),
        uses_(FindUses(graph_)),
        index_in_frame_(graph_.size()),
        index_in_parent_(frames.frames.size()) {}

  void Build() {
    const std::vector<NodeId> order = BreadthFirstOrder(graph_, uses_);
    AddFrames(order);
    plan_.infos.resize(graph_.size());
    size_t num_edges = 0;
    for (const NodeId id : order) {
      AddNode(id);
      num_edges += uses_[id].size();
    }
    plan_.successors.reserve(num_edges);  // Nodes point into it.
    for (const NodeId id : order) AddSuccessors(id);
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      int& height = plan_.infos[*id].height;
      for (const Use use : uses_[*id]) height = std::max(height, plan_.infos[use.node].height + 1);
    }
  }

 private:
  Plan::Node& NodeOf(NodeId id) {
    return plan_.frames[frames_.input_frame[id]].nodes[index_in_frame_[id]];
  }

  void AddFrames(const std::vector<NodeId>& order) {
    std::vector<int> sizes(frames_.frames.size());
    for (const NodeId id : order) index_in_frame_[id] = sizes[frames_.input_frame[id]]++;
    plan_.frames = std::vector<Plan::Frame>(sizes.size());
    for (size_t id = 0; id < sizes.size(); ++id) {
      const Frames::Frame& source = frames_.frames[id];
      Plan::Frame& frame = plan_.frames[id];
      frame.name = source.name;
      frame.name_hash = Hash64(source.name);
      frame.parallel_iterations = source.parallel_iterations;
      frame.nodes = std::vector<Plan::Node>(sizes[id]);
      if (id == kRootFrame) continue;
      std::vector<const Plan::Frame*>& siblings = plan_.frames[source.parent].children;
      index_in_parent_[id] = static_cast<int>(siblings.size());
      siblings.push_back(&frame);
    }
  }

  void AddNode(NodeId id) {
    const Node& source = graph_[id];
    Plan::NodeInfo& info = plan_.infos[id];
    info.id = id;
    info.name = source.name();
    info.types = &source.types;

    Plan::Frame& frame = plan_.frames[frames_.input_frame[id]];
    Plan::Node& node = NodeOf(id);
    node.info = &info;
    node.first_slot = static_cast<int32_t>(frame.slot_sources.size());
    node.num_inputs = static_cast<int32_t>(source.inputs.size());
    node.num_outputs = static_cast<int32_t>(source.types.outputs.size());
    if (node.num_outputs == 1 && !source.types.outputs[0].is_ref) {
      node.plain_output = source.types.outputs[0].dtype;
    }
    plan_.max_outputs = std::max(plan_.max_outputs, node.num_outputs);
    for (const Output input : source.inputs) frame.slot_sources.push_back(&plan_.infos[input.node]);
    frame.initial_progress.push_back(InitialProgress(graph_, source));
    if (frame.initial_progress.back().pending == 0) plan_.roots.push_back(&node);

    if (source.kind == OpKind::kEnter) {
      node.index = index_in_parent_[frames_.output_frame[id]];
      node.is_invariant = source.attr("is_constant").b();
      ++plan_.frames[frames_.output_frame[id]].num_enters;
    } else if (source.kind == OpKind::kExit) {
      node.index = static_cast<int32_t>(frame.exits.size());
      frame.exits.push_back(&node);
    }
  }

  void AddSuccessors(NodeId id) {
    Plan::Node& node = NodeOf(id);
    node.successors = plan_.successors.data() + plan_.successors.size();
    std::vector<Plan::Successor*> latest_use(node.num_outputs);
    for (const Use use : uses_[id]) {
      if (use.input == kControl) continue;
      Plan::Successor& edge = AddSuccessor(use.node);
      edge.slot = NodeOf(use.node).first_slot + use.input;
      edge.output = graph_[use.node].inputs[use.input].index;
      latest_use[edge.output] = &edge;
      ++node.num_data_edges;
    }
    for (Plan::Successor* edge : latest_use) {
      if (edge != nullptr) edge->is_last_use = true;
    }
    node.tells_its_choice = graph_[id].kind == OpKind::kMerge && latest_use[1] != nullptr;
    for (const Use use : uses_[id]) {
      if (use.input != kControl) continue;
      AddSuccessor(use.node);
      ++node.num_control_edges;
    }
  }

  Plan::Successor& AddSuccessor(NodeId user) {
    Plan::Successor& edge = plan_.successors.emplace_back();
    edge.node = index_in_frame_[user];
    edge.is_merge = graph_[user].kind == OpKind::kMerge;
    return edge;
  }

  const Graph& graph_;
  const Frames& frames_;
  Plan& plan_;
  const std::vector<Uses> uses_;
  std::vector<int> index_in_frame_;   // By node.
  std::vector<int> index_in_parent_;  // By frame.
};

}  // namespace

std::unique_ptr<Plan> LayOutPlan(std::shared_ptr<const Graph> graph, const Frames& frames) {
  auto plan = std::make_unique<Plan>();
  plan->graph = std::move(graph);
  Layout(frames, *plan).Build();
  return plan;
}

}  // namespace tensord
