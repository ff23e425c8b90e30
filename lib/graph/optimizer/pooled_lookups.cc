#include "tensord/lib/graph/optimizer/pooled_lookups.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/node_origin.h"
#include "tensord/lib/graph/optimizer/edge_index.h"
#include "tensord/lib/graph/optimizer/lookup_fusion.h"
#include "tensord/lib/graph/optimizer/lookup_patterns.h"
#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {
namespace {

// A narrower row has no more bytes than the term that would say where it goes.
constexpr int64_t kMinRowWidth = 3;
constexpr int64_t kUsualRowWidth = 16;
constexpr int64_t kMaxRowWidth = int64_t{1} << 32;

struct Candidate {
  int64_t row_width() const {
    const std::optional<int64_t> width = gradient ? gradient->row_width : std::nullopt;
    return std::min(lookup.row_width.value_or(width.value_or(kUsualRowWidth)), kMaxRowWidth);
  }

  PooledLookup lookup;
  std::optional<LookupGradient> gradient;
};

// The shards on one device, and what the plan sends there.
struct Part {
  DeviceId device = kNoDevice;
  std::vector<size_t> shards;
  Output picks;
  Output groups;
  Output weights;
};

class LookupRewriter {
 public:
  LookupRewriter(Graph& graph, const EdgeIndex& edges, const Candidate& candidate,
                 NameSource& names)
      : graph_(graph),
        edges_(edges),
        candidate_(candidate),
        lookup_(candidate.lookup),
        names_(names),
        worker_(graph[lookup_.result].device) {}

  void Run() && {
    AddPlan();
    Outputs sums;
    for (const Part& part : parts_) sums.push_back(SumGroups(part));
    NodeIds controls = graph_[lookup_.result].controls;
    for (const NodeIds* inner : {&lookup_.distinct_rows, &lookup_.entry_rows}) {
      for (const NodeId id : *inner) {
        controls.insert(controls.end(), graph_[id].controls.begin(), graph_[id].controls.end());
      }
    }
    SumRows(Concat(sums, Planned(kSources)), kSources, kTargets, kNumSegments, controls);
    ReplaceWithLast(graph_, lookup_.result);

    for (const NodeId id : lookup_.distinct_rows) ReplaceShapesOf(id, {lookup_.unique, 0});
    for (const NodeId id : lookup_.entry_rows) ReplaceShapesOf(id, lookup_.positions());
    if (!lookup_.places) ReplaceShapesOf(lookup_.gathers[0], {lookup_.unique, 0});
    if (candidate_.gradient) SpreadGradient(*candidate_.gradient);
  }

 private:
  // The outputs of the plan after those for the parts.
  enum PlanOutput { kSources, kTargets, kFactors, kNumSegments, kSizes, kNumGroups };

  Output Planned(PlanOutput output) const {
    return {plan_, 3 * static_cast<int>(parts_.size()) + output};
  }

  NodeBuilder New(std::string_view op) const {
    return {names_.Next(graph_[lookup_.result].name()), op};
  }

  Output Add(NodeBuilder& node, DeviceId device) {
    const NodeId id = node.On(device).AddTo(graph_);
    InheritOrigin(graph_[id].MutableDef(), *graph_[lookup_.result].def);
    return {id, 0};
  }

  DataType TypeOf(Output tensor) const { return graph_.type(tensor).dtype; }

  // It waits for `beside`, which puts it in the same loop and branch, and on the same device.
  Output Constant(const Tensor& value, Output beside) {
    tensorflow::TensorProto proto;
    EncodeTensor(value, proto).IgnoreError();  // Only a variant can fail.
    return Add(New("Const").Value(std::move(proto)).After({beside.node}),
               graph_[beside.node].device);
  }

  Output Concat(const Outputs& tensors, Output beside) {
    if (tensors.size() == 1) return tensors[0];
    NodeBuilder concat = New("ConcatV2");
    concat.Type("T", TypeOf(tensors[0])).Int("N", static_cast<int64_t>(tensors.size()));
    for (const Output tensor : tensors) concat.Input(tensor);
    return Add(concat.Input(Constant(Tensor::Scalar(0), beside)), graph_[beside.node].device);
  }

  // The pieces are the outputs of one node.
  Output Split(Output rows, Output sizes, size_t count) {
    const Output axis = Constant(Tensor::Scalar(0), sizes);
    return Add(New("SplitV")
                   .Type("T", DataType::kFloat)
                   .Type("Tlen", DataType::kInt32)
                   .Int("num_split", static_cast<int64_t>(count))
                   .Input(rows)
                   .Input(sizes)
                   .Input(axis),
               graph_[sizes.node].device);
  }

  Output SumRows(Output rows, PlanOutput picks, PlanOutput targets, PlanOutput count,
                 const NodeIds& controls) {
    return Add(New("_SumRows")
                   .Type("Tpicks", TypeOf(Planned(picks)))
                   .Type("Ttargets", TypeOf(Planned(targets)))
                   .Type("Tcount", TypeOf(Planned(count)))
                   .Int("num_factors", 1)
                   .Input(rows)
                   .Input(Planned(picks))
                   .Input(Planned(targets))
                   .Input(Planned(count))
                   .Input(Planned(kFactors))
                   .After(controls),
               worker_);
  }

