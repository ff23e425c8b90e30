#include "tensord/lib/kernels/function/functional_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/function/kernel_call.h"
#include "tensord/platform/async_loop.h"

namespace tensord {
namespace {

using Tensors = std::vector<Tensor>;

// A scalar is true unless it is zero or an empty string, and any other tensor unless it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& value) {
  if (value.rank() != 0) return value.num_elements() > 0;
  if (value.dtype() == DataType::kString) return !value.scalar<std::string>().empty();
  return VisitType(Types<bool>() | kRealTypes, value.dtype(), [&](auto tag) {
    return absl::StatusOr<bool>(static_cast<double>(value.scalar<TypeOf<decltype(tag)>>()) != 0);
  });
}

absl::StatusOr<int32_t> ScalarInt(const Tensor& value, const char* name) {
  if (value.rank() == 0) return value.scalar<int32_t>();
  return InvalidArgument(name, " must be a scalar, but it has shape ", value.shape());
}

struct ToBool {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& value) const {
    ASSIGN_OR_RETURN(const bool truth, IsTrue(value));
    return Tensor::Scalar(truth);
  }
};

struct If {
  explicit If(const Attrs& attrs)
      : then_branch(attrs.Function("then_branch")), else_branch(attrs.Function("else_branch")) {}

  void operator()(Context& context, Done done) const {
    const absl::StatusOr<bool> condition = IsTrue(context.input(0));
    if (!condition.ok()) return done(condition.status());
    DelegateToFunction(context, *condition ? then_branch : else_branch, context.device().name, 1,
                       std::move(done));
  }

  Callee then_branch;
  Callee else_branch;
};

struct Case {
  explicit Case(const Attrs& attrs) {
    for (const auto* branch : attrs.Functions("branches")) branches.emplace_back(*branch);
  }

  void operator()(Context& context, Done done) const {
    const absl::StatusOr<int32_t> index = ScalarInt(context.input(0), "branch_index");
    if (!index.ok()) return done(index.status());
    const bool exists = *index >= 0 && static_cast<size_t>(*index) < branches.size();
    DelegateToFunction(context, exists ? branches[*index] : branches.back(), context.device().name,
                       1, std::move(done));
  }

  std::vector<Callee> branches;  // At least one. The last is the default.
};

// One run of a loop: a chain of calls, each started when the previous one ends.
class Loop {
 public:
  Loop(Context& context, const Callee& body, int first_variable, Done done)
      : context_(context),
        body_(body),
        results_(TakeInputs(context, first_variable)),
        done_(std::move(done)) {}
  virtual ~Loop() = default;

  static void Start(std::unique_ptr<Loop> loop) { loop.release()->Drive(); }

 protected:
  struct Call {
    const Callee* callee = nullptr;  // Null ends the loop.
    Tensors args;
  };

  // Says what to call next, given what the previous call returned. The first time, that is the
  // loop's variables.
  virtual absl::StatusOr<Call> Next(Tensors results) = 0;

  const Callee& body() const { return body_; }

 private:
  void Drive() {
    do {
      absl::StatusOr<Call> next = results_.ok() ? Next(*std::move(results_)) : results_.status();
      if (!next.ok()) return End(next.status());
      if (next->callee == nullptr) return End(SetOutputs(context_, body_, std::move(next->args)));
      calls_.BeginCall();
      CallFunction(context_, *next->callee, context_.device().name, std::move(next->args),
                   [this](absl::StatusOr<Tensors> results) {
                     results_ = std::move(results);
                     if (calls_.ShouldContinue()) Drive();
                   });
    } while (calls_.ShouldContinue());
  }

  void End(absl::Status status) {
    Done done = std::move(done_);
    delete this;
    done(std::move(status));
  }

  Context& context_;
  const Callee& body_;
  absl::StatusOr<Tensors> results_;
  Done done_;
  AsyncLoop calls_;
};

class WhileLoop final : public Loop {
 public:
  WhileLoop(Context& context, const Callee& condition, const Callee& body, Done done)
      : Loop(context, body, 0, std::move(done)), condition_(condition) {}

 private:
  absl::StatusOr<Call> Next(Tensors results) override {
    is_testing_ = !is_testing_;
    if (is_testing_) {
      tested_ = results;
      return Call{&condition_, std::move(results)};
    }
    if (results.size() != 1) {
      return InvalidArgument("The loop's condition ", condition_.name(),
                             " must return one value, not ", results.size());
    }
    ASSIGN_OR_RETURN(const bool goes_on, IsTrue(results[0]));
    return Call{goes_on ? &body() : nullptr, std::exchange(tested_, {})};
  }

  const Callee& condition_;
  bool is_testing_ = false;
  Tensors tested_;
};

struct While {
  explicit While(const Attrs& attrs)
      : condition(attrs.Function("cond")), body(attrs.Function("body")) {}

  void operator()(Context& context, Done done) const {
    Loop::Start(std::make_unique<WhileLoop>(context, condition, body, std::move(done)));
  }

  Callee condition;
  Callee body;
};

struct Range {
  int64_t next = 0;  // Wider than its inputs, so that it cannot overflow.
  int64_t limit = 0;
  int64_t delta = 0;
};

absl::StatusOr<Range> RangeOf(const Context& context) {
  Range range;
  ASSIGN_OR_RETURN(range.next, ScalarInt(context.input(0), "start"));
  ASSIGN_OR_RETURN(range.limit, ScalarInt(context.input(1), "limit"));
  ASSIGN_OR_RETURN(range.delta, ScalarInt(context.input(2), "delta"));
  if ((range.next < range.limit && range.delta <= 0) ||
      (range.next > range.limit && range.delta >= 0)) {
    return InvalidArgument("Invalid start/limit/delta: ", range.next, " ", range.limit, " ",
                           range.delta);
  }
  return range;
}

class ForLoop final : public Loop {
 public:
  ForLoop(Context& context, const Callee& body, Range range, Done done)
      : Loop(context, body, 3, std::move(done)), range_(range) {}

 private:
  absl::StatusOr<Call> Next(Tensors results) override {
    if (range_.delta > 0 ? range_.next >= range_.limit : range_.next <= range_.limit) {
      return Call{nullptr, std::move(results)};
    }
    results.insert(results.begin(), Tensor::Scalar(static_cast<int32_t>(range_.next)));
    range_.next += range_.delta;
    return Call{&body(), std::move(results)};
  }

  Range range_;
};

struct For {
  explicit For(const Attrs& attrs) : body(attrs.Function("body")) {}

  void operator()(Context& context, Done done) const {
    const absl::StatusOr<Range> range = RangeOf(context);
    if (!range.ok()) return done(range.status());
    Loop::Start(std::make_unique<ForLoop>(context, body, *range, std::move(done)));
  }

  Callee body;
};

}  // namespace

void RegisterFunctionalOps(OpRegistry& ops) {
  for (const char* op : {"If", "StatelessIf", "_If"}) ops.Add<If>(op);
  for (const char* op : {"Case", "StatelessCase"}) ops.Add<Case>(op);
  for (const char* op : {"While", "StatelessWhile", "_While"}) ops.Add<While>(op);
  ops.Add<For>("For").Add<ToBool>("ToBool");
}

}  // namespace tensord
