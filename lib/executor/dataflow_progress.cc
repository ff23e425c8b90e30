// The methods of Dataflow by which a run moves to another process.

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "tensord/lib/executor/dataflow.h"
#include "tensord/lib/executor/suspended_run.h"
#include "tensord/platform/fingerprint.h"

namespace tensord {
namespace {

using Progress = state::RunProgress;
using Helds = google::protobuf::RepeatedPtrField<Progress::Held>;

// The order of a frame's nodes is the compiler's choice, which a later release may make otherwise.
std::vector<const Plan::Node*> InGraphOrder(const Plan::Frame& frame) {
  std::vector<const Plan::Node*> nodes;
  nodes.reserve(frame.nodes.size());
  for (const Plan::Node& node : frame.nodes) nodes.push_back(&node);
  absl::c_sort(nodes, [](const auto* a, const auto* b) { return a->info->id < b->info->id; });
  return nodes;
}

uint64_t FingerprintOf(const Plan& plan) {
  uint64_t sum = 0;
  for (const Plan::Frame& frame : plan.frames) {
    for (size_t i = 0; i < frame.nodes.size(); ++i) {
      const Plan::Node& node = frame.nodes[i];
      const Plan::Progress initial = frame.initial_progress[i];
      uint64_t hash = Fingerprint64(node.info->name);
      for (const int32_t number :
           {node.info->id, node.num_inputs, initial.pending, initial.liveness}) {
        hash = FingerprintCat64(hash, number);
      }
      sum += hash;
    }
  }
  return sum;
}

bool HasChosen(const Plan::Node& node, int32_t liveness) {
  return node.kind == Plan::Kind::kMerge && liveness <= 0;
}

absl::Status Misfit() {
  return Aborted("The step was suspended by a release that compiles its graph otherwise");
}

}  // namespace

class Dataflow::ProgressWriter {
 public:
  ProgressWriter(absl::Span<const Unfinished> unfinished, std::vector<Tensor>& tensors)
      : unfinished_(unfinished), tensors_(tensors) {}

  void Write(const Loop& loop, Progress::Loop& out) {
    const Plan::Frame& frame = *loop.frame;
    out.set_frame(frame.name);
    out.set_pending_enters(loop.pending_enters);
    for (const Iteration* each = loop.oldest; each != nullptr; each = each->next) {
      Write(*each, *out.add_iterations());
    }
    for (const auto& held : loop.invariants) Add(*held.node, 0, held.value, *out.add_invariants());
    for (const auto& held : loop.deferred) Add(*held.node, 0, held.value, *out.add_deferred());
    for (const Plan::Node* exit : frame.exits) {
      if (loop.has_exited[exit->index]) out.add_exited(exit->info->id);
    }
  }

 private:
  void Write(const Iteration& iteration, Progress::Iteration& out) {
    out.set_number(iteration.position.iteration);
    const auto add_inputs = [&](const Plan::Node& node, const Tensor* inputs) {
      for (int i = 0; i < node.num_inputs; ++i) {
        if (inputs[i].has_value()) Add(node, i, inputs[i], *out.add_inputs());
      }
    };
    for (const Plan::Node* node : InGraphOrder(*iteration.loop->frame)) {
      const auto [pending, liveness] = iteration.progress[node - iteration.nodes];
      out.add_pending(pending);
      out.add_liveness(HasChosen(*node, liveness) ? liveness + node->first_slot : liveness);
      if (pending > 0) add_inputs(*node, iteration.slots.data() + node->first_slot);
    }
    for (const auto& [ready, inputs] : unfinished_) {
      if (ready.iteration_ != &iteration) continue;
      out.add_ready(ready.node().info->id);
      add_inputs(ready.node(), inputs.data());
    }
    for (const Loop* inner : iteration.inner_loops) {
      if (inner != nullptr) Write(*inner, *out.add_loops());
    }
  }

  void Add(const Plan::Node& node, int input, const Tensor& value, Progress::Held& out) {
    out.set_node(node.info->id);
    out.set_input(input);
    out.set_tensor(static_cast<int32_t>(tensors_.size()));
    tensors_.push_back(value);
  }

  const absl::Span<const Unfinished> unfinished_;
  std::vector<Tensor>& tensors_;
};

class Dataflow::ProgressReader {
 public:
  ProgressReader(Dataflow& flow, const std::vector<Tensor>& tensors)
      : flow_(flow), tensors_(tensors), nodes_(flow.plan_.infos.size()) {
    for (const Plan::Frame& frame : flow.plan_.frames) {
      for (const Plan::Node& node : frame.nodes) nodes_[node.info->id] = {&frame, &node};
    }
  }

