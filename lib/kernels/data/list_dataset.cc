#include "tensord/lib/kernels/data/list_dataset.h"

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/kernels/data/dataset_graph.h"

namespace tensord {
namespace {

class IndexIterator final : public Iterator {
 public:
  explicit IndexIterator(const IndexedDataset& dataset)
      : dataset_(dataset), size_(dataset.size()) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    if (index_ >= size_) return false;
    RETURN_IF_ERROR(dataset_.Get(context, index_++, element));
    return true;
  }

  bool IsReady() override { return index_ < size_; }

  void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
    state.Fields(index_);
    state.Expect(index_ >= 0 && index_ <= size_);
  }

 private:
  const IndexedDataset& dataset_;
  const int64_t size_;
  int64_t index_ = 0;
};

}  // namespace

std::unique_ptr<Iterator> IndexedDataset::MakeIterator(IteratorContext& /*context*/) const {
  return std::make_unique<IndexIterator>(*this);
}

absl::Status IndexedDataset::At(IteratorContext& context, int64_t index, Element& element) const {
  RETURN_IF_ERROR(CheckIndex(context, index));
  return index < size() ? Get(context, index, element) : IndexOutOfRange(index, size());
}

ListDataset::ListDataset(Definition definition) : IndexedDataset(std::move(definition)) {
  set_cardinality(static_cast<int64_t>(this->definition().inputs.size() / types().size()));
}

std::shared_ptr<const Dataset::Kind> ListDataset::MakeKind(std::vector<DataType> types,
                                                           std::vector<PartialShape> shapes) {
  auto kind = std::make_shared<Kind>();
  kind->node.set_op("ListDataset");
  auto& attrs = *kind->node.mutable_attr();
  for (const DataType type : types) attrs["output_types"].mutable_list()->add_type(ToProto(type));
  for (const PartialShape& shape : shapes) {
    EncodeShape(shape, *attrs["output_shapes"].mutable_list()->add_shape());
  }
  kind->types = std::move(types);
  kind->shapes = std::move(shapes);
  return kind;
}

absl::StatusOr<Tensor> ListDataset::Make(std::shared_ptr<const Kind> kind,
                                         std::vector<Tensor> tensors) {
  Definition definition;
  ASSIGN_OR_RETURN(definition.depth, DepthAbove(tensors));
  definition.kind = std::move(kind);
  definition.inputs = std::move(tensors);
  return WrapDataset(std::make_shared<ListDataset>(std::move(definition)));
}

absl::Status ListDataset::Get(IteratorContext& /*context*/, int64_t index, Element& element) const {
  const auto width = static_cast<int64_t>(types().size());
  const auto first = definition().inputs.begin() + index * width;
  element.assign(first, first + width);
  return absl::OkStatus();
}

tensorflow::NodeDef ListDataset::ExportNode() const {
  tensorflow::NodeDef node = Dataset::ExportNode();
  if (op() != "ListDataset") return node;
  tensorflow::AttrValue::ListValue& types = *(*node.mutable_attr())["Tinput_types"].mutable_list();
  types.Clear();
  for (const Tensor& input : definition().inputs) types.add_type(ToProto(input.dtype()));
  return node;
}

}  // namespace tensord
