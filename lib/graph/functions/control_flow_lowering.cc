#include "tensord/lib/graph/functions/control_flow_lowering.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tensord {
namespace {

using Argument = CallSite::Argument;

// The side effects of a branch or a loop are its control outputs alone, as in stock.
CallSite::Inlined InlineBlock(FunctionBody block, absl::Span<const Argument> args, NodeId gate,
                              CallSite& site) {
  const std::vector<NodeId> effects = block.control_outputs;
  return site.Inline(std::move(block), args, gate, effects);
}

NodeId AddMerge(const Outputs& values, CallSite& site) {
  NodeBuilder merge = site.Begin("Merge");
  merge.Type("T", site.TypeOf(values[0])).Int("N", static_cast<int64_t>(values.size()));
  for (const Output value : values) merge.Input(value);
  return site.Add(merge);
}

// Whether the body passes a loop variable on and does nothing else on the way.
bool IsInvariant(const FunctionBody& body, int variable) {
  const Node* node = &body.graph[body.results[variable]];
  while (node->controls.empty() &&
         (node->kind == OpKind::kRetval || node->kind == OpKind::kIdentity)) {
    node = &body.graph[node->inputs[0].node];
  }
  return node == &body.graph[body.args[variable]];
}

}  // namespace

// Only the selector goes through a Switch. A branch reads its arguments where they are, and is
// dead because its pivot is.
void LowerBranches(std::vector<FunctionBody> branches, CallSite& site) {
  const Node& caller = site.caller();
  const Output selector = caller.inputs[0];
  const bool is_if = caller.kind == OpKind::kIf;
  const auto arg_types = absl::MakeConstSpan(caller.types.inputs).subspan(1);
  const auto fits = [&](const FunctionBody& branch) {
    return HasTypes(branch, arg_types, caller.types.outputs);
  };
  if ((is_if && site.TypeOf(selector) != DataType::kBool) || branches.size() > kMaxNodeArity ||
      !std::all_of(branches.begin(), branches.end(), fits)) {
    return;
  }

  NodeBuilder choice = site.Begin(is_if ? "Switch" : "_SwitchN", selector);
  if (!is_if) choice.Int("num_outs", static_cast<int64_t>(branches.size()));
  const NodeId chosen = site.Add(choice.Input(selector).After(caller.controls));
  std::vector<Argument> args;
  for (size_t i = 1; i < caller.inputs.size(); ++i) args.push_back({caller.inputs[i]});

  std::vector<Outputs> alternatives(caller.types.outputs.size());
  Outputs endings;
  for (int i = 0; i < branches.size(); ++i) {
    const Output pivot = site.AddIdentity({chosen, i});
    const CallSite::Inlined branch = InlineBlock(std::move(branches[i]), args, pivot.node, site);
    NodeIds after;
    if (const auto effects = site.AddBarrier(branch.effects)) after.push_back(*effects);
    for (size_t output = 0; output < alternatives.size(); ++output) {
      alternatives[output].push_back(site.AddIdentity(branch.results[output], after));
    }
    endings.push_back(site.AddIdentity(pivot, after));
  }
  Outputs outputs;
  for (const Outputs& values : alternatives) outputs.push_back({AddMerge(values, site), 0});
  site.Finish(outputs, {AddMerge(endings, site)});
}

// An invariant variable enters as a constant, so that it costs an iteration nothing, and a
// resource stays on its device.
void LowerWhile(FunctionBody condition, FunctionBody body, CallSite& site) {
  const Node& caller = site.caller();
  const auto& types = caller.types.inputs;
  const int count = static_cast<int>(types.size());
  if (count == 0 || !HasTypes(condition, types, {{DataType::kBool}}) ||
      !HasTypes(body, types, types)) {
    return;
  }
  std::vector<int> carried;
  for (int i = 0; i < count; ++i) {
    if (!IsInvariant(body, i)) carried.push_back(i);
  }
  if (carried.empty()) carried.push_back(0);  // Something has to drive the iterations.
  const int driver = carried[0];

  std::vector<Argument> args(count);
  for (const int i : carried) args[i].is_gated = true;
  NodeIds entry;
  if (const auto barrier = site.AddBarrier(caller.controls)) entry.push_back(*barrier);
  const int64_t parallel_iterations = std::max<int64_t>(caller.attr("parallel_iterations").i(), 1);
  for (int i = 0; i < count; ++i) {
    args[i].value.node = site.Add(site.Begin("Enter", caller.inputs[i])
                                      .String("frame_name", site.scope())
                                      .Bool("is_constant", !args[i].is_gated)
                                      .Int("parallel_iterations", parallel_iterations)
                                      .After(entry));
  }
  std::vector<NodeId> merges(count);
  for (const int i : carried) {
    // The second input becomes the back edge.
    args[i].value.node = merges[i] = AddMerge({args[i].value, args[i].value}, site);
  }

  const CallSite::Inlined test = InlineBlock(std::move(condition), args, merges[driver], site);
  const NodeId proceed =
      site.Add(site.Begin("LoopCond").Input(test.results[0]).After(test.effects));
  Outputs outputs(count);
  for (const int i : carried) {
    const NodeId fork = site.Add(site.Begin("Switch", args[i].value).Input({proceed, 0}));
    args[i].value = {fork, 1};
    outputs[i].node = site.Add(site.Begin("Exit", {fork, 0}));
  }

  const NodeId pivot = site.AddIdentity(args[driver].value).node;
  const CallSite::Inlined iteration = InlineBlock(std::move(body), args, pivot, site);
  const std::optional<NodeId> effects = site.AddBarrier(iteration.effects);
  for (const int i : carried) {
    NodeBuilder next = site.Begin("NextIteration", iteration.results[i]);
    if (effects) next.After({*effects});
    const NodeId back_edge = site.Add(next);
    site.node(merges[i]).inputs[1] = {back_edge, 0};
  }
  for (int i = 0; i < count; ++i) {
    if (args[i].is_gated) continue;
    outputs[i] = site.AddIdentity(caller.inputs[i], {outputs[driver].node});
  }
  site.Finish(outputs, {});
}

}  // namespace tensord