  // Gather(rows, picks), times the part's weights if there are any.
  Output PickRows(Output rows, Output picks, const Part& part) {
    const Output picked = Add(New("Gather")
                                  .Type("Tparams", DataType::kFloat)
                                  .Type("Tindices", DataType::kInt32)
                                  .Input(rows)
                                  .Input(picks),
                              part.device);
    if (!lookup_.weights) return picked;
    return Add(New("Mul").Type("T", DataType::kFloat).Input(picked).Input(part.weights),
               part.device);
  }

  void AddPlan() {
    std::vector<int64_t> part_of_shard;
    absl::flat_hash_map<DeviceId, size_t> part_on;
    for (const NodeId gather : lookup_.gathers) {
      const auto [part, is_new] = part_on.try_emplace(graph_[gather].device, parts_.size());
      if (is_new) parts_.emplace_back().device = part->first;
      parts_[part->second].shards.push_back(part_of_shard.size());
      part_of_shard.push_back(static_cast<int64_t>(part->second));
    }
    const int count = static_cast<int>(parts_.size());
    const Output shards =
        lookup_.places ? graph_[*lookup_.places].inputs[1] : Output{lookup_.unique, 0};
    NodeBuilder plan = New("_PlanPooling");
    plan.Int("N", count)
        .Type("Tsegments", TypeOf(lookup_.segment_ids))
        .Type("Tshards", TypeOf(shards))
        .Int("num_weights", lookup_.weights ? 1 : 0)
        .String("combiner", lookup_.combiner)
        .Int("row_bytes", candidate_.row_width() * DataTypeSize(DataType::kFloat))
        .Input(lookup_.positions())
        .Input(lookup_.segment_ids)
        .Input(shards);
    if (lookup_.weights) plan.Input(*lookup_.weights);
    plan_ = Add(plan, worker_).node;
    tensorflow::AttrValue& attr = (*graph_[plan_].MutableDef().mutable_attr())["part_of_shard"];
    attr.mutable_list()->mutable_i()->Assign(part_of_shard.begin(), part_of_shard.end());
    for (int i = 0; i < count; ++i) {
      Part& part = parts_[i];
      // A node on the device, for its constants to wait for.
      part.picks = Add(New("Identity").Type("T", DataType::kInt32).Input({plan_, i}), part.device);
      part.groups = {plan_, count + i};
      part.weights = {plan_, 2 * count + i};
    }
  }

  Output SumGroups(const Part& part) {
    Outputs gathers;
    for (const size_t shard : part.shards) gathers.push_back({lookup_.gathers[shard], 0});
    const Output rows = Concat(gathers, part.picks);
    NodeBuilder sum = New(lookup_.weights ? "SegmentSum" : "SparseSegmentSum");
    if (lookup_.weights) {
      sum.Type("Tindices", DataType::kInt32).Input(PickRows(rows, part.picks, part));
    } else {
      sum.Input(rows).Input(part.picks);
    }
    sum.Type("T", DataType::kFloat).Bool(kFusableSumAttr, true).Input(part.groups);
    const Output sums = Add(sum, part.device);
    // Older tasks refuse the attrs that they do not know.
    for (const char* newer : {"Tsegmentids", "sparse_gradient"}) {
      graph_[sums.node].MutableDef().mutable_attr()->erase(newer);
    }
    // Once fused, it is the sum that reads the tables.
    for (const Output gather : gathers) {
      for (const NodeId waiter : edges_.waiters(gather.node)) {
        absl::c_replace(graph_[waiter].controls, gather.node, sums.node);
      }
    }
    return sums;
  }

  // The gradient asks for the shape of rows that no longer come. There was one for each element of
  // the vector `listed`.
  void ReplaceShapesOf(NodeId rows, Output listed) {
    for (const NodeId reader : edges_.ReadersOf({rows, 0})) {
      if (graph_[reader].op() != "Shape") continue;
      const DataType dtype = TypeOf({reader, 0});
      const auto shape_of = [&](Output tensor) {
        return Add(New("Shape").Type("T", TypeOf(tensor)).Type("out_type", dtype).Input(tensor),
                   worker_);
      };
      const Output whole = shape_of({lookup_.result, 0});
      const Output begin = Constant(Tensor::Vector<int32_t>({1}), whole);
      const Output size = Constant(Tensor::Vector<int32_t>({-1}), whole);
      const Output row_shape = Add(New("Slice")
                                       .Type("T", dtype)
                                       .Type("Index", DataType::kInt32)
                                       .Input(whole)
                                       .Input(begin)
                                       .Input(size),
                                   worker_);
      const Output shape = Concat({shape_of(listed), row_shape}, whole);
      graph_[shape.node].controls = graph_[reader].controls;
      ReplaceWithLast(graph_, reader);
    }
  }

