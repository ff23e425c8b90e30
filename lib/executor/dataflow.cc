#include "tensord/lib/executor/dataflow.h"

#include <algorithm>
#include <string>

#include "tensord/platform/hash.h"

namespace tensord {
namespace {

template <typename T>
T& TakeSpareOrMake(std::vector<T*>& spare, std::vector<std::unique_ptr<T>>& all) {
  if (spare.empty()) return *all.emplace_back(std::make_unique<T>());
  T& taken = *spare.back();
  spare.pop_back();
  return taken;
}

}  // namespace

Dataflow::Dataflow(const Plan& plan) : plan_(plan), stores_(plan.frames.size()) {}
Dataflow::~Dataflow() = default;

void Dataflow::Start() {
  outermost_ = &BeginLoop(plan_.frames.front(), nullptr, 0);
  Iteration& iteration = *outermost_->oldest;
  iteration.unfinished = static_cast<int>(plan_.roots.size());
  for (const Plan::Node* root : plan_.roots) next_level_.push_back(ReadyNode(root, &iteration));
}

absl::Status Dataflow::Stop() {
  level_.clear();
  next_level_.clear();
  sends_.clear();
  next_ = 0;
  if (Iteration& iteration = *outermost_->oldest; iteration.unfinished == 0) {
    // Every node has run, and has emptied its slots.
    Recycle(iteration);
    Recycle(*outermost_);
    return absl::OkStatus();
  }
  absl::Status status = CheckNothingIsStuck();
  for (Store& store : stores_) store = Store();
  return status;
}

absl::Status Dataflow::CheckNothingIsStuck() const {
  const Iteration& iteration = *outermost_->oldest;
  const auto is_running = [](const Loop* loop) { return loop != nullptr; };
  const auto loop =
      std::find_if(iteration.inner_loops.begin(), iteration.inner_loops.end(), is_running);
  for (size_t i = 0; loop != iteration.inner_loops.end() && i < iteration.progress.size(); ++i) {
    if (iteration.progress[i].pending == 0) continue;
    return AtNode(InvalidArgument("The loop '", (*loop)->frame->name,
                                  "' cannot end, because an Enter node never gets its input"),
                  iteration.nodes[i].info->name);
  }
  return absl::OkStatus();
}

void Dataflow::Deliver(const Plan::Node& node, Iteration& iteration, Tensor* outputs,
                       bool is_dead) {
  for (const Plan::Successor& edge : node.data_edges()) {
    Tensor& value = outputs[edge.output];
    int32_t& liveness = iteration.progress[edge.node].liveness;
    if (edge.is_merge) {
      // Only the first live input counts, or else the last dead one.
      if (liveness <= 0) continue;
      --liveness;
      if (liveness > 0 && !value.has_value()) continue;
      liveness = -edge.slot;
    } else if (!value.has_value()) {
      liveness = 1;
    }
    if (value.has_value()) {
      if (edge.is_last_use) {
        iteration.slots[edge.slot] = std::move(value);
      } else {
        iteration.slots[edge.slot] = value;
      }
    }
    Arrive(edge, iteration);
  }
  for (const Plan::Successor& edge : node.control_edges()) {
    if (is_dead && !edge.is_merge) iteration.progress[edge.node].liveness = 1;
    Arrive(edge, iteration);
  }
  for (int i = 0; i < node.num_outputs; ++i) outputs[i].Reset();
}

void Dataflow::DeliverValue(const Plan::Node& node, Iteration& iteration, Tensor value) {
  Deliver(node, iteration, &value, !value.has_value());
}

void Dataflow::FinishEnter(ReadyNode ready, Tensor& value) {
  const Plan::Node& node = ready.node();
  Iteration& outer = *ready.iteration_;
  Loop*& running = outer.inner_loops[node.index];
  if (running == nullptr) {
    running = &BeginLoop(*outer.loop->frame->children[node.index], &outer, node.index);
    ++outer.unfinished;
  }
  Loop& loop = *running;
  if (node.is_invariant) {
    for (Iteration* iteration = loop.oldest; iteration != nullptr; iteration = iteration->next) {
      DeliverValue(node, *iteration, value);
    }
    loop.invariants.push_back({&node, std::move(value)});
  } else {
    DeliverValue(node, *loop.oldest, std::move(value));
  }
  --loop.pending_enters;
  EndIterations(&loop);
  Retire(outer);
}

absl::Status Dataflow::FinishExit(ReadyNode ready, Tensor& value) {
  Loop& loop = *ready.iteration_->loop;
  // A dead value leaves only when the loop has ended without a live one.
  if (value.has_value()) {
    if (loop.has_exited[ready.node().index]) {
      return InvalidArgument("Two iterations of the loop '", loop.frame->name,
                             "' gave a value to the same Exit node");
    }
    loop.has_exited[ready.node().index] = true;
    DeliverValue(ready.node(), *loop.parent, std::move(value));
  }
  Retire(*ready.iteration_);
  return absl::OkStatus();
}

void Dataflow::FinishNextIteration(ReadyNode ready, Tensor& value) {
  Iteration& iteration = *ready.iteration_;
  Loop& loop = *iteration.loop;
  if (value.has_value()) {
    if (iteration.next == nullptr && loop.num_running < loop.frame->parallel_iterations) {
      BeginIteration(loop, iteration.position.iteration + 1);
    }
    if (iteration.next != nullptr) {
      Deliver(ready.node(), *iteration.next, &value, /*is_dead=*/false);
    } else {
      loop.deferred.push_back({&ready.node(), std::move(value)});
    }
  }
  Retire(iteration);
}

Dataflow::Loop& Dataflow::BeginLoop(const Plan::Frame& frame, Iteration* parent,
                                    int index_in_parent) {
  Store& store = StoreOf(frame);
  Loop& loop = TakeSpareOrMake(store.spare_loops, store.loops);
  loop.frame = &frame;
  loop.parent = parent;
  loop.index_in_parent = index_in_parent;
  if (parent != nullptr) {
    const auto [outer_id, outer_iteration] = parent->position;
    loop.id = Hash64Combine(outer_id, Hash64Combine(outer_iteration, frame.name_hash));
  }
  loop.pending_enters = frame.num_enters;
  loop.oldest = nullptr;
  loop.num_running = 0;
  loop.has_exited.assign(frame.exits.size(), false);
  BeginIteration(loop, 0);
  return loop;
}

// The id is the hash of ";iteration;name" for each loop from the outermost in, with the iteration
// that it was entered from.
Context::Position Dataflow::NamedPosition(const Iteration& iteration) {
  std::vector<const Loop*> loops;
  for (const Loop* loop = iteration.loop; loop->parent != nullptr; loop = loop->parent->loop) {
    loops.push_back(loop);
  }
  if (loops.empty()) return iteration.position;
  std::string path;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    absl::StrAppend(&path, ";", (*loop)->parent->position.iteration, ";", (*loop)->frame->name);
  }
  return {Hash64(path), iteration.position.iteration};
}

