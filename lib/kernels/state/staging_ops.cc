#include "tensord/lib/kernels/state/staging_ops.h"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/state/waiting_resource.h"

namespace tensord {
namespace {

// Zero sets no limit.
struct StagingLimits {
  size_t tuples;
  size_t bytes;
};

size_t BytesOf(absl::Span<const Tensor> tuple) {
  size_t bytes = 0;
  for (const Tensor& tensor : tuple) {
    bytes += tensor.num_bytes();
    if (tensor.dtype() != DataType::kString) continue;
    for (const std::string& text : tensor.span<std::string>()) bytes += text.size();
  }
  return bytes;
}

// The calls that wait take their tuple from a kernel's inputs, or leave it in its outputs. The
// executor checks the types of those.
class StagingArea final : public WaitingResource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow12_GLOBAL__N_16BufferE";

  explicit StagingArea(StagingLimits limits) : limits_(limits) {}

  void Put(Context& context, Done done) {
    const size_t bytes = BytesOf(context.inputs());
    if (Exceeds(bytes, limits_.bytes)) {
      return done(ResourceExhausted("Cannot stage ", bytes, " bytes under a memory limit of ",
                                    limits_.bytes));
    }
    const auto attempt = [this, &context, bytes]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      if (Exceeds(tuples_.size() + 1, limits_.tuples) || Exceeds(bytes_ + bytes, limits_.bytes)) {
        return false;
      }
      tuples_.emplace_back(context.inputs().begin(), context.inputs().end());
      bytes_ += bytes;
      return true;
    };
    Await(context.step(), "Stage", attempt, std::move(done));
  }

  void Get(Context& context, Done done) {
    const auto attempt = [this, &context]() ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::StatusOr<bool> {
      if (tuples_.empty()) return false;
      RETURN_IF_ERROR(Output(context, tuples_.front()));
      bytes_ -= BytesOf(tuples_.front());
      tuples_.pop_front();
      return true;
    };
    Await(context.step(), "Unstage", attempt, std::move(done));
  }

  void Peek(Context& context, size_t index, Done done) {
    const auto attempt = [this, &context, index]()
                             ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::StatusOr<bool> {
      if (index >= tuples_.size()) return false;
      RETURN_IF_ERROR(Output(context, tuples_[index]));
      return true;
    };
    Await(context.step(), "StagePeek", attempt, std::move(done));
  }

  size_t size() const {
    MutexLock lock(mu_);
    return tuples_.size();
  }

  void Clear() {
    std::deque<std::vector<Tensor>> dropped;  // Freed after the lock.
    {
      MutexLock lock(mu_);
      dropped.swap(tuples_);
      bytes_ = 0;
    }
    Retry();
  }

  ResourceState Capture() const {
    ResourceState state;
    state.AddInt(static_cast<int64_t>(limits_.tuples));
    state.AddInt(static_cast<int64_t>(limits_.bytes));
    MutexLock lock(mu_);
    for (const std::vector<Tensor>& tuple : tuples_) {
      state.AddInt(static_cast<int64_t>(tuple.size()));
      state.values.insert(state.values.end(), tuple.begin(), tuple.end());
    }
    return state;
  }

  static absl::StatusOr<std::shared_ptr<StagingArea>> Load(StateReader& state) {
    StagingLimits limits = {};
    ASSIGN_OR_RETURN(limits.tuples, state.Int());
    ASSIGN_OR_RETURN(limits.bytes, state.Int());
    auto area = std::make_shared<StagingArea>(limits);
    MutexLock lock(area->mu_);
    while (!state.empty()) {
      ASSIGN_OR_RETURN(const int64_t size, state.Int());
      std::vector<Tensor>& tuple = area->tuples_.emplace_back();
      for (int64_t i = 0; i < size; ++i) {
        ASSIGN_OR_RETURN(tuple.emplace_back(), state.Next());
      }
      area->bytes_ += BytesOf(tuple);
    }
    return area;
  }

 private:
  static bool Exceeds(size_t amount, size_t limit) { return limit > 0 && amount > limit; }

  static absl::Status Output(Context& context, const std::vector<Tensor>& tuple) {
    if (tuple.size() != context.num_outputs()) {
      return InvalidArgument("Mismatch stage/unstage: ", tuple.size(), " vs. ",
                             context.num_outputs());
    }
    for (int i = 0; i < context.num_outputs(); ++i) context.set_output(i, tuple[i]);
    return absl::OkStatus();
  }

  const StagingLimits limits_;
  std::deque<std::vector<Tensor>> tuples_ ABSL_GUARDED_BY(mu_);
  size_t bytes_ ABSL_GUARDED_BY(mu_) = 0;
};

// There is no handle: each op names its area, and the first to run makes it.
class StagingOp {
 public:
  explicit StagingOp(const Attrs& attrs)
      : handle_(AddressOfNode(attrs, StagingArea::kTypeName, attrs.node_name())),
        limits_{static_cast<size_t>(attrs.Int("capacity")),
                static_cast<size_t>(attrs.Int("memory_limit"))} {}

 protected:
  absl::StatusOr<std::shared_ptr<StagingArea>> Area(const Context& context) const {
    return context.device().resources->LookupOrCreate<StagingArea>(
        handle_, [&] { return std::make_shared<StagingArea>(limits_); });
  }

 private:
  ResourceHandle handle_;
  StagingLimits limits_;
};

template <void (StagingArea::*kMove)(Context&, Done)>
struct MoveTuple : StagingOp {
  using StagingOp::StagingOp;

  void operator()(Context& context, Done done) const {
    const auto area = Area(context);
    if (!area.ok()) return done(area.status());
    ((**area).*kMove)(context, std::move(done));
  }
};

struct StagePeek : StagingOp {
  using StagingOp::StagingOp;

  void operator()(Context& context, Done done) const {
    const auto area = Area(context);
    if (!area.ok()) return done(area.status());
    const absl::StatusOr<int64_t> index = ReadScalar(context.input(0), "index");
    if (!index.ok()) return done(index.status());
    if (*index < 0) return done(InvalidArgument("index must not be negative, got ", *index));
    (*area)->Peek(context, *index, std::move(done));
  }
};

struct StageSize : StagingOp {
  using StagingOp::StagingOp;

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto area, Area(context));
    return Tensor::Scalar(static_cast<int32_t>(area->size()));
  }
};

struct StageClear : StagingOp {
  using StagingOp::StagingOp;

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const auto area, Area(context));
    area->Clear();
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterStagingOps(OpRegistry& ops) {
  RegisterResourceCodec<StagingArea>(
      "staging area", [](const auto& area) { return area->Capture(); }, StagingArea::Load);
  ops.Add<MoveTuple<&StagingArea::Put>>("Stage").Add<MoveTuple<&StagingArea::Get>>("Unstage");
  ops.Add<StagePeek>("StagePeek").Add<StageSize>("StageSize").Add<StageClear>("StageClear");
}

}  // namespace tensord
