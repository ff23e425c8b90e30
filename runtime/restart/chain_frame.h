#ifndef TENSORD_RUNTIME_RESTART_CHAIN_FRAME_H_
#define TENSORD_RUNTIME_RESTART_CHAIN_FRAME_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tensord/lib/io/masked_crc.h"

namespace tensord {

// A part of a chain is a sequence of frames. Each has some blocks of one piece of one blob: its
// header, a mask of those blocks unless it has them all, and their bytes.

inline constexpr size_t kChainBlockBytes = 1 << 10;
inline constexpr size_t kChainPieceBytes = 1 << 20;

struct BlockMask {
  void Add(size_t block) { bits[block / 8] |= 1 << (block % 8); }
  bool Has(size_t block) const { return (bits[block / 8] >> (block % 8) & 1) != 0; }

  std::array<uint8_t, kChainPieceBytes / kChainBlockBytes / 8> bits = {};
};

// Little-endian.
struct FrameHeader {
  uint64_t blob = 0;
  uint64_t offset = 0;  // Of the piece, in bytes.
  uint32_t size = 0;    // Likewise. Only a blob's last piece and last block can be short.
  uint32_t has_mask = 0;
  uint64_t crc = 0;
};

template <typename T>
std::string_view BytesOfStruct(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// It covers the file's name, so that no part can pass for another.
inline uint32_t CrcOfFrame(std::string_view file, FrameHeader header, const BlockMask& mask,
                           std::string_view blocks) {
  header.crc = 0;
  absl::crc32c_t crc = ExtendCrc(ExtendCrc(absl::crc32c_t{0}, file), BytesOfStruct(header));
  if (header.has_mask != 0) crc = ExtendCrc(crc, BytesOfStruct(mask));
  return MaskCrc(ExtendCrc(crc, blocks));
}

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_CHAIN_FRAME_H_
