#include "tensord/lib/kernels/state/mutex_ops.h"

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/state/queue.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {
namespace {

// A queue that holds one token while the mutex is free.
class GraphMutex : public Queue {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow12_GLOBAL__N_15MutexE";

  explicit GraphMutex(const std::string& name) : Queue(name, QueueSpec()) { Unlock(); }

  // There is always room, so this ends at once.
  void Unlock() {
    Enqueue(StepContext(), {Tuple()}, [](const absl::Status& /*ok*/) {});
  }
};

// Unlocks when its last tensor goes, so also when its step fails.
class HeldLock final : public VariantValue {
 public:
  explicit HeldLock(std::weak_ptr<GraphMutex> mutex) : mutex_(std::move(mutex)) {}
  ~HeldLock() override {
    if (const std::shared_ptr<GraphMutex> mutex = mutex_.lock()) mutex->Unlock();
  }

  absl::StatusOr<EncodedVariant> Encode() const override {
    return InvalidArgument("A mutex lock cannot leave its task");
  }

 private:
  const std::weak_ptr<GraphMutex> mutex_;
};

struct MutexV2 : HandleOp {
  explicit MutexV2(const Attrs& attrs) : HandleOp(attrs, GraphMutex::kTypeName) {}
};

struct Lock {
  void operator()(Context& context, Done done) const {
    const absl::StatusOr<std::shared_ptr<GraphMutex>> mutex = FindOrCreate(context);
    if (!mutex.ok()) return done(mutex.status());
    (*mutex)->Dequeue(
        context.step(), 1, Queue::ShortBatch::kFail,
        [&context, weak = std::weak_ptr(*mutex),
         done = std::move(done)](const absl::StatusOr<std::vector<Tuple>>& token) mutable {
          if (!token.ok()) return done(token.status());
          context.set_output(0, Tensor::Scalar(Variant(std::make_shared<HeldLock>(weak))));
          done(absl::OkStatus());
        });
  }

  static absl::StatusOr<std::shared_ptr<GraphMutex>> FindOrCreate(const Context& context) {
    ASSIGN_OR_RETURN(const ResourceHandle* handle, LocalHandle(context, context.input(0)));
    return context.device().resources->LookupOrCreate<GraphMutex>(
        *handle, [&] { return std::make_shared<GraphMutex>(handle->address().name); });
  }
};

struct ConsumeLock {
  absl::Status operator()(Context& context) const {
    const Tensor lock = context.TakeInput(0);
    if (lock.rank() != 0 ||
        dynamic_cast<const HeldLock*>(lock.scalar<Variant>().value().get()) == nullptr) {
      return InvalidArgument("Expected input to be the scalar output of MutexLock");
    }
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterMutexOps(OpRegistry& ops) {
  // No step that holds a lock outlives its process.
  RegisterResourceCodec<GraphMutex>(
      "mutex", [](const auto& /*mutex*/) { return ResourceState(); },
      [](StateReader& state) { return std::make_shared<GraphMutex>(state.name()); });
  ops.Add<MutexV2>("MutexV2").Add<Lock>("MutexLock").Add<ConsumeLock>("ConsumeMutexLock");
}

}  // namespace tensord
