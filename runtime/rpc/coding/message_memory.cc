#include "tensord/runtime/rpc/coding/message_memory.h"

#include <array>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// A slice does not tell who owns its bytes, so the owners are listed by where they end.
struct Owners {
  Mutex mu;
  absl::flat_hash_map<const void*, Tensor> by_end ABSL_GUARDED_BY(mu);
};

Owners& OwnersOf(const void* end) {
  constexpr size_t kNumShards = 16;
  static absl::NoDestructor<std::array<Owners, kNumShards>> shards;
  return (*shards)[absl::HashOf(end, kNumShards) % kNumShards];
}

void Release(void* end) {
  Owners& owners = OwnersOf(end);
  Tensor block;  // It is freed after the lock.
  MutexLock lock(owners.mu);
  block = std::move(owners.by_end.extract(end).mapped());
}

}  // namespace

// It is the end that is aligned, and so the start of most tensors there.
std::optional<grpc::Slice> AllocateMessage(size_t size) {
  const size_t bytes = (size + kBlockAlignment - 1) / kBlockAlignment * kBlockAlignment;
  absl::StatusOr<Tensor> block =
      Tensor::Allocate(DataType::kFloat, {static_cast<int64_t>(bytes / sizeof(float))});
  if (!block.ok()) return std::nullopt;
  char* const end = block->mutable_data() + bytes;
  {
    Owners& owners = OwnersOf(end);
    MutexLock lock(owners.mu);
    owners.by_end.emplace(end, *std::move(block));
  }
  return grpc::Slice(end - size, size, Release, end);
}

std::optional<Tensor> FloatsAtEndOf(const grpc::Slice& message, int64_t count) {
  if (count < 0 || count > message.size() / sizeof(float)) return std::nullopt;
  Owners& owners = OwnersOf(message.end());
  MutexLock lock(owners.mu);
  const auto found = owners.by_end.find(message.end());
  if (found == owners.by_end.end()) return std::nullopt;
  const Tensor& block = found->second;
  return block.Rows(block.dim(0) - count, block.dim(0));
}

}  // namespace tensord
