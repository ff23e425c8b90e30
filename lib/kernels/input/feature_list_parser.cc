#include "tensord/lib/kernels/input/feature_list_parser.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/input/batch_parser.h"
#include "tensord/lib/kernels/input/example_wire.h"

namespace tensord {
namespace {

using Form = FeatureSpec::Form;

// A step is one Feature of a list.
class FeatureListParser final : public BatchParser {
 public:
  FeatureListParser(const FeatureSet& features, const ExampleBatch& batch,
                    absl::FunctionRef<bool(int)> may_be_missing)
      : BatchParser(features, batch, NumResults(features.specs())),
        may_be_missing_(may_be_missing),
        cells_(batch.size() * specs_.size()) {}

 private:
  // One feature list of one example.
  struct Cell {
    std::optional<std::string_view> list;
    std::vector<example_wire::Values> steps;
    int64_t first = 0;  // Where its values go, if the list is not dense.
  };
  // One feature list over the whole batch.
  struct Extent {
    std::vector<int64_t> lengths;
    int64_t most_steps = 0;
    int64_t longest_step = 0;
    int64_t total = 0;
  };

  static int NumResults(const FeatureSpecs& specs) {
    return 3 * specs.num_sparse + 2 * specs.num_dense + 3 * specs.num_ragged;
  }

  Cell& CellAt(int64_t example, int f) { return cells_[example * specs_.size() + f]; }

  absl::Status Scan(int64_t example) override {
    const auto keep = [&](std::string_view key, std::string_view list) {
      const int f = features_.IndexOf(key);
      if (f != FeatureSet::kNotWanted) CellAt(example, f).list = list;
    };
    if (!example_wire::ForEachEntry(batch_[example], example_wire::Map::kFeatureLists, keep)) {
      return batch_.Malformed(example);
    }
    for (int f = 0; f < specs_.size(); ++f) RETURN_IF_ERROR(ScanSteps(example, f));
    return absl::OkStatus();
  }

  absl::Status ScanSteps(int64_t example, int f) {
    const FeatureSpec& spec = specs_.all[f];
    const std::string_view key = features_.keys()[f];
    Cell& cell = CellAt(example, f);
    if (!cell.list) {
      if (spec.form != Form::kDense || may_be_missing_(f - specs_.num_sparse))
        return absl::OkStatus();
      return batch_.Error(
          example, "Feature list '", key,
          "' is required but could not be found.  Did you mean to include it in "
          "feature_list_dense_missing_assumed_empty or feature_list_dense_defaults?");
    }
    const auto add_step = [&](uint64_t tag, std::string_view feature) {
      return tag != example_wire::Tag(1) ||
             example_wire::ReadFeature(feature, cell.steps.emplace_back());
    };
    if (!example_wire::ForEachField(*cell.list, add_step)) return batch_.Malformed(example);
    for (const example_wire::Values& step : cell.steps) {
      const int64_t index = &step - cell.steps.data();
      if (step.dtype != spec.dtype && step.dtype != DataType::kInvalid) {
        return batch_.Error(example, "Feature list: ", key, ", Index: ", index,
                            ".  Data types don't match. Expected type: ", spec.dtype,
                            "  Feature is: ", ListTypeName(step.dtype), "_list");
      }
      if (spec.form == Form::kDense && step.count != spec.item_size) {
        return batch_.Error(example, "Key: ", key, ", Index: ", index, ".  Number of ",
                            ListTypeName(spec.dtype),
                            " values != expected.  values size: ", step.count,
                            " but output shape: ", spec.item_shape);
      }
    }
    return absl::OkStatus();
  }

  // Lays the examples' values end to end.
  Extent Place(int f) {
    Extent extent;
    for (int64_t example = 0; example < batch_.size(); ++example) {
      Cell& cell = CellAt(example, f);
      cell.first = extent.total;
      extent.lengths.push_back(static_cast<int64_t>(cell.steps.size()));
      extent.most_steps = std::max(extent.most_steps, extent.lengths.back());
      for (const example_wire::Values& step : cell.steps) {
        extent.total += step.count;
        extent.longest_step = std::max(extent.longest_step, step.count);
      }
    }
    return extent;
  }

  absl::Status AllocateSparse(int f) override {
    const Extent extent = Place(f);
    return AllocateSparseTensor(f, extent.total, {extent.most_steps, extent.longest_step});
  }

  absl::Status AllocateDense(int f) override {
    const Extent extent = Place(f);
    const FeatureSpec& spec = specs_.all[f];
    const int result = 2 * specs_.num_sparse + f;
    Shape shape = spec.item_shape;
    shape.Insert(0, extent.most_steps);
    ASSIGN_OR_RETURN(results_[result], Tensor::Zeros(spec.dtype, batch_.Batched(shape)));
    columns_[f].values = results_[result].mutable_data();
    columns_[f].width = extent.most_steps * spec.item_size;
    ASSIGN_OR_RETURN(const Tensor lengths, CopyToVector<int64_t>(extent.lengths));
    results_[result + specs_.num_dense] = lengths.Reshaped(batch_.Batched({}));
    return absl::OkStatus();
  }

  absl::Status AllocateRagged(int f) override {
    const Extent extent = Place(f);
    const int result = 2 * specs_.num_sparse + specs_.num_dense + f;
    std::vector<int64_t> outer = {0};
    std::vector<int64_t> inner = {0};
    for (int64_t example = 0; example < batch_.size(); ++example) {
      outer.push_back(outer.back() + extent.lengths[example]);
      for (const example_wire::Values& step : CellAt(example, f).steps) {
        inner.push_back(inner.back() + step.count);
      }
    }
    const DataType dtype = specs_.all[f].splits_dtype;
    // A lone example's outer splits are a scalar that means nothing.
    ASSIGN_OR_RETURN(results_[result + specs_.num_ragged],
                     batch_.is_batched() ? MakeIntegers(dtype, {batch_.size() + 1}, outer)
                                         : Tensor::Zeros(dtype, {}));
    ASSIGN_OR_RETURN(results_[result + 2 * specs_.num_ragged],
                     MakeIntegers(dtype, {outer.back() + 1}, inner));
    return AllocateValues(f, result, {extent.total});
  }

  absl::Status Fill(int64_t example) override {
    for (int f = 0; f < specs_.size(); ++f) {
      const Cell& cell = CellAt(example, f);
      int64_t first = specs_.all[f].form == Form::kDense ? example * columns_[f].width : cell.first;
      for (const example_wire::Values& step : cell.steps) {
        if (!example_wire::Decode(step, columns_[f].values, first))
          return batch_.Malformed(example);
        first += step.count;
      }
      if (specs_.all[f].form == Form::kSparse) WriteIndices(example, cell, columns_[f]);
    }
    return absl::OkStatus();
  }

  void WriteIndices(int64_t example, const Cell& cell, const Column& column) const {
    int64_t* index = column.indices + cell.first * (batch_.is_batched() ? 3 : 2);
    for (const example_wire::Values& step : cell.steps) {
      for (int64_t i = 0; i < step.count; ++i) {
        if (batch_.is_batched()) *index++ = example;
        *index++ = &step - cell.steps.data();
        *index++ = i;
      }
    }
  }

  const absl::FunctionRef<bool(int)> may_be_missing_;
  std::vector<Cell> cells_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> ParseFeatureLists(const FeatureSet& features,
                                                      const ExampleBatch& batch,
                                                      absl::FunctionRef<bool(int)> may_be_missing,
                                                      ThreadPool& pool) {
  return FeatureListParser(features, batch, may_be_missing).Parse(pool);
}

}  // namespace tensord
