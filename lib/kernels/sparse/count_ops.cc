#include "tensord/lib/kernels/sparse/count_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/math/row_caster.h"
#include "tensord/lib/kernels/math/wrapping.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"

namespace tensord {
namespace {

constexpr auto kWeightTypes = kFullFloatTypes | kIndexTypes;

// Integers to count, either all together or separately for each row of a batch.
struct CountedValues {
  // The values [begin, end) are in `row`.
  struct Run {
    int64_t row;
    int64_t begin;
    int64_t end;
  };

  Tensor values;
  Shape batch;  // The number of rows, or no dimension.
  std::vector<Run> runs;
};

CountedValues AllTogether(const Tensor& values) {
  return {values, Shape(), {{0, 0, values.num_elements()}}};
}

absl::StatusOr<CountedValues> ReadDense(const Tensor& values) {
  if (values.rank() < 2) return AllTogether(values);
  if (values.rank() > 2) {
    return InvalidArgument("Shape must be at most rank 2 but is rank ", values.rank());
  }
  CountedValues counted{values, Shape{values.dim(0)}, {}};
  for (int64_t row = 0, width = values.dim(1); row * width < values.num_elements(); ++row) {
    counted.runs.push_back({row, row * width, (row + 1) * width});
  }
  return counted;
}

absl::StatusOr<CountedValues> ReadSparse(const Context& context) {
  ASSIGN_OR_RETURN(const SparseTensor sparse, SparseTensor::FromInputs(context, 0));
  if (sparse.rank() == 0) return InvalidArgument("dense_shape must have at least 1 dimension");
  RETURN_IF_ERROR(sparse.CheckBounds());
  if (sparse.rank() == 1) return AllTogether(sparse.values());
  CountedValues counted{sparse.values(), Shape{sparse.shape()[0]}, {}};
  for (int64_t entry = 0; entry < sparse.size(); ++entry) {
    const int64_t row = sparse.index(entry)[0];
    if (entry == 0 || counted.runs.back().row != row) counted.runs.push_back({row, entry, entry});
    ++counted.runs.back().end;
  }
  return counted;
}

absl::StatusOr<CountedValues> ReadRagged(const Tensor& row_splits, const Tensor& values) {
  RETURN_IF_ERROR(CheckRowSplits(row_splits, values.num_elements()));
  const Integers splits(row_splits);
  CountedValues counted{values, Shape{splits.size() - 1}, {}};
  for (int64_t row = 0; row + 1 < splits.size(); ++row) {
    counted.runs.push_back({row, splits[row], splits[row + 1]});
  }
  return counted;
}

// What the ops have in common. Their last input is the weights, or empty for weights of 1.
class ValueCounter {
 public:
  explicit ValueCounter(const Attrs& attrs)
      : form_(FormOf(attrs.op())),
        is_binary_(attrs.Has("binary_output") && attrs.Bool("binary_output")) {}

 protected:
  enum class Form : uint8_t { kFlat, kDense, kSparse, kRagged };

  Form form() const { return form_; }

  absl::StatusOr<CountedValues> Read(const Context& context) const {
    ASSIGN_OR_RETURN(CountedValues counted, ReadInputs(context));
    const Tensor& weights = context.inputs().back();
    const bool fits = form_ == Form::kFlat ? weights.num_elements() == counted.values.num_elements()
                                           : weights.shape() == counted.values.shape();
    if (fits || weights.num_elements() == 0) return counted;
    return InvalidArgument("Weights and values must have the same shape, got ", weights.shape(),
                           " and ", counted.values.shape(),
                           ": `weights` must be the same shape as `arr` or a length-0 `Tensor`");
  }

  // Returns a function that counts value i in a bin.
  template <typename T>
  auto Tally(const Tensor& weights) const {
    const T* const weight = weights.num_elements() > 0 ? weights.data<T>() : nullptr;
    return [weight, is_binary = is_binary_](int64_t i, T& bin) {
      bin = is_binary ? T{1} : kAdd(bin, weight != nullptr ? weight[i] : T{1});
    };
  }

