// What a parsing op asks of each example.
#ifndef TENSORD_LIB_KERNELS_INPUT_FEATURE_SET_H_
#define TENSORD_LIB_KERNELS_INPUT_FEATURE_SET_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/shape.h"
#include "tensord/lib/framework/types.h"
#include "tensord/platform/status.h"

namespace tensord {

struct FeatureSpec {
  enum class Form { kSparse, kDense, kRagged };

  Form form = Form::kDense;
  DataType dtype = DataType::kInvalid;
  DataType splits_dtype = DataType::kInvalid;  // Of a ragged feature.
  // A dense feature has one item of this shape, or any number of them if its length is variable.
  Shape item_shape;
  int64_t item_size = 0;
  bool has_variable_length = false;
};

// Features in the order of the ops' inputs and outputs: the sparse, the dense, then the ragged.
struct FeatureSpecs {
  // The names of the attrs. An op may lack the ragged ones.
  struct AttrNames {
    std::string_view sparse_types;
    std::string_view dense_types;
    std::string_view dense_shapes;
    std::string_view ragged_types;
    std::string_view splits_types;
    bool allows_variable_length;
  };
  static constexpr AttrNames kOfExample = {
      "sparse_types", "Tdense", "dense_shapes", "ragged_value_types", "ragged_split_types", true};

  // Rejects a node whose attrs disagree.
  FeatureSpecs(const Attrs& attrs, const AttrNames& names);

  int size() const { return static_cast<int>(all.size()); }

  std::vector<FeatureSpec> all;
  int num_sparse = 0;
  int num_dense = 0;
  int num_ragged = 0;
};

// Features with their keys. Immutable.
class FeatureSet {
 public:
  static constexpr int kNotWanted = -1;

  // There must be one key for each feature, and no key twice.
  static absl::StatusOr<std::shared_ptr<const FeatureSet>> Make(FeatureSpecs specs,
                                                                std::vector<std::string> keys);

  const FeatureSpecs& specs() const { return specs_; }
  const std::vector<std::string>& keys() const { return keys_; }

  int IndexOf(std::string_view key) const {
    const auto found = indices_.find(key);
    return found == indices_.end() ? kNotWanted : found->second;
  }

 private:
  FeatureSet(FeatureSpecs specs, std::vector<std::string> keys);

  const FeatureSpecs specs_;
  const std::vector<std::string> keys_;
  absl::flat_hash_map<std::string_view, int> indices_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_INPUT_FEATURE_SET_H_
