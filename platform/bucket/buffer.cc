#include "tensord/platform/bucket/buffer.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <mutex>

namespace tensord::bucket {
namespace {

constexpr size_t kMostIdleBytes = 32 * kMebibyte;

struct Block {
  char* data;
  size_t capacity;
};

struct Blocks {
  static Blocks& Get() {
    static Blocks& blocks = *new Blocks;
    return blocks;
  }

  size_t& InUse(Direction direction) { return direction == Direction::kUp ? up : down; }

  std::mutex mu;  // Guards the rest.
  size_t up = 0;
  size_t down = 0;
  size_t idle_bytes = 0;
  std::deque<Block> idle;  // The oldest first.
};

}  // namespace

Result<std::shared_ptr<TransferBuffer>> TransferBuffer::Take(size_t capacity, Direction direction) {
  Blocks& blocks = Blocks::Get();
  const std::lock_guard lock(blocks.mu);
  const auto idle = std::find_if(blocks.idle.begin(), blocks.idle.end(),
                                 [&](const Block& block) { return block.capacity == capacity; });
  void* data = nullptr;
  if (idle != blocks.idle.end()) {
    data = idle->data;
    blocks.idle_bytes -= capacity;
    blocks.idle.erase(idle);
  } else {
    data = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      return Error(Code::kResourceExhausted, "no memory for a buffer of ", capacity, " bytes");
    }
    // But for an upload's start, which is all that a small file touches.
    const size_t start = direction == Direction::kUp ? std::min(capacity, 2 * kMebibyte) : 0;
    madvise(static_cast<char*>(data) + start, capacity - start, MADV_HUGEPAGE);
  }
  blocks.InUse(direction) += capacity;
  return std::make_shared<TransferBuffer>(static_cast<char*>(data), capacity, direction);
}

size_t TransferBuffer::BytesInUse(Direction direction) {
  Blocks& blocks = Blocks::Get();
  const std::lock_guard lock(blocks.mu);
  return blocks.InUse(direction);
}

TransferBuffer::~TransferBuffer() {
  Blocks& blocks = Blocks::Get();
  const std::lock_guard lock(blocks.mu);
  blocks.InUse(direction_) -= capacity_;
  blocks.idle.push_back({data_, capacity_});
  blocks.idle_bytes += capacity_;
  while (blocks.idle_bytes > std::min(kMostIdleBytes, blocks.up + blocks.down)) {
    const Block oldest = blocks.idle.front();
    munmap(oldest.data, oldest.capacity);
    blocks.idle_bytes -= oldest.capacity;
    blocks.idle.pop_front();
  }
}

}  // namespace tensord::bucket
