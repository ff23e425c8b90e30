#include "tensord/lib/graph/pruning.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/watched_nodes.h"

namespace tensord {
namespace {

constexpr NodeId kNotCopied = -1;

class Pruner {
 public:
  Pruner(const Graph& whole, const StepSignature& signature, NameSource& names)
      : whole_(whole),
        signature_(signature),
        names_(names),
        result_{Graph(whole.ops(), whole.library()), {}},
        copy_of_(whole.size(), kNotCopied) {}

  absl::StatusOr<PrunedGraph> Run(const PlacementFailures& failures) && {
    if (signature_.fetches.empty() && signature_.targets.empty()) {
      return InvalidArgument("Must specify at least one target to fetch or execute.");
    }
    RETURN_IF_ERROR(AddFeeds());
    RETURN_IF_ERROR(AddConnections());
    RETURN_IF_ERROR(AddFetches());
    RETURN_IF_ERROR(AddTargets());
    RETURN_IF_ERROR(CopyAncestors(failures));
    RETURN_IF_ERROR(KeepWatchedNodes(failures));
    // A feed may stand where a reference is needed, and a connection may close a cycle.
    RETURN_IF_ERROR(graph().CheckEdges());
    if (signature_.is_partial) FindFeedsNeeded();
    return std::move(result_);
  }

 private:
  Graph& graph() { return result_.graph; }

  absl::StatusOr<Output> FindFeed(const std::string& tensor) const {
    const auto [name, index] = ParseTensorName(tensor);
    const std::optional<NodeId> id = whole_.Find(name);
    if (!id) return NotFound("FeedInputs: unable to find feed output ", tensor);
    if (const std::optional<Output> output = whole_.Resolve({*id, index})) return *output;
    return InvalidArgument("FeedInputs: ", tensor, ": output index too large");
  }

  absl::StatusOr<Output> FindFetch(const std::string& tensor) const {
    const auto [name, index] = ParseTensorName(tensor);
    const std::optional<NodeId> id = whole_.Find(name);
    if (!id) return NotFound("FetchOutputs node ", tensor, ": not found");
    if (const std::optional<Output> output = whole_.Resolve({*id, index})) return *output;
    return InvalidArgument("FetchOutputs ", tensor, ": output index too large");
  }

  static absl::Status FedTwice(const std::string& tensor) {
    return InvalidArgument("Endpoint \"", tensor, "\" fed more than once.");
  }

  // The _Arg nodes come first, so a feed's position is its node's id.
  absl::Status AddFeeds() {
    for (const std::string& tensor : signature_.feeds) {
      ASSIGN_OR_RETURN(const Output fed, FindFeed(tensor));
      const NodeId arg = graph().size();
      if (!feeds_.try_emplace(fed, arg).second) return FedTwice(tensor);
      const Node& node = whole_[fed.node];
      NodeBuilder(names_.Next(node.name()), "_Arg")
          .Type("T", whole_.type(fed).dtype)
          .Int("index", arg)
          .On(node.device != kNoDevice ? node.device : 0)
          .AddTo(graph());
      result_.step.feed_types.push_back(whole_.type(fed).dtype);
      // To wait for a placeholder is to wait for its feed.
      if (node.kind == OpKind::kPlaceholder) copy_of_[fed.node] = arg;
    }
    return absl::OkStatus();
  }

  absl::Status AddConnections() {
    for (const auto& [from_tensor, to_tensor] : signature_.connections) {
      ASSIGN_OR_RETURN(const Output from, FindFetch(from_tensor));
      ASSIGN_OR_RETURN(const Output to, FindFeed(to_tensor));
      if (whole_.type(from).dtype != whole_.type(to).dtype) {
        return InvalidArgument("Cannot connect ", from_tensor, " of type ", whole_.type(from).dtype,
                               " to ", to_tensor, " of type ", whole_.type(to).dtype);
      }
      if (feeds_.contains(to) || connections_.contains(to)) return FedTwice(to_tensor);
      if (FollowConnections(from) == to) {
        return InvalidArgument("The connection of ", from_tensor, " to ", to_tensor,
                               " makes a cycle");
      }
      connections_[to] = from;
    }
    return absl::OkStatus();
  }

  Output FollowConnections(Output tensor) {
    Outputs path;
    for (auto next = connections_.find(tensor); next != connections_.end();
         next = connections_.find(tensor)) {
      path.push_back(std::exchange(tensor, next->second));
    }
    for (const Output passed : path) connections_[passed] = tensor;
    return tensor;
  }

  absl::Status AddFetches() {
    absl::flat_hash_map<Output, int> positions;
    for (int i = 0; i < signature_.fetches.size(); ++i) {
      const std::string& tensor = signature_.fetches[i];
      ASSIGN_OR_RETURN(const Output fetched, FindFetch(tensor));
      if (feeds_.contains(fetched)) return InvalidArgument(tensor, " is both fed and fetched.");
      const int first = positions.try_emplace(fetched, i).first->second;
      result_.step.first_fetch.push_back(first);
      if (first != i) {
        retvals_.push_back(retvals_[first]);
        continue;
      }
      const Output value = CopyOf(fetched);
      retvals_.push_back(NodeBuilder(names_.Next(whole_[fetched.node].name()), "_Retval")
                             .Type("T", whole_.type(fetched).dtype)
                             .Int("index", i)
                             .Input(value)
                             .On(graph()[value.node].device)
                             .AddTo(graph()));
      graph()[value.node].is_kept = graph()[retvals_.back()].is_kept = true;
    }
    return absl::OkStatus();
  }

