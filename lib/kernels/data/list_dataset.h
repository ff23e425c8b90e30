#ifndef TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_
#define TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// The elements that are its inputs, laid end to end. Each window of a dataset is one of these.
class ListDataset : public Dataset {
 public:
  // The number of inputs is a multiple of the number of components.
  explicit ListDataset(Definition definition);

  // For datasets that no kernel makes.
  static std::shared_ptr<const Kind> MakeKind(std::vector<DataType> types,
                                              std::vector<PartialShape> shapes);
  // Returns the variant.
  static absl::StatusOr<Tensor> Make(std::shared_ptr<const Kind> kind, std::vector<Tensor> tensors);

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override;
  tensorflow::NodeDef ExportNode() const override;
};

// The iterator of a dataset of known cardinality whose elements are quick to make from their index.
class IndexIterator final : public Iterator {
 public:
  using Get = absl::AnyInvocable<absl::Status(int64_t index, Element& element)>;

  IndexIterator(int64_t size, Get get) : size_(size), get_(std::move(get)) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override;
  bool IsReady() override { return index_ < size_; }
  void Checkpoint(IteratorContext& context, IteratorState& state) override;

 private:
  const int64_t size_;
  Get get_;
  int64_t index_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_
