#ifndef TENSORD_LIB_IO_MASKED_CRC_H_
#define TENSORD_LIB_IO_MASKED_CRC_H_

#include <cstdint>
#include <string_view>

#include "absl/crc/crc32c.h"

namespace tensord {

// absl::ExtendCrc32c, with the CPU's instruction for it. Abseil chooses that only when it is
// compiled, and the prebuilt library has the slow tables.
absl::crc32c_t ExtendCrc(absl::crc32c_t crc, std::string_view bytes);

// A CRC32C as records and checkpoints store it. The mask keeps the checksum of bytes that contain
// checksums from degenerating.
inline uint32_t MaskCrc(absl::crc32c_t crc) {
  const auto bits = static_cast<uint32_t>(crc);
  return ((bits >> 15) | (bits << 17)) + 0xa282ead8U;
}

inline uint32_t MaskedCrc(std::string_view bytes) {
  return MaskCrc(ExtendCrc(absl::crc32c_t{0}, bytes));
}

}  // namespace tensord

#endif  // TENSORD_LIB_IO_MASKED_CRC_H_
