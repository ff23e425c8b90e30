#ifndef TENSORD_RUNTIME_LINK_TRANSFER_H_
#define TENSORD_RUNTIME_LINK_TRANSFER_H_

#include <cstdint>

#include "tensord/platform/hash.h"
#include "tensord/runtime/core/tensor_link.h"

namespace tensord {

// Names a tensor that crosses a link. Its top two bits keep the three kinds of link.proto apart.
using TransferId = uint64_t;

inline TransferId OfferedTransfer(StepId step, EdgeId edge) {
  return Hash64Combine(step, edge) | uint64_t{1} << 63;
}
inline TransferId AttachedTransfer(uint64_t number) {
  return (number << 2 >> 2) | uint64_t{1} << 62;
}

// What a tensor crosses for. Its transfer ends early when that does.
struct TransferOwner {
  enum class Kind { kStep, kCall, kReply };

  static TransferOwner Step(StepId step) { return {Kind::kStep, static_cast<uint64_t>(step)}; }
  static TransferOwner Call(uint64_t call) { return {Kind::kCall, call}; }
  static TransferOwner Reply(uint64_t call) { return {Kind::kReply, call}; }

  bool operator==(const TransferOwner& other) const { return kind == other.kind && id == other.id; }

  Kind kind = Kind::kStep;
  uint64_t id = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_LINK_TRANSFER_H_