 private:
  static Form FormOf(std::string_view op) {
    if (absl::StartsWith(op, "Dense")) return Form::kDense;
    if (absl::StartsWith(op, "Sparse")) return Form::kSparse;
    return absl::StartsWith(op, "Ragged") ? Form::kRagged : Form::kFlat;
  }

  absl::StatusOr<CountedValues> ReadInputs(const Context& context) const {
    if (form_ == Form::kDense) return ReadDense(context.input(0));
    if (form_ == Form::kSparse) return ReadSparse(context);
    if (form_ == Form::kRagged) return ReadRagged(context.input(0), context.input(1));
    return AllTogether(context.input(0));
  }

  Form form_;
  bool is_binary_;
};

// A bin for each value below a given size.
class Bincount : public ValueCounter {
 public:
  using ValueCounter::ValueCounter;

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const Tensor& size_input = context.input(context.num_inputs() - 2);
    if (size_input.rank() != 0) {
      return InvalidArgument("Shape must be rank 0 but is rank ", size_input.rank(), " for size");
    }
    const int64_t size = Integers(size_input)[0];
    if (size < 0) return InvalidArgument("size (", size, ") must be non-negative");
    ASSIGN_OR_RETURN(const CountedValues counted, Read(context));
    const Tensor& weights = context.inputs().back();
    Shape shape = counted.batch;
    shape.Append(size);
    ASSIGN_OR_RETURN(Tensor bins, Tensor::Zeros(weights.dtype(), std::move(shape)));
    RETURN_IF_ERROR(VisitType(kWeightTypes, weights.dtype(), [&](auto tag) {
      return Count(counted, weights, size, bins.mutable_data<TypeOf<decltype(tag)>>());
    }));
    return bins;
  }

 private:
  template <typename T>
  absl::Status Count(const CountedValues& counted, const Tensor& weights, int64_t size,
                     T* bins) const {
    const auto tally = Tally<T>(weights);
    const auto count = [&](auto values) -> absl::Status {
      for (const auto [row, begin, end] : counted.runs) {
        T* const row_bins = bins + row * size;
        for (int64_t i = begin; i < end; ++i) {
          const int64_t value = values[i];
          if (InRange(value, size)) {
            tally(i, row_bins[value]);
          } else if (value < 0) {
            return InvalidArgument("Input arr must be non-negative, got ", value);
          }
        }
      }
      return absl::OkStatus();
    };
    const Tensor& values = counted.values;
    return values.dtype() == DataType::kInt32 ? count(values.data<int32_t>())
                                              : count(values.data<int64_t>());
  }
};

// A sparse tensor with an entry for each value that occurs.
class CountSparseOutput : public ValueCounter {
 public:
  explicit CountSparseOutput(const Attrs& attrs)
      : ValueCounter(attrs),
        min_length_(attrs.Int("minlength")),
        max_length_(attrs.Int("maxlength")) {}

  absl::Status operator()(Context& context, const Tensor& first) const {
    if (form() == Form::kDense && first.rank() != 1 && first.rank() != 2) {
      return InvalidArgument("Input must be a 1 or 2-dimensional tensor, got ", first.shape());
    }
    if (form() == Form::kRagged && first.num_elements() < 2) {
      return InvalidArgument("Must provide at least 2 elements for the splits argument");
    }
    ASSIGN_OR_RETURN(const CountedValues counted, Read(context));
    if (counted.batch.num_elements() <= 0) return InvalidArgument("The batch must have rows");
    ASSIGN_OR_RETURN(const std::vector<Occurrence> found, SortedOccurrences(counted));
    int64_t distinct = 0;
    int64_t length = std::max<int64_t>(min_length_, 1);
    for (size_t i = 0; i < found.size(); ++i) {
      distinct += IsFirstInBin(found, i) ? 1 : 0;
      length = std::max(length, found[i].value + 1);
    }
    Shape shape = counted.batch;
    shape.Append(max_length_ >= 0 ? max_length_ : length);
    const Tensor& weights = context.inputs().back();
    ASSIGN_OR_RETURN(SparseTensor counts,
                     SparseTensor::Allocate(weights.dtype(), distinct, std::move(shape)));
    RETURN_IF_ERROR(VisitType(kWeightTypes, weights.dtype(), [&](auto tag) {
      Count<TypeOf<decltype(tag)>>(found, weights, counts);
    }));
    counts.SetOutputs(context);
    return absl::OkStatus();
  }

