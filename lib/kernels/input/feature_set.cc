#include "tensord/lib/kernels/input/feature_set.h"

#include <cstddef>
#include <utility>

namespace tensord {
namespace {

absl::Status SetDenseShape(const PartialShape& shape, bool allows_variable_length,
                           FeatureSpec& spec) {
  if (!shape) return InvalidArgument("has an unknown rank");
  spec.has_variable_length = allows_variable_length && shape->rank() > 0 && (*shape)[0] == -1;
  spec.item_shape = shape->Sub(spec.has_variable_length ? 1 : 0, shape->rank());
  spec.item_size = spec.item_shape.num_elements();
  if (spec.item_size < 0) return InvalidArgument("has unknown inner dimensions: ", *shape);
  return absl::OkStatus();
}

}  // namespace

FeatureSpecs::FeatureSpecs(const Attrs& attrs, const AttrNames& names) {
  const auto add = [&](std::string_view types, FeatureSpec::Form form) {
    const int before = size();
    for (const DataType dtype : attrs.TypeList(types)) {
      all.emplace_back().form = form;
      all.back().dtype = dtype;
    }
    return size() - before;
  };
  const auto has_one_each = [&](std::string_view attr, size_t length, int count) {
    if (length == static_cast<size_t>(count)) return true;
    attrs.Reject(InvalidArgument(attr, " has ", length, " entries for ", count, " features"));
    return false;
  };

  num_sparse = add(names.sparse_types, FeatureSpec::Form::kSparse);
  num_dense = add(names.dense_types, FeatureSpec::Form::kDense);
  const std::vector<PartialShape> shapes = attrs.Shapes(names.dense_shapes);
  if (!has_one_each(names.dense_shapes, shapes.size(), num_dense)) return;
  for (int i = 0; i < num_dense; ++i) {
    attrs.Reject(
        WithPrefix(absl::StrCat(names.dense_shapes, "[", i, "] "),
                   SetDenseShape(shapes[i], names.allows_variable_length, all[num_sparse + i])));
  }

  if (!attrs.Has(names.ragged_types)) return;
  num_ragged = add(names.ragged_types, FeatureSpec::Form::kRagged);
  const std::vector<DataType> splits = attrs.TypeList(names.splits_types);
  if (!has_one_each(names.splits_types, splits.size(), num_ragged)) return;
  for (int i = 0; i < num_ragged; ++i) all[num_sparse + num_dense + i].splits_dtype = splits[i];
}

FeatureSet::FeatureSet(FeatureSpecs specs, std::vector<std::string> keys)
    : specs_(std::move(specs)), keys_(std::move(keys)) {}

absl::StatusOr<std::shared_ptr<const FeatureSet>> FeatureSet::Make(FeatureSpecs specs,
                                                                   std::vector<std::string> keys) {
  if (keys.size() != specs.all.size()) {
    return InvalidArgument("Expected a key for each of ", specs.size(), " features, got ",
                           keys.size());
  }
  std::shared_ptr<FeatureSet> set(new FeatureSet(std::move(specs), std::move(keys)));
  // A sparse table has fewer collisions, and this one is read for every entry of every example.
  set->indices_.reserve(2 * set->keys_.size());
  for (int i = 0; i < set->specs_.size(); ++i) {
    if (!set->indices_.emplace(set->keys_[i], i).second) {
      return InvalidArgument("The feature '", set->keys_[i], "' is asked for twice");
    }
  }
  return set;
}

}  // namespace tensord
