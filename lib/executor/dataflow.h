#ifndef TENSORD_LIB_EXECUTOR_DATAFLOW_H_
#define TENSORD_LIB_EXECUTOR_DATAFLOW_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "tensord/lib/executor/plan.h"

namespace tensord {

struct SuspendedRun;

// Carries the tensors of one run along a plan's edges and through its loops, and says which nodes
// are ready. It runs none itself. It can be started again after `Stop`, and then allocates nothing
// that it has allocated before. Not thread-safe.
//
// Nodes become ready breadth first, as in stock. Programs rely on that where they fetch a variable
// beside its update, and it keeps an endless loop from starving the rest of the graph. Only the
// _Send of a finished value jumps the queue, since another task is waiting for it.
class Dataflow {
  struct Iteration;

 public:
  // A node whose inputs have all arrived, in one iteration. It is valid from `TakeReady` until it
  // is finished.
  class ReadyNode {
   public:
    ReadyNode() = default;

    const Plan::Node& node() const { return *node_; }
    // These stay in place, and only whoever runs the node touches them. It must leave them empty.
    absl::Span<Tensor> inputs() const {
      return absl::Span<Tensor>(iteration_->slots.data() + node_->first_slot, node_->num_inputs);
    }
    Context::Position position() const { return iteration_->position; }
    // For a _Send or _Recv: the position as the other end has it.
    Context::Position edge_position() const {
      return node_->names_frames ? NamedPosition(*iteration_) : position();
    }
    // For any node but a Merge: whether an input or a control input is dead.
    bool is_dead() const { return progress().liveness != 0; }
    // For a Merge: the input that it passes on, which has no value if all were dead.
    int chosen_input() const { return -progress().liveness - node_->first_slot; }

   private:
    friend class Dataflow;
    ReadyNode(const Plan::Node* node, Iteration* iteration) : node_(node), iteration_(iteration) {}
    Plan::Progress& progress() const { return iteration_->progress[node_ - iteration_->nodes]; }

    const Plan::Node* node_ = nullptr;
    Iteration* iteration_ = nullptr;
  };

  explicit Dataflow(const Plan& plan);
  ~Dataflow();

  void Start();
  // Drops every tensor. Call it when no node is running. Fails if a loop kept some node
  // from ever becoming ready, which means nothing if the run was given up.
  absl::Status Stop();

  bool HasReady() const { return !IsLevelTaken() || !next_level_.empty() || !sends_.empty(); }
  // Nodes are taken a level at a time. A level is the nodes that became ready while those of the
  // level before were being taken.
  bool IsLevelTaken() const { return next_ == level_.size(); }
  ReadyNode TakeReady() {
    if (!sends_.empty()) {
      const ReadyNode send = sends_.front();
      sends_.pop_front();
      return send;
    }
    if (IsLevelTaken()) {
      level_.swap(next_level_);
      next_level_.clear();
      next_ = 0;
    }
    return level_[next_++];
  }

  // Each of these finishes a node, and leaves the given tensors empty. One without a value is dead.
  // `is_dead` is what the node's control edges carry.
  void Finish(ReadyNode ready, Tensor* outputs, bool is_dead) {
    Deliver(*ready.node_, *ready.iteration_, outputs, is_dead);
    Retire(*ready.iteration_);
  }
  void FinishEnter(ReadyNode ready, Tensor& value);
  absl::Status FinishExit(ReadyNode ready, Tensor& value);
  void FinishNextIteration(ReadyNode ready, Tensor& value);

  // Visits the tensors that wait for a node which is not ready, with the node that made each.
  void ForEachWaitingTensor(
      absl::FunctionRef<void(const Plan::NodeInfo&, const Tensor&)> visit) const;

  // A node that has been taken and not finished, and the inputs that it was taken with.
  using Unfinished = std::pair<ReadyNode, std::vector<Tensor>>;
  // For a run in which no node is ready. It shares the tensors, and changes nothing.
  SuspendedRun Describe(absl::Span<const Unfinished> unfinished) const;
  // In place of Start. The unfinished nodes are ready again. After a failure, call only Stop.
  absl::Status Resume(const SuspendedRun& run);

 private:
  struct Loop;
  class ProgressWriter;
  class ProgressReader;

  struct Iteration {
    const Plan::Node* nodes = nullptr;
    std::vector<Tensor> slots;
    std::vector<Plan::Progress> progress;
    int unfinished = 0;  // Ready nodes and inner loops.
    Context::Position position;
    Loop* loop = nullptr;  // Null while spare.
    Iteration* next = nullptr;
    std::vector<Loop*> inner_loops;  // As in `Plan::Frame::children`; null unless running.
  };

  struct HeldValue {
    const Plan::Node* node;
    Tensor value;
  };

  // One run of a frame. Its iterations end in order.
  struct Loop {
    const Plan::Frame* frame = nullptr;
    uint64_t id = 0;
    Iteration* parent = nullptr;  // Null for the outermost frame.
    int index_in_parent = 0;
    int pending_enters = 0;
    Iteration* oldest = nullptr;
    Iteration* newest = nullptr;
    int num_running = 0;
    std::vector<HeldValue> invariants;
    std::vector<HeldValue> deferred;  // For the iteration that `parallel_iterations` holds back.
    std::vector<bool> has_exited;
  };

  // Owns the state made for one frame.
  struct Store {
    std::vector<std::unique_ptr<Iteration>> iterations;
    std::vector<std::unique_ptr<Loop>> loops;
    std::vector<Iteration*> spare_iterations;
    std::vector<Loop*> spare_loops;
  };

  // With the frame's id as TensorFlow 1 makes it.
  static Context::Position NamedPosition(const Iteration& iteration);

  // Counts an edge that has arrived, and queues its node if that was the last.
  [[gnu::always_inline]] void Arrive(const Plan::Successor& edge, Iteration& iteration) {
    if (--iteration.progress[edge.node].pending != 0) return;
    ++iteration.unfinished;
    const ReadyNode ready(iteration.nodes + edge.node, &iteration);
    if (ready.node().kind == Plan::Kind::kSend && ready.inputs()[0].dtype() != DataType::kRef) {
      QueueSend(ready);
    } else {
      next_level_.push_back(ready);
    }
  }
  [[gnu::noinline]] void QueueSend(ReadyNode send) { sends_.push_back(send); }
  void Retire(Iteration& iteration) {
    if (--iteration.unfinished == 0) EndIterations(iteration.loop);
  }

  void Deliver(const Plan::Node& node, Iteration& iteration, Tensor* outputs, bool is_dead);
  void DeliverValue(const Plan::Node& node, Iteration& iteration, Tensor value);

  Store& StoreOf(const Plan::Frame& frame) { return stores_[&frame - plan_.frames.data()]; }
  Loop& BeginLoop(const Plan::Frame& frame, Iteration* parent, int index_in_parent);
  void BeginIteration(Loop& loop, int64_t number);
  void EndIterations(Loop* loop);
  void EndLoop(Loop& loop);
  void Recycle(Iteration& iteration);
  void Recycle(Loop& loop);
  absl::Status CheckNothingIsStuck() const;

  const Plan& plan_;
  std::vector<Store> stores_;  // By frame.
  Loop* outermost_ = nullptr;
  // The ready nodes: the current level from `next_` on, and then the next level.
  std::vector<ReadyNode> level_;
  size_t next_ = 0;
  std::vector<ReadyNode> next_level_;
  std::deque<ReadyNode> sends_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_EXECUTOR_DATAFLOW_H_