  // `loop` has just begun.
  absl::Status Read(const Progress::Loop& saved, Loop& loop) {
    if (saved.iterations().empty()) return Misfit();
    loop.pending_enters = saved.pending_enters();
    for (int i = 0; i < saved.iterations_size(); ++i) {
      if (i > 0) flow_.BeginIteration(loop, 0);
      RETURN_IF_ERROR(Read(saved.iterations(i), *loop.newest));
    }
    const Plan::Frame* const outer = loop.parent == nullptr ? nullptr : loop.parent->loop->frame;
    RETURN_IF_ERROR(Read(saved.invariants(), outer, loop.invariants));
    RETURN_IF_ERROR(Read(saved.deferred(), loop.frame, loop.deferred));
    for (const int32_t id : saved.exited()) {
      ASSIGN_OR_RETURN(const Plan::Node* exit, Find(id, loop.frame));
      if (exit->kind != Plan::Kind::kExit) return Misfit();
      loop.has_exited[exit->index] = true;
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Read(const Progress::Iteration& saved, Iteration& iteration) {
    const Plan::Frame& frame = *iteration.loop->frame;
    iteration.position.iteration = saved.number();
    if (saved.pending_size() != frame.nodes.size() || saved.liveness_size() != frame.nodes.size()) {
      return Misfit();
    }
    int next = 0;
    for (const Plan::Node* node : InGraphOrder(frame)) {
      const int32_t liveness = saved.liveness(next);
      iteration.progress[node - iteration.nodes] = {
          saved.pending(next++),
          HasChosen(*node, liveness) ? liveness - node->first_slot : liveness};
    }
    for (const Progress::Held& input : saved.inputs()) {
      ASSIGN_OR_RETURN(const Plan::Node* node, Find(input.node(), &frame));
      if (input.input() < 0 || input.input() >= node->num_inputs) return Misfit();
      ASSIGN_OR_RETURN(iteration.slots[node->first_slot + input.input()], ValueOf(input));
    }
    for (const int32_t id : saved.ready()) {
      ASSIGN_OR_RETURN(const Plan::Node* node, Find(id, &frame));
      flow_.next_level_.push_back(ReadyNode(node, &iteration));
      ++iteration.unfinished;
    }
    for (const Progress::Loop& inner : saved.loops()) {
      const auto child = absl::c_find_if(
          frame.children, [&](const Plan::Frame* each) { return each->name == inner.frame(); });
      if (child == frame.children.end()) return Misfit();
      const int index = static_cast<int>(child - frame.children.begin());
      iteration.inner_loops[index] = &flow_.BeginLoop(**child, &iteration, index);
      ++iteration.unfinished;
      RETURN_IF_ERROR(Read(inner, *iteration.inner_loops[index]));
    }
    return absl::OkStatus();
  }

  absl::Status Read(const Helds& saved, const Plan::Frame* frame,
                    std::vector<HeldValue>& values) const {
    for (const Progress::Held& held : saved) {
      ASSIGN_OR_RETURN(const Plan::Node* node, Find(held.node(), frame));
      ASSIGN_OR_RETURN(Tensor value, ValueOf(held));
      values.push_back({node, std::move(value)});
    }
    return absl::OkStatus();
  }

  absl::StatusOr<const Plan::Node*> Find(size_t id, const Plan::Frame* frame) const {
    if (frame == nullptr || id >= nodes_.size() || nodes_[id].first != frame) return Misfit();
    return nodes_[id].second;
  }

  absl::StatusOr<Tensor> ValueOf(const Progress::Held& held) const {
    if (static_cast<size_t>(held.tensor()) >= tensors_.size()) return Misfit();
    return tensors_[held.tensor()];
  }

  Dataflow& flow_;
  const std::vector<Tensor>& tensors_;
  std::vector<std::pair<const Plan::Frame*, const Plan::Node*>> nodes_;  // By id.
};

SuspendedRun Dataflow::Describe(absl::Span<const Unfinished> unfinished) const {
  SuspendedRun run;
  run.progress.set_fingerprint(FingerprintOf(plan_));
  ProgressWriter(unfinished, run.tensors).Write(*outermost_, *run.progress.mutable_outermost());
  return run;
}

absl::Status Dataflow::Resume(const SuspendedRun& run) {
  outermost_ = &BeginLoop(plan_.frames.front(), nullptr, 0);
  absl::Status status =
      run.progress.fingerprint() == FingerprintOf(plan_)
          ? ProgressReader(*this, run.tensors).Read(run.progress.outermost(), *outermost_)
          : Misfit();
  if (!status.ok()) ++outermost_->oldest->unfinished;  // So that Stop drops all of it.
  return status;
}

}  // namespace tensord
