#include "tensord/lib/graph/optimizer/sharded_ids.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tensord/lib/graph/optimizer/rewiring.h"

namespace tensord {
namespace {

// `op(operand, number)`, for a constant number.
struct Step {
  friend bool operator==(const Step& a, const Step& b) {
    return a.operand == b.operand && a.number == b.number;
  }

  Output operand;
  int64_t number;
};

std::optional<Step> MatchStep(const Graph& graph, Output result, std::string_view op) {
  const Node* const node = MadeBy(graph, result, op);
  if (node == nullptr) return std::nullopt;
  const std::optional<std::vector<int64_t>> numbers = ConstantIntegers(graph, node->inputs[1]);
  const int rank = graph[node->inputs[1].node].attr("value").tensor().tensor_shape().dim_size();
  if (!numbers || rank > 0) return std::nullopt;
  return Step{node->inputs[0], numbers->front()};
}

// shard = id % n, and row = id // n. Returns the ids.
std::optional<Output> MatchModStrategy(const Graph& graph, Output shards, Output rows) {
  const std::optional<Step> shard = MatchStep(graph, shards, "FloorMod");
  if (!shard || !(shard == MatchStep(graph, rows, "FloorDiv"))) return std::nullopt;
  return shard->operand;
}

// The first `extras` shards have size + 1 rows, and the others `size`:
//
//   shard = max(id // (size + 1), (id - extras) // size)
//   row = shard < extras ? id % (size + 1) : (id - extras) % size
std::optional<Output> MatchDivStrategy(const Graph& graph, Output shards, Output rows) {
  const Node* const larger = MadeBy(graph, shards, "Maximum");
  const Node* const choice = MadeBy(graph, rows, "Select");
  if (larger == nullptr || choice == nullptr) return std::nullopt;
  const std::optional<Step> in_long = MatchStep(graph, larger->inputs[0], "FloorDiv");
  const std::optional<Step> in_short = MatchStep(graph, larger->inputs[1], "FloorDiv");
  const std::optional<Step> is_long = MatchStep(graph, choice->inputs[0], "Less");
  if (!in_long || !in_short || !is_long) return std::nullopt;
  const Output ids = in_long->operand;
  const int64_t extras = is_long->number;
  const bool matches = in_short->number > 0 && in_long->number > 0 && extras >= 0 &&
                       in_long->number - 1 == in_short->number && is_long->operand == shards &&
                       MatchStep(graph, in_short->operand, "Sub") == Step{ids, extras} &&
                       MatchStep(graph, choice->inputs[1], "FloorMod") == in_long &&
                       MatchStep(graph, choice->inputs[2], "FloorMod") == in_short;
  return matches ? std::optional(ids) : std::nullopt;
}

bool AreFromUnique(const Graph& graph, Output ids) {
  const DataType dtype = graph.type(ids).dtype;
  return MadeBy(graph, ids, "Unique") != nullptr &&
         (dtype == DataType::kInt32 || dtype == DataType::kInt64);
}

}  // namespace

bool IsLengthOf(const Graph& graph, Output length, Output tensor) {
  const Node* const vector = MadeBy(graph, length, "ExpandDims");
  const Node* const size = vector != nullptr ? MadeBy(graph, vector->inputs[0], "Size") : nullptr;
  return size != nullptr && size->inputs[0] == tensor;
}

Output Unflattened(const Graph& graph, Output tensor) {
  const Node* const reshape = MadeBy(graph, tensor, "Reshape");
  const bool flattens = reshape != nullptr && IsConstant(graph, reshape->inputs[1], {-1});
  return flattens ? reshape->inputs[0] : tensor;
}

bool AreDistinct(const Graph& graph, Output ids) {
  const Node& partition = graph[ids.node];
  if (partition.op() != "DynamicPartition") return AreFromUnique(graph, ids);
  const Output rows = partition.inputs[0];
  Output shards = partition.inputs[1];
  if (const Node* const cast = MadeBy(graph, shards, "Cast")) shards = cast->inputs[0];
  std::optional<Output> whole = MatchModStrategy(graph, shards, rows);
  if (!whole) whole = MatchDivStrategy(graph, shards, rows);
  return whole && AreFromUnique(graph, Unflattened(graph, *whole));
}

}  // namespace tensord
