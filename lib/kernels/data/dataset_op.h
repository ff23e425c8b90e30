// How a dataset op is written:
//
//   struct Take final : Dataset {
//     explicit Take(DatasetArgs& args) : Dataset(args.definition()), count(args.Int("count")) {
//       args.Require(count >= 0, "count must not be negative");
//     }
//     std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override;
//     int64_t count;
//   };
//
//   ops.Add<DatasetOp<Take>>("TakeDataset");
//
// The types and shapes come from the node's attrs. A node without them gives scalar strings.
#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_OP_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_OP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/kernels/data/dataset.h"
#include "tensord/lib/kernels/data/dataset_function.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/lib/kernels/data/dataset_memory.h"

namespace tensord {

// What is common to the kernels of all dataset ops.
class DatasetNode {
 public:
  explicit DatasetNode(const Attrs& attrs);

 private:
  friend class DatasetArgs;

  struct Range {
    int begin = 0;
    int size = 0;
  };

  const tensorflow::OpDef& signature_;
  std::shared_ptr<const Dataset::Kind> kind_;
  absl::flat_hash_map<std::string_view, Range> inputs_;
  absl::flat_hash_map<std::string_view, Callee> functions_;
  int num_sources_ = 0;
};

// What a dataset's constructor may ask, by the names in the op's signature. As with Attrs, a getter
// that fails returns an empty value and records the error, and the dataset is then discarded.
class DatasetArgs {
 public:
  DatasetArgs(const DatasetNode& node, Context& context);

  // The constructor runs only if this is OK, so its sources are all there.
  const absl::Status& status() const { return attrs_.status(); }
  void Reject(const absl::Status& why) const { attrs_.Reject(why); }
  // INVALID_ARGUMENT unless `condition` holds.
  template <typename... Parts>
  void Require(bool condition, const Parts&... message) const {
    if (!condition) Reject(InvalidArgument(message...));
  }

  // For the base class. It can be taken once.
  Dataset::Definition definition() { return std::move(definition_); }
  const Attrs& attrs() const { return attrs_; }
  const Context& context() const { return context_; }

  // For a class that serves several versions of an op, not all of which have the input.
  bool Has(std::string_view input) const { return node_.inputs_.contains(input); }
  // Empty if the op has no such input.
  absl::Span<const Tensor> List(std::string_view input) const;
  // The op has this input, and it is not a list.
  const Tensor& Input(std::string_view input) const { return List(input).front(); }

  // These inputs must be scalars.
  int64_t Int(std::string_view input) const;
  float Float(std::string_view input) const;
  std::string String(std::string_view input) const;
  // False if the op has no such input.
  bool Flag(std::string_view input) const;
  // A vector, or a scalar that stands for one.
  std::vector<std::string> Strings(std::string_view input) const;
  std::vector<int64_t> Ints(std::string_view input) const;

  DatasetFunction Function(std::string_view attr, std::string_view captured_input) const;

 private:
  // Null unless it is a scalar.
  const Tensor* Scalar(std::string_view input) const;
  const Tensor& Vector(std::string_view input) const;

  const DatasetNode& node_;
  const Context& context_;
  const Attrs attrs_;
  Dataset::Definition definition_;
};

// The kernel that makes a D.
template <typename D>
struct DatasetOp {
  explicit DatasetOp(const Attrs& attrs) : node(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    DatasetArgs args(node, context);
    RETURN_IF_ERROR(args.status());
    DatasetPtr dataset(static_cast<const Dataset*>(new D(args)));  // One deleter serves all types.
    RETURN_IF_ERROR(args.status());
    return WrapDataset(WithKeptMemory(context.device(), std::move(dataset)));
  }

  DatasetNode node;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_OP_H_
