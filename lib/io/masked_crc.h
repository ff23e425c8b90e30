#ifndef TENSORD_LIB_IO_MASKED_CRC_H_
#define TENSORD_LIB_IO_MASKED_CRC_H_

#include <cstdint>
#include <string_view>

#include "absl/crc/crc32c.h"

namespace tensord {

// A CRC32C as records and checkpoints store it. The mask keeps the checksum of bytes that contain
// checksums from degenerating.
inline uint32_t MaskCrc(absl::crc32c_t crc) {
  const auto bits = static_cast<uint32_t>(crc);
  return ((bits >> 15) | (bits << 17)) + 0xa282ead8U;
}

inline uint32_t MaskedCrc(std::string_view bytes) { return MaskCrc(absl::ComputeCrc32c(bytes)); }

}  // namespace tensord

#endif  // TENSORD_LIB_IO_MASKED_CRC_H_
