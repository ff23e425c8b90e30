#ifndef TENSORD_PLATFORM_BUCKET_BUFFER_H_
#define TENSORD_PLATFORM_BUCKET_BUFFER_H_

#include <cstddef>
#include <memory>

#include "tensord/platform/bucket/result.h"

namespace tensord::bucket {

inline constexpr size_t kMebibyte = size_t{1} << 20;

enum class Direction { kUp, kDown };

// The memory of one piece of a transfer. It is reused while other pieces are under way, since fresh
// pages cost as much as the transfer, and goes back to the system with the last. Thread-safe.
class TransferBuffer {
 public:
  static Result<std::shared_ptr<TransferBuffer>> Take(size_t capacity, Direction direction);
  // Of all the process's transfers.
  static size_t BytesInUse(Direction direction);

  TransferBuffer(char* data, size_t capacity, Direction direction)
      : data_(data), capacity_(capacity), direction_(direction) {}
  TransferBuffer(const TransferBuffer&) = delete;
  TransferBuffer& operator=(const TransferBuffer&) = delete;
  ~TransferBuffer();

  char* data() const { return data_; }
  size_t capacity() const { return capacity_; }

 private:
  char* const data_;
  const size_t capacity_;
  const Direction direction_;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_BUFFER_H_