void Dataflow::BeginIteration(Loop& loop, int64_t number) {
  const Plan::Frame& frame = *loop.frame;
  Store& store = StoreOf(frame);
  Iteration& iteration = TakeSpareOrMake(store.spare_iterations, store.iterations);
  iteration.nodes = frame.nodes.data();
  iteration.slots.resize(frame.slot_sources.size());
  iteration.progress = frame.initial_progress;
  iteration.position = {loop.id, number};
  iteration.loop = &loop;
  iteration.next = nullptr;
  iteration.inner_loops.resize(frame.children.size());

  (loop.oldest == nullptr ? loop.oldest : loop.newest->next) = &iteration;
  loop.newest = &iteration;
  ++loop.num_running;
  for (const HeldValue& held : loop.invariants) DeliverValue(*held.node, iteration, held.value);
  for (HeldValue& held : loop.deferred) DeliverValue(*held.node, iteration, std::move(held.value));
  loop.deferred.clear();
}

// The end of an iteration can end its loop, and that the iteration around it, to any depth.
void Dataflow::EndIterations(Loop* loop) {
  while (loop != outermost_ && loop->pending_enters == 0 && loop->oldest->unfinished == 0) {
    Iteration& ended = *loop->oldest;
    const int64_t next_number = loop->newest->position.iteration + 1;
    loop->oldest = ended.next;
    --loop->num_running;
    // A node that got only some of its inputs in this iteration still holds them.
    for (Tensor& slot : ended.slots) slot.Reset();
    Recycle(ended);
    if (!loop->deferred.empty()) BeginIteration(*loop, next_number);
    if (loop->oldest == nullptr) {
      Loop* const outer = loop->parent->loop;
      EndLoop(*loop);
      loop = outer;
    }
  }
}

void Dataflow::EndLoop(Loop& loop) {
  Iteration& outer = *loop.parent;
  for (const Plan::Node* exit : loop.frame->exits) {
    if (!loop.has_exited[exit->index]) DeliverValue(*exit, outer, Tensor());
  }
  outer.inner_loops[loop.index_in_parent] = nullptr;
  --outer.unfinished;
  Recycle(loop);
}

void Dataflow::Recycle(Iteration& iteration) {
  StoreOf(*std::exchange(iteration.loop, nullptr)->frame).spare_iterations.push_back(&iteration);
}

void Dataflow::Recycle(Loop& loop) {
  loop.invariants.clear();
  StoreOf(*loop.frame).spare_loops.push_back(&loop);
}

void Dataflow::ForEachWaitingTensor(
    absl::FunctionRef<void(const Plan::NodeInfo&, const Tensor&)> visit) const {
  for (const Store& store : stores_) {
    for (const std::unique_ptr<Iteration>& iteration : store.iterations) {
      for (size_t i = 0; iteration->loop != nullptr && i < iteration->progress.size(); ++i) {
        if (iteration->progress[i].pending == 0) continue;
        const Plan::Node& node = iteration->nodes[i];
        for (int slot = node.first_slot; slot < node.first_slot + node.num_inputs; ++slot) {
          const Tensor& value = iteration->slots[slot];
          if (value.has_value()) visit(*iteration->loop->frame->slot_sources[slot], value);
        }
      }
    }
    for (const std::unique_ptr<Loop>& loop : store.loops) {
      for (const HeldValue& held : loop->invariants) {
        if (held.value.has_value()) visit(*held.node->info, held.value);
      }
    }
  }
}

}  // namespace tensord
