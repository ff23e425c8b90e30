#include "tensord/lib/io/masked_crc.h"

#include "crc32c/crc32c.h"

namespace tensord {

absl::crc32c_t ExtendCrc(absl::crc32c_t crc, std::string_view bytes) {
  return absl::crc32c_t{crc32c::Extend(
      static_cast<uint32_t>(crc), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())};
}

}  // namespace tensord
