#include "tensord/lib/kernels/input/example_parser.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/input/batch_parser.h"
#include "tensord/lib/kernels/input/example_wire.h"

namespace tensord {
namespace {

using Form = FeatureSpec::Form;

class FeatureParser final : public BatchParser {
 public:
  FeatureParser(const FeatureSet& features, const ExampleBatch& batch,
                absl::Span<const Tensor> defaults)
      : BatchParser(features, batch, NumResults(features.specs())),
        defaults_(defaults),
        cells_(batch.size() * specs_.size()) {}

 private:
  // One feature of one example.
  struct Cell {
    example_wire::Values values;
    int64_t first = 0;  // Where they go, if the feature is not dense.
  };

  static int NumResults(const FeatureSpecs& specs) {
    return 3 * specs.num_sparse + specs.num_dense + 2 * specs.num_ragged;
  }

  Cell* CellsOf(int64_t example) { return cells_.data() + example * specs_.size(); }
  const Tensor& DefaultOf(int f) const { return defaults_[f - specs_.num_sparse]; }

  template <typename... Parts>
  absl::Status Error(int64_t example, int f, const Parts&... parts) const {
    return batch_.Error(example, "Key: ", features_.keys()[f], ", Index: ", example, ".  ",
                        parts...);
  }
  absl::Status Malformed(int64_t example, int f) const {
    return Error(example, f, "Can't parse serialized Example.");
  }

  absl::Status Scan(int64_t example) override {
    Cell* const cells = CellsOf(example);
    // Until all the entries are seen, a cell's list stands for its whole Feature.
    const auto keep = [&](std::string_view key, std::string_view feature) {
      const int f = features_.IndexOf(key);
      if (f == FeatureSet::kNotWanted) return;
      if (!feature.empty() || specs_.all[f].form != Form::kDense) cells[f].values.list = feature;
    };
    if (!example_wire::ForEachEntry(batch_[example], example_wire::Map::kFeatures, keep)) {
      return batch_.Malformed(example);
    }
    for (int f = 0; f < specs_.size(); ++f) {
      example_wire::Values& values = cells[f].values;
      if (!example_wire::ReadFeature(values.list, values)) return Malformed(example, f);
      if (!Fits(values, f)) return Misfit(values, example, f);
    }
    return absl::OkStatus();
  }

  bool Fits(const example_wire::Values& values, int f) const {
    const FeatureSpec& spec = specs_.all[f];
    if (values.dtype == DataType::kInvalid) {
      return spec.form != Form::kDense || DefaultOf(f).num_elements() > 0;
    }
    if (values.dtype != spec.dtype) return false;
    if (spec.form != Form::kDense || values.count == spec.item_size) return true;
    return spec.has_variable_length && spec.item_size > 0 && values.count % spec.item_size == 0;
  }

  absl::Status Misfit(const example_wire::Values& values, int64_t example, int f) const {
    const FeatureSpec& spec = specs_.all[f];
    if (values.dtype == DataType::kInvalid) {
      return batch_.Error(example, "Feature: ", features_.keys()[f], " (data type: ", spec.dtype,
                          ") is required but could not be found.");
    }
    if (values.dtype != spec.dtype) {
      return Error(example, f, "Data types don't match. Expected type: ", spec.dtype,
                   ", Actual type: ", values.dtype);
    }
    if (spec.has_variable_length) {
      return Error(example, f, "Number of ", ListTypeName(spec.dtype),
                   " values is not a multiple of stride length. Saw ", values.count,
                   " values for items of shape ", spec.item_shape);
    }
    return Error(example, f, "Number of ", ListTypeName(spec.dtype),
                 " values != expected.  Values size: ", values.count,
                 " but output shape: ", spec.item_shape);
  }

  struct Extent {
    int64_t total = 0;
    int64_t longest = 0;
  };

  // Lays the examples' values end to end.
  Extent Place(int f) {
    Extent extent;
    for (int64_t example = 0; example < batch_.size(); ++example) {
      Cell& cell = CellsOf(example)[f];
      cell.first = extent.total;
      extent.total += cell.values.count;
      extent.longest = std::max(extent.longest, cell.values.count);
    }
    return extent;
  }

