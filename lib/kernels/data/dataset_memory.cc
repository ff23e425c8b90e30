#include "tensord/lib/kernels/data/dataset_memory.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// A stored tensor is one message, and a cache may be larger.
constexpr size_t kBytesPerPiece = 16 << 20;

std::atomic<bool> keeps_memories = false;  // Set before any step.

absl::StatusOr<std::string> Transfer(const Dataset& dataset, IteratorState state) {
  state.Tag(dataset.op());
  dataset.CheckpointMemory(state);
  return std::move(state).Finish();
}

absl::StatusOr<std::string> SaveMemory(const Dataset& dataset) {
  return CatchExceptions([&] { return Transfer(dataset, IteratorState()); });
}

absl::Status RestoreMemory(const Dataset& dataset, std::string_view saved) {
  return Transfer(dataset, IteratorState(saved)).status();
}

class Memory final : public Resource {
 public:
  static constexpr std::string_view kTypeName = kDatasetMemoryType;

  explicit Memory(DatasetPtr dataset) : dataset_(std::move(dataset)) {}
  explicit Memory(absl::StatusOr<std::string> inherited) : inherited_(std::move(inherited)) {}

  absl::StatusOr<DatasetPtr> Recall(DatasetPtr remade) {
    MutexLock lock(mu_);
    if (dataset_ != nullptr) return dataset_;
    RETURN_IF_ERROR(inherited_.status());
    RETURN_IF_ERROR(RestoreMemory(*remade, *inherited_));
    inherited_ = std::string();
    dataset_ = std::move(remade);
    return dataset_;
  }

  // A failure is stored too, so that the dataset fails, and does not begin again.
  ResourceState Capture() const {
    MutexLock lock(mu_);
    const absl::StatusOr<std::string> saved = dataset_ ? SaveMemory(*dataset_) : inherited_;
    ResourceState state;
    state.values.push_back(Tensor::Scalar(std::string(saved.status().message())));
    for (size_t at = 0; saved.ok() && at < saved->size(); at += kBytesPerPiece) {
      state.values.push_back(Tensor::Scalar(saved->substr(at, kBytesPerPiece)));
    }
    return state;
  }

  static absl::StatusOr<std::shared_ptr<Memory>> Load(StateReader& state) {
    ASSIGN_OR_RETURN(const Tensor failure, state.Next(DataType::kString, 0));
    absl::StatusOr<std::string> saved = std::string();
    if (state.empty()) saved = FailedPrecondition(failure.scalar<std::string>());
    while (!state.empty()) {
      ASSIGN_OR_RETURN(const Tensor piece, state.Next(DataType::kString, 0));
      *saved += piece.scalar<std::string>();
    }
    return std::make_shared<Memory>(std::move(saved));
  }

 private:
  mutable Mutex mu_;
  DatasetPtr dataset_ ABSL_GUARDED_BY(mu_);  // Null until it is recalled.
  absl::StatusOr<std::string> inherited_ ABSL_GUARDED_BY(mu_);
};

// The resource has the plain pointer, so that it does not own its own handle.
struct Keeper {
  void operator()(const Dataset* /*dataset*/) { *this = {}; }

  DatasetPtr plain;
  ResourceHandle memory;
};

DatasetPtr Keep(DatasetPtr plain, ResourceHandle memory) {
  const Dataset* const dataset = plain.get();
  return {dataset, Keeper{std::move(plain), std::move(memory)}};
}

std::shared_ptr<Memory> FindMemory(const Device& device, const ResourceHandle& handle) {
  if (device.resources == nullptr || handle.address().device != device.name) return nullptr;
  return device.resources->Lookup<Memory>(handle).value_or(nullptr);
}

}  // namespace

void KeepDatasetMemories() {
  RegisterResourceCodec<Memory>(
      "dataset memory", [](const auto& memory) { return memory->Capture(); }, Memory::Load);
  keeps_memories = true;
}

bool KeepsDatasetMemories() { return keeps_memories; }

DatasetPtr WithKeptMemory(const Device& device, DatasetPtr dataset) {
  if (!keeps_memories || !dataset->has_memory() || device.resources == nullptr) return dataset;
  // Random, since a checkpoint may bring the name to another job.
  ResourceHandle handle({device.name,
                         device.resources->default_container(),
                         PrivateResourceName(absl::StrCat("dataset ", RandomId())),
                         std::string(Memory::kTypeName),
                         {}},
                        device.resources);
  const auto make = [&] { return std::make_shared<Memory>(dataset); };
  device.resources->LookupOrCreate<Memory>(handle, make).IgnoreError();  // The name is new.
  return Keep(std::move(dataset), std::move(handle));
}

const ResourceHandle* MemoryHandleOf(const DatasetPtr& dataset) {
  const auto* const keeper = std::get_deleter<Keeper>(dataset);
  return keeper != nullptr ? &keeper->memory : nullptr;
}

absl::StatusOr<DatasetPtr> Recall(const Device& device, const ResourceHandle& memory,
                                  DatasetPtr remade) {
  const std::shared_ptr<Memory> found = FindMemory(device, memory);
  const auto* const keeper = std::get_deleter<Keeper>(remade);
  if (found == nullptr || keeper == nullptr) return remade;
  absl::StatusOr<DatasetPtr> plain = found->Recall(keeper->plain);
  RETURN_IF_ERROR(WithPrefix("The dataset has not outlived its task's restart: ", plain.status()));
  return Keep(*std::move(plain), memory);
}

absl::Status WithoutForgetting(const Dataset& root, absl::FunctionRef<absl::Status()> restore) {
  std::vector<std::pair<const Dataset*, absl::StatusOr<std::string>>> before;
  root.Walk([&](const Dataset& each) {
    if (each.has_memory()) before.emplace_back(&each, SaveMemory(each));
  });
  RETURN_IF_ERROR(restore());
  for (const auto& [dataset, saved] : before) {
    RETURN_IF_ERROR(saved.ok() ? RestoreMemory(*dataset, *saved) : saved.status());
  }
  return absl::OkStatus();
}

}  // namespace tensord