  absl::Status AddTargets() {
    std::string missing;
    for (const std::string& target : signature_.targets) {
      if (const auto id = whole_.Find(ParseTensorName(absl::StripPrefix(target, "^")).first)) {
        const NodeId copy = CopyOf(*id);
        graph()[copy].is_kept = true;
      } else {
        absl::StrAppend(&missing, " ", target);
      }
    }
    return missing.empty() ? absl::OkStatus() : NotFound("Some target nodes not found:", missing);
  }

  // The copy's edges lead into the whole graph until CopyAncestors comes to it.
  NodeId CopyOf(NodeId id) {
    if (copy_of_[id] == kNotCopied) {
      copy_of_[id] = graph().Add(whole_[id]);
      pending_.push_back(id);
    }
    return copy_of_[id];
  }

  Output CopyOf(Output tensor) {
    tensor = FollowConnections(tensor);
    if (const auto feed = feeds_.find(tensor); feed != feeds_.end()) return {feed->second, 0};
    return {CopyOf(tensor.node), tensor.index};
  }

  absl::Status CopyAncestors(const PlacementFailures& failures) {
    while (!pending_.empty()) {
      const NodeId id = pending_.back();
      pending_.pop_back();
      if (const auto failure = failures.find(id); failure != failures.end()) return failure->second;
      const Node& original = whole_[id];
      for (size_t i = 0; i < original.inputs.size(); ++i) {
        const Output input = CopyOf(original.inputs[i]);
        graph()[copy_of_[id]].inputs[i] = input;
      }
      for (size_t i = 0; i < original.controls.size(); ++i) {
        const NodeId control = CopyOf(original.controls[i]);
        graph()[copy_of_[id]].controls[i] = control;
      }
    }
    return absl::OkStatus();
  }

  // An inlined call that is watched runs whole, and so may need other watched nodes.
  absl::Status KeepWatchedNodes(const PlacementFailures& failures) {
    std::vector<WatchedNode> unneeded = FindWatchedNodes(whole_, signature_.watched_nodes);
    for (size_t before = 0; unneeded.size() != before;) {
      before = unneeded.size();
      for (WatchedNode& watched : std::exchange(unneeded, {})) {
        const auto is_copied = [&](Output output) { return copy_of_[output.node] != kNotCopied; };
        if (copy_of_[watched.id] == kNotCopied && absl::c_none_of(watched.stand_ins, is_copied)) {
          unneeded.push_back(std::move(watched));
        } else if (watched.stand_ins.empty()) {
          graph()[copy_of_[watched.id]].is_kept = true;
        } else {
          RETURN_IF_ERROR(AddReader(watched));
          RETURN_IF_ERROR(CopyAncestors(failures));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddReader(const WatchedNode& watched) {
    if (whole_[watched.id].name() == watched.name) {  // The NoOp that stands for an inlined call.
      const NodeId copy = CopyOf(watched.id);
      graph()[copy].MutableDef().set_name(names_.Next(watched.name));
    }
    tensorflow::NodeDef def;
    def.set_name(watched.name);
    def.set_op("IdentityN");
    Outputs inputs;
    for (const Output output : watched.stand_ins) {
      (*def.mutable_attr())["T"].mutable_list()->add_type(ToProto(whole_.type(output).dtype));
      inputs.push_back(CopyOf(output));
    }
    ASSIGN_OR_RETURN(const NodeId id, graph().AddUnconnected(std::move(def)));
    Node& reader = graph()[id];
    reader.device = graph()[inputs[0].node].device;
    reader.inputs = std::move(inputs);
    reader.is_kept = true;
    return absl::OkStatus();
  }

  void FindFeedsNeeded() {
    for (const NodeId retval : retvals_) {
      const std::vector<bool> is_needed = graph().Ancestors({retval});
      std::vector<int>& needed = result_.step.feeds_needed.emplace_back();
      for (int feed = 0; feed < signature_.feeds.size(); ++feed) {
        if (is_needed[feed]) needed.push_back(feed);
      }
    }
  }

  const Graph& whole_;
  const StepSignature& signature_;
  NameSource& names_;
  PrunedGraph result_;
  std::vector<NodeId> copy_of_;
  std::vector<NodeId> pending_;
  std::vector<NodeId> retvals_;  // By position.
  absl::flat_hash_map<Output, NodeId> feeds_;
  absl::flat_hash_map<Output, Output> connections_;
};

}  // namespace

absl::StatusOr<PrunedGraph> PrunedGraph::Prune(const Graph& whole,
                                               const PlacementFailures& failures,
                                               const StepSignature& signature, NameSource& names) {
  return Pruner(whole, signature, names).Run(failures);
}

}  // namespace tensord
