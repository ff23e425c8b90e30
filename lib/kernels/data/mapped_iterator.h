#ifndef TENSORD_LIB_KERNELS_DATA_MAPPED_ITERATOR_H_
#define TENSORD_LIB_KERNELS_DATA_MAPPED_ITERATOR_H_

#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset_function.h"

namespace tensord {

// Reads the dataset that a function returns. The saved state has the arguments and not the dataset,
// whose captured resources may have other names by the time that it is restored.
class MappedIterator final : public Iterator {
 public:
  // If `args` is an error, that is all the iterator gives. `function` outlives it.
  MappedIterator(const DatasetFunction& function, absl::StatusOr<Element> args);

  // Calls the function, as the first Next would. After a failure the iterator is empty.
  absl::Status Start(IteratorContext& context);

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override;
  bool IsReady() override { return cursor_.IsReady(); }
  void Checkpoint(IteratorContext& context, IteratorState& state) override;

 private:
  const DatasetFunction& function_;
  absl::Status error_;
  Element args_;
  bool is_started_ = false;
  DatasetPtr dataset_;
  Cursor cursor_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_MAPPED_ITERATOR_H_
