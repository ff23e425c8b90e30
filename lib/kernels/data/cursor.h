#ifndef TENSORD_LIB_KERNELS_DATA_CURSOR_H_
#define TENSORD_LIB_KERNELS_DATA_CURSOR_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// How an iterator reads another dataset. It owns that dataset's iterator, and drops it at the end,
// after which it is closed. It notices cancellation, so a loop around Next need not, and it checks
// that elements have the dataset's types.
class Cursor {
 public:
  // Closed.
  Cursor() = default;
  Cursor(IteratorContext& context, DatasetPtr dataset) { Open(context, std::move(dataset)); }
  // For an iterator that gives elements of the types of `dataset`, which outlives the cursor.
  Cursor(const Dataset& dataset, std::unique_ptr<Iterator> iterator)
      : dataset_(DatasetPtr(), &dataset), iterator_(std::move(iterator)) {}
  Cursor(Cursor&& other) noexcept = default;
  Cursor& operator=(Cursor&& other) noexcept;
  ~Cursor() { Close(); }

  // Starts over.
  void Open(IteratorContext& context, DatasetPtr dataset);
  void Close();
  bool is_open() const { return iterator_ != nullptr; }

  // As Iterator's, but it clears `element` first, and a closed cursor is at the end.
  absl::StatusOr<bool> Next(IteratorContext& context, Element& element);
  bool IsReady() { return is_open() && iterator_->IsReady(); }

  // To restore an open cursor into a closed one, it opens `dataset`, unless that is null.
  void Checkpoint(IteratorContext& context, IteratorState& state, const DatasetPtr& dataset);
  // The same for the root of a pipeline, with what its datasets keep.
  void CheckpointRoot(IteratorContext& context, IteratorState& state, const DatasetPtr& dataset);

 private:
  DatasetPtr dataset_;
  std::unique_ptr<Iterator> iterator_;
};

// The base of an iterator that reads the first source of its dataset, a D.
template <typename D>
class SourceReader : public Iterator {
 public:
  SourceReader(IteratorContext& context, const D& dataset)
      : dataset_(dataset), input_(context, dataset.source()) {}

  void Checkpoint(IteratorContext& context, IteratorState& state) override {
    input_.Checkpoint(context, state, dataset_.source());
  }

 protected:
  const D& dataset_;
  Cursor input_;
};

// "(float, int32)"
std::string TypesText(absl::Span<const DataType> types);

// INVALID_ARGUMENT unless the element has these types. The error says that it is from `origin`.
absl::Status CheckTypes(const Element& element, absl::Span<const DataType> types,
                        std::string_view origin);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_CURSOR_H_
