#ifndef TENSORD_PLATFORM_BUCKET_HOST_H_
#define TENSORD_PLATFORM_BUCKET_HOST_H_

#include <chrono>
#include <cstddef>

namespace tensord::bucket {

// What the program around a store decides. Both are called on the thread that uses the store.
struct Host {
  // Whether this thread's work has been cancelled for longer than `grace`.
  bool (*is_cancelled)(std::chrono::milliseconds grace) = [](std::chrono::milliseconds) {
    return false;
  };
  // Whether memory may be taken that only speeds a transfer up.
  bool (*has_room_for)(size_t bytes) = [](size_t) { return true; };
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_HOST_H_
