#ifndef TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_
#define TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/kernels/data/dataset.h"

namespace tensord {

// A dataset whose elements are quick to make from their index.
class IndexedDataset : public Dataset {
 public:
  using Dataset::Dataset;

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const final;
  absl::Status At(IteratorContext& context, int64_t index, Element& element) const final;

  virtual int64_t size() const { return cardinality(); }
  // `index` is below the size.
  virtual absl::Status Get(IteratorContext& context, int64_t index, Element& element) const = 0;
};

// The elements that are its inputs, laid end to end. Each window of a dataset is one of these.
class ListDataset : public IndexedDataset {
 public:
  // The number of inputs is a multiple of the number of components.
  explicit ListDataset(Definition definition);

  // For datasets that no kernel makes.
  static std::shared_ptr<const Kind> MakeKind(std::vector<DataType> types,
                                              std::vector<PartialShape> shapes);
  // Returns the variant.
  static absl::StatusOr<Tensor> Make(std::shared_ptr<const Kind> kind, std::vector<Tensor> tensors);

  absl::Status Get(IteratorContext& context, int64_t index, Element& element) const override;
  tensorflow::NodeDef ExportNode() const override;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_LIST_DATASET_H_