 private:
  struct Occurrence {
    int64_t row;
    int64_t value;
    int64_t position;

    bool operator<(const Occurrence& other) const {
      return std::tie(row, value, position) < std::tie(other.row, other.value, other.position);
    }
  };

  static bool IsFirstInBin(const std::vector<Occurrence>& found, size_t i) {
    return i == 0 || found[i].row != found[i - 1].row || found[i].value != found[i - 1].value;
  }

  absl::StatusOr<std::vector<Occurrence>> SortedOccurrences(const CountedValues& counted) const {
    const Integers values(counted.values);
    std::vector<Occurrence> found;
    for (const auto [row, begin, end] : counted.runs) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t value = values[i];
        if (value < 0) return InvalidArgument("Input values must all be non-negative, got ", value);
        if (max_length_ >= 0 && value >= max_length_) continue;
        if (value == std::numeric_limits<int64_t>::max()) {
          return InvalidArgument("No shape is large enough to count the value ", value);
        }
        found.push_back({row, value, i});
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  template <typename T>
  void Count(const std::vector<Occurrence>& found, const Tensor& weights,
             SparseTensor& counts) const {
    const auto tally = Tally<T>(weights);
    T* const bins = counts.mutable_values().mutable_data<T>();
    int64_t entry = -1;
    for (size_t i = 0; i < found.size(); ++i) {
      if (IsFirstInBin(found, i)) {
        bins[++entry] = 0;
        counts.mutable_index(entry)[0] = found[i].row;
        counts.mutable_index(entry)[counts.rank() - 1] = found[i].value;
      }
      tally(found[i].position, bins[entry]);
    }
  }

  int64_t min_length_;
  int64_t max_length_;
};

// Values outside the range count in the first or the last bin.
struct HistogramFixedWidth {
  explicit HistogramFixedWidth(const Attrs& attrs) : count_type(attrs.Type("dtype")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input,
                                    const Tensor& value_range, const Tensor& nbins) const {
    if (value_range.shape() != Shape{2}) {
      return InvalidArgument("value_range should be a vector of 2 elements, got shape ",
                             value_range.shape());
    }
    if (nbins.rank() != 0) return InvalidArgument("nbins should be a scalar, got ", nbins.shape());
    const int32_t size = nbins.scalar<int32_t>();
    if (size <= 0) return InvalidArgument("nbins should be a positive number, but got ", size);
    ThreadPool& pool = context.pool();
    ASSIGN_OR_RETURN(const Tensor range, CastTensor(value_range, DataType::kDouble, pool));
    const double low = range.data<double>()[0];
    const double high = range.data<double>()[1];
    if (!(low < high)) {
      return InvalidArgument("value_range should satisfy value_range[0] < value_range[1], got [",
                             low, ", ", high, "]");
    }
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Zeros(DataType::kInt64, {size}));
    const double step = high / size - low / size;  // Their difference might overflow.
    bool has_nan = false;
    ForEachCastPiece<double>(input, [&](absl::Span<const double> values) {
      for (const double value : values) {
        has_nan |= std::isnan(value);
        const double bin = value > low ? (value - low) / step : 0;
        ++counts.mutable_data<int64_t>()[bin < size ? static_cast<int32_t>(bin) : size - 1];
      }
    });
    if (has_nan) return InvalidArgument("Histogram values must not contain NaN");
    return CastTensor(counts, count_type, pool);
  }

  DataType count_type;
};

}  // namespace

void RegisterCountOps(OpRegistry& ops) {
  for (const char* op : {"Bincount", "DenseBincount", "SparseBincount", "RaggedBincount"}) {
    ops.Add<Bincount>(op);
  }
  ops.Add<CountSparseOutput>("DenseCountSparseOutput")
      .Add<CountSparseOutput>("SparseCountSparseOutput")
      .Add<CountSparseOutput>("RaggedCountSparseOutput")
      .Add<HistogramFixedWidth>("HistogramFixedWidth");
}

}  // namespace tensord