  absl::Status AllocateDense(int f) override {
    const FeatureSpec& spec = specs_.all[f];
    Shape shape = spec.item_shape;
    columns_[f].width = spec.item_size;
    if (spec.has_variable_length) {
      columns_[f].width = Place(f).longest;
      shape.Insert(0, columns_[f].width / std::max<int64_t>(spec.item_size, 1));
    }
    return AllocateValues(f, 2 * specs_.num_sparse + f, batch_.Batched(std::move(shape)));
  }

  absl::Status AllocateSparse(int f) override {
    const Extent extent = Place(f);
    return AllocateSparseTensor(f, extent.total, {extent.longest});
  }

  absl::Status AllocateRagged(int f) override {
    const Extent extent = Place(f);
    std::vector<int64_t> splits(batch_.size() + 1, extent.total);
    for (int64_t i = 0; i < batch_.size(); ++i) splits[i] = CellsOf(i)[f].first;
    ASSIGN_OR_RETURN(results_[2 * specs_.num_sparse + specs_.num_ragged + f],
                     MakeIntegers(specs_.all[f].splits_dtype, {batch_.size() + 1}, splits));
    return AllocateValues(f, 2 * specs_.num_sparse + f, {extent.total});
  }

  absl::Status Fill(int64_t example) override {
    const Cell* const cells = CellsOf(example);
    for (int f = 0; f < specs_.size(); ++f) {
      const Cell& cell = cells[f];
      const Column& column = columns_[f];
      const Form form = specs_.all[f].form;
      const int64_t first = form == Form::kDense ? example * column.width : cell.first;
      if (!example_wire::Decode(cell.values, column.values, first)) return Malformed(example, f);
      if (form == Form::kSparse) WriteIndices(example, cell, column);
      if (cell.values.count < column.width) {
        WriteDefault(f, first + cell.values.count, first + column.width);
      }
    }
    return absl::OkStatus();
  }

  void WriteIndices(int64_t example, const Cell& cell, const Column& column) const {
    const bool is_batched = batch_.is_batched();
    int64_t* index = column.indices + cell.first * (is_batched ? 2 : 1);
    for (int64_t i = 0, count = cell.values.count; i < count; ++i) {
      if (is_batched) *index++ = example;
      *index++ = i;
    }
  }

  // Repeats the default over [begin, end): once for a fixed length, and as padding otherwise.
  void WriteDefault(int f, int64_t begin, int64_t end) const {
    const Tensor& value = DefaultOf(f);
    const int64_t size = DataTypeSize(value.dtype());
    char* const values = static_cast<char*>(columns_[f].values);
    CopyElementsInLoop(value.dtype(), value.data(), values + begin * size, value.num_elements());
    for (int64_t done = value.num_elements(); begin + done < end; done *= 2) {
      CopyElementsInLoop(value.dtype(), values + begin * size, values + (begin + done) * size,
                         std::min(done, end - begin - done));
    }
  }

  const absl::Span<const Tensor> defaults_;
  std::vector<Cell> cells_;
};

}  // namespace

absl::Status CheckDefaults(const FeatureSpecs& specs, absl::Span<const Tensor> defaults) {
  for (int i = 0; i < specs.num_dense; ++i) {
    const FeatureSpec& spec = specs.all[specs.num_sparse + i];
    const Tensor& value = defaults[i];
    if (spec.has_variable_length && value.num_elements() != 1) {
      return InvalidArgument("dense_shape[", i, "] is a variable length shape, so def_value[", i,
                             "] must contain a single element to pad with, not ", value.shape());
    }
    if (!spec.has_variable_length && value.num_elements() > 0 && value.shape() != spec.item_shape) {
      return InvalidArgument("def_value[", i, "].shape() == ", value.shape(),
                             " is not compatible with dense_shapes[", i, "] == ", spec.item_shape);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Tensor>> ParseFeatures(const FeatureSet& features,
                                                  const ExampleBatch& batch,
                                                  absl::Span<const Tensor> defaults,
                                                  ThreadPool& pool) {
  RETURN_IF_ERROR(CheckDefaults(features.specs(), defaults));
  return FeatureParser(features, batch, defaults).Parse(pool);
}

}  // namespace tensord
