#ifndef TENSORD_PLATFORM_RANDOM_H_
#define TENSORD_PLATFORM_RANDOM_H_

#include <cstdint>

namespace tensord {

// Never zero, and different in each process. For ids and seeds, not for secrets.
uint64_t RandomId();

}  // namespace tensord

#endif  // TENSORD_PLATFORM_RANDOM_H_
