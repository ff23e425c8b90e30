// Moves a large variable to and from a checkpoint piece by piece, with no second copy of it. Steps
// that use it meanwhile wait only while one piece is copied in memory, and never for the disk.
#ifndef TENSORD_LIB_KERNELS_STORAGE_LIVE_TABLE_H_
#define TENSORD_LIB_KERNELS_STORAGE_LIVE_TABLE_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/lib/framework/variable.h"
#include "tensord/platform/status.h"

namespace tensord {

// The value that a variable has now, with the sparse updates that it gets from now on. Any other
// change to the variable goes to a fresh buffer, as for every value that has been read.
class LiveTable {
 public:
  // Null unless the variable holds so many numbers that a copy would matter.
  static std::unique_ptr<LiveTable> OfLarge(const VariableRef& variable);

  LiveTable(const LiveTable&) = delete;
  LiveTable& operator=(const LiveTable&) = delete;
  ~LiveTable();

  DataType dtype() const { return variable_->dtype(); }
  const Shape& shape() const { return shape_; }

  // No update is half done in what it copies.
  void CopyOut(int64_t offset, absl::Span<char> bytes) const;
  // Changes the variable as a sparse update would. ABORTED if it has been given another shape.
  absl::Status CopyIn(int64_t offset, std::string_view bytes);

 private:
  // The variable is locked.
  explicit LiveTable(VariableRef variable);

  const VariableRef variable_;
  const Shape shape_;
  Tensor share_;  // Guarded by the variable's mutex.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STORAGE_LIVE_TABLE_H_
