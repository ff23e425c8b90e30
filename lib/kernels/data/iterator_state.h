#ifndef TENSORD_LIB_KERNELS_DATA_ITERATOR_STATE_H_
#define TENSORD_LIB_KERNELS_DATA_ITERATOR_STATE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/status.h"

namespace tensord {

// One item of a dataset: a tensor for each component.
using Element = std::vector<Tensor>;

// The saved position of an iterator, being written or being read. One method of the iterator does
// both, so the two cannot drift apart:
//
//   void Checkpoint(IteratorContext& context, IteratorState& state) override {
//     state.Fields(index_, offset_);
//     state.Expect(index_ >= 0 && index_ <= size_);
//   }
//
// What is read is not to be trusted. After the first error reads change nothing, and the iterator
// is discarded. The format is tensord's own, and has a version: raise it when any fields change.
class IteratorState {
 public:
  // For saving.
  IteratorState();
  // For restoring from what `Finish` gave. `bytes` outlives this object.
  explicit IteratorState(std::string_view bytes);

  bool restoring() const { return restoring_; }
  bool ok() const { return status_.ok(); }

  // Each is an int64_t, bool, string, Tensor, Element or Status.
  template <typename... Ts>
  void Fields(Ts&... fields) {
    (Field(fields), ...);
  }
  // The size of a container, whose items are to follow.
  template <typename Container>
  void Size(Container& container) {
    container.resize(Count(container.size()));
  }
  // The saved count, which is small enough to allocate for. Each item must save some field.
  size_t Count(size_t count);
  // Something that must be the same when restored, as the name of an op.
  void Tag(std::string_view tag);

  // Refuses the state unless what was read makes sense.
  void Expect(bool condition);
  void Fail(const absl::Status& why) { status_.Update(why); }

  // The first error, or else the saved bytes, which are none when restoring.
  absl::StatusOr<std::string> Finish() &&;

 private:
  void Field(int64_t& value);
  void Field(bool& value);
  void Field(std::string& value);
  void Field(Tensor& value);
  void Field(Element& value);
  void Field(absl::Status& value);

  const bool restoring_;
  std::string written_;
  std::string_view unread_;
  absl::Status status_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_ITERATOR_STATE_H_