  void SpreadGradient(const LookupGradient& gradient) {
    Output of_groups =
        SumRows(gradient.of_result, kTargets, kSources, kNumGroups, gradient.controls);
    if (parts_.size() > 1) of_groups = Split(of_groups, Planned(kSizes), parts_.size());
    for (const Part& part : parts_) {
      Output of_rows = SpreadGroups(of_groups, part);
      ++of_groups.index;
      for (const size_t shard : part.shards) {
        Add(New("Identity").Type("T", DataType::kFloat).Input(of_rows), part.device);
        ReplaceWithLast(graph_, gradient.of_shards[shard]);
        ++of_rows.index;
      }
    }
  }

  // Gives the gradient of the part's first shard. The others' are that node's further outputs.
  Output SpreadGroups(Output of_groups, const Part& part) {
    const auto count = static_cast<int64_t>(part.shards.size());
    NodeBuilder sizes = New("Pack");
    NodeBuilder total = New("AddN");
    Output num_rows;
    for (const size_t shard : part.shards) {
      const Output ids = graph_[lookup_.gathers[shard]].inputs[1];
      num_rows = Add(New("Size").Type("T", TypeOf(ids)).Input(ids), part.device);
      sizes.Input(num_rows);
      total.Input(num_rows);
    }
    if (count > 1) num_rows = Add(total.Type("T", DataType::kInt32).Int("N", count), part.device);
    const Output terms = PickRows(of_groups, part.groups, part);
    const Output of_rows = Add(New("UnsortedSegmentSum")
                                   .Type("T", DataType::kFloat)
                                   .Type("Tindices", DataType::kInt32)
                                   .Bool(kFusableSumAttr, true)
                                   .Input(terms)
                                   .Input(part.picks)
                                   .Input(num_rows),
                               part.device);
    if (count == 1) return of_rows;
    return Split(of_rows, Add(sizes.Type("T", DataType::kInt32).Int("N", count), part.device),
                 part.shards.size());
  }

  Graph& graph_;
  const EdgeIndex& edges_;
  const Candidate& candidate_;
  const PooledLookup& lookup_;
  NameSource& names_;
  const DeviceId worker_;
  std::vector<Part> parts_;
  NodeId plan_ = 0;
};

std::vector<Candidate> FindLookups(const Graph& graph, const DeviceSet& devices) {
  const auto is_remote = [&](NodeId gather) {
    const DeviceId device = graph[gather].device;
    // Only a CPU is sure to have the kernels.
    return devices.task(device) != devices.task(0) && devices.name(device).type == "CPU";
  };
  std::vector<Candidate> candidates;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (devices.task(graph[id].device) != devices.task(0)) continue;
    std::optional<PooledLookup> lookup = MatchPooledLookup(graph, id);
    if (lookup && absl::c_all_of(lookup->gathers, is_remote)) {
      candidates.push_back({*std::move(lookup), std::nullopt});
    }
  }
  return candidates;
}

// By node: whether a node that must run reads it on another device.
std::vector<bool> FindCrossings(const Graph& graph) {
  std::vector<NodeId> kept;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].is_kept) kept.push_back(id);
  }
  const std::vector<bool> is_used = graph.Ancestors(std::move(kept));
  std::vector<bool> crosses(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const Output input : graph[id].inputs) {
      if (is_used[id] && graph[input.node].device != graph[id].device) crosses[input.node] = true;
    }
  }
  return crosses;
}

template <typename Predicate>
bool EraseIf(std::vector<Candidate>& candidates, Predicate predicate) {
  const auto end = std::remove_if(candidates.begin(), candidates.end(), predicate);
  const bool erases = end != candidates.end();
  candidates.erase(end, candidates.end());
  return erases;
}

}  // namespace

// The old nodes stay for whatever else reads them, such as the gradient of trainable weights. So
// the rewrite is tried on a copy, and again without the lookups whose rows would still cross.
void PoolLookupsAtTables(Graph& graph, const DeviceSet& devices, NameSource& names) {
  // A registry need not have the built-in kernels.
  if (graph.ops().FindSignature("_PlanPooling") == nullptr) return;
  std::vector<Candidate> candidates = FindLookups(graph, devices);
  if (candidates.empty()) return;
  const EdgeIndex edges(graph);
  for (Candidate& each : candidates) each.gradient = MatchGradient(graph, edges, each.lookup);
  EraseIf(candidates, [](const Candidate& each) { return each.row_width() < kMinRowWidth; });

  for (int attempts = 2; !candidates.empty(); --attempts) {
    Graph rewritten = graph;
    for (const Candidate& each : candidates) LookupRewriter(rewritten, edges, each, names).Run();
    // The plan may need something that waits for the rows.
    if (!rewritten.TopologicalOrder().ok()) return;
    const std::vector<bool> crosses = FindCrossings(rewritten);
    const auto is_in_vain = [&](const Candidate& each) {
      return absl::c_any_of(each.lookup.gathers, [&](NodeId gather) { return crosses[gather]; });
    };
    if (attempts > 1 && EraseIf(candidates, is_in_vain)) continue;
    graph = std::move(rewritten);
    graph.RemoveUnused();
    return;
  }
}

}  // namespace tensord
