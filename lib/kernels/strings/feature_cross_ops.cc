#include "tensord/lib/kernels/strings/feature_cross_ops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/ragged/ragged_tensor.h"
#include "tensord/lib/kernels/strings/feature_crosses.h"
#include "tensord/lib/kernels/strings/map_strings.h"
#include "tensord/platform/fingerprint.h"
#include "tensord/platform/sip_hash.h"

namespace tensord {
namespace {

constexpr std::string_view kSeparator = "_X_";

// Checks the inputs of a cross, and gathers them as its columns.
class CrossInputs {
 public:
  // What stock does with a sparse entry whose row is out of order.
  enum class Disorder { kEndsColumn, kJoinsRow };

  absl::Status AddSparse(const Tensor& indices, const Tensor& values, const Tensor& shape,
                         Disorder disorder) {
    if (indices.rank() != 2 || values.shape() != Shape{indices.dim(0)} || shape.rank() != 1) {
      return InvalidArgument("Invalid SparseTensor: the indices, values and shape have the shapes ",
                             indices.shape(), ", ", values.shape(), " and ", shape.shape());
    }
    RETURN_IF_ERROR(CheckRank(shape.num_elements()));
    RETURN_IF_ERROR(CheckRank(indices.dim(1)));
    RETURN_IF_ERROR(Add(values, shape.data<int64_t>()[0]));
    std::vector<RowRun>& runs = columns_.back().runs;
    for (int64_t i = 0, current = 0; i < values.num_elements(); ++i) {
      const int64_t row = indices.data<int64_t>()[2 * i];
      if (row < current && disorder == Disorder::kEndsColumn) break;
      current = std::max(current, row);
      if (current >= batch_size_) break;
      if (runs.empty() || runs.back().row != current) runs.push_back({current, i, 0});
      ++runs.back().count;
    }
    return absl::OkStatus();
  }

  absl::Status AddRagged(const Tensor& values, const Tensor& row_splits) {
    RETURN_IF_ERROR(CheckRank(1 + values.rank()));
    RETURN_IF_ERROR(
        WithPrefix("Invalid RaggedTensor: ", CheckRowSplits(row_splits, values.num_elements())));
    const Integers splits(row_splits);
    RETURN_IF_ERROR(Add(values, splits.size() - 1));
    for (int64_t row = 0; row < batch_size_; ++row) {
      const int64_t count = splits[row + 1] - splits[row];
      if (count > 0) columns_.back().runs.push_back({row, splits[row], count});
    }
    return absl::OkStatus();
  }

  absl::Status AddDense(const Tensor& values) {
    RETURN_IF_ERROR(CheckRank(values.rank()));
    RETURN_IF_ERROR(Add(values, values.dim(0)));
    const int64_t width = values.dim(1);
    for (int64_t row = 0; width > 0 && row < batch_size_; ++row) {
      columns_.back().runs.push_back({row, row * width, width});
    }
    return absl::OkStatus();
  }

  int64_t batch_size() const { return batch_size_; }
  absl::StatusOr<FeatureCrosses> Cross() { return FeatureCrosses::Of(std::move(columns_)); }

 private:
  static absl::Status CheckRank(int64_t rank) {
    if (rank == 2) return absl::OkStatus();
    return InvalidArgument("A cross only supports inputs with rank=2, but one has rank ", rank);
  }

  absl::Status Add(const Tensor& values, int64_t rows) {
    if (rows < 0) return InvalidArgument("The batch size is negative: ", rows);
    if (!columns_.empty() && rows != batch_size_) {
      return InvalidArgument("Expected batch size ", batch_size_, " got ", rows,
                             ": inputs must all have the same batch dimension size.");
    }
    batch_size_ = rows;
    columns_.push_back({values, {}});
    columns_.back().runs.reserve(std::min(rows, values.num_elements()));
    return absl::OkStatus();
  }

  std::vector<FeatureColumn> columns_;
  int64_t batch_size_ = 0;
};

// An integer stands for itself.
absl::StatusOr<Tensor> PlainHashes(Context& context, const Tensor& values) {
  if (values.dtype() == DataType::kInt64) return values;
  return MapStrings<uint64_t>(context, values, 10, Fingerprint64);
}

// The values of SparseCross and RaggedCross. As in stock, their type alone says if they are hashed.
class CrossValues {
 public:
  CrossValues(const Attrs& attrs, std::string_view type_attr)
      : is_hashed_(attrs.Type(type_attr) == DataType::kInt64),
        num_buckets_(attrs.Int("num_buckets")),
        hash_key_(attrs.Int("hash_key")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const FeatureCrosses& crosses) const {
    if (!is_hashed_) return crosses.Join(context.pool(), kSeparator);
    std::vector<Tensor> hashes;
    for (const FeatureColumn& column : crosses.columns()) {
      ASSIGN_OR_RETURN(hashes.emplace_back(), PlainHashes(context, column.values));
    }
    return crosses.Hash(context.pool(), hashes, hash_key_, num_buckets_);
  }

 private:
  bool is_hashed_;
  uint64_t num_buckets_;
  uint64_t hash_key_;
};

// Rejects a node whose list `attr` has another length than `wanted`.
void ExpectLength(const Attrs& attrs, std::string_view attr, size_t wanted) {
  if (const size_t length = attrs.TypeList(attr).size(); length != wanted) {
    attrs.Reject(InvalidArgument("Expected ", wanted, " items in ", attr, ", got ", length));
  }
}

// The three ops with a sparse result differ only in the values, which `Values` makes. It is given
// the inputs that follow the features.
template <typename Values>
struct SparseCross {
  explicit SparseCross(const Attrs& attrs)
      : values(attrs),
        num_sparse(static_cast<int>(attrs.Int("N"))),
        num_dense(static_cast<int>(attrs.TypeList("dense_types").size())) {
    ExpectLength(attrs, "sparse_types", num_sparse);
  }

  absl::Status operator()(Context& context) const {
    CrossInputs inputs;
    for (int i = 0; i < num_sparse; ++i) {
      RETURN_IF_ERROR(inputs.AddSparse(context.input(i), context.input(num_sparse + i),
                                       context.input(2 * num_sparse + i),
                                       CrossInputs::Disorder::kEndsColumn));
    }
    const absl::Span<const Tensor> rest =
        context.inputs().subspan(3 * static_cast<size_t>(num_sparse));
    for (int i = 0; i < num_dense; ++i) RETURN_IF_ERROR(inputs.AddDense(rest[i]));
    ASSIGN_OR_RETURN(const FeatureCrosses crosses, inputs.Cross());
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, {crosses.size(), 2}));
    ASSIGN_OR_RETURN(Tensor crossed, values(context, crosses, rest.subspan(num_dense)));

    auto* index = indices.mutable_data<int64_t>();
    int64_t widest = 0;
    for (const RowRun& run : crosses.rows()) {
      widest = std::max(widest, run.count);
      for (int64_t column = 0; column < run.count; ++column) {
        *index++ = run.row;
        *index++ = column;
      }
    }
    context.set_output(0, std::move(indices));
    context.set_output(1, std::move(crossed));
    context.set_output(2, Tensor::Vector<int64_t>({inputs.batch_size(), widest}));
    return absl::OkStatus();
  }

  Values values;
  int num_sparse;
  int num_dense;
};

struct ValuesByAttrs {
  explicit ValuesByAttrs(const Attrs& attrs) : values(attrs, "out_type") {
    if (attrs.Type("internal_type") != DataType::kString) return;
    for (const char* attr : {"sparse_types", "dense_types"}) {
      const std::vector<DataType> types = attrs.TypeList(attr);
      if (std::count(types.begin(), types.end(), DataType::kInt64) > 0) {
        attrs.Reject(InvalidArgument("internal_type is string, but ", attr, " has int64"));
      }
    }
  }

  absl::StatusOr<Tensor> operator()(Context& context, const FeatureCrosses& crosses,
                                    absl::Span<const Tensor> /*options*/) const {
    return values(context, crosses);
  }

  CrossValues values;
};

struct JoinedValues {
  explicit JoinedValues(const Attrs& /*attrs*/) {}

  absl::StatusOr<Tensor> operator()(Context& context, const FeatureCrosses& crosses,
                                    absl::Span<const Tensor> options) const {
    if (options[0].rank() != 0) {
      return InvalidArgument("Input separator should be a scalar, got ", options[0].shape());
    }
    return crosses.Join(context.pool(), options[0].scalar<std::string>());
  }
};

struct SaltedValues {
  explicit SaltedValues(const Attrs& attrs) : num_sparse(attrs.Int("N")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const FeatureCrosses& crosses,
                                    absl::Span<const Tensor> options) const {
    ASSIGN_OR_RETURN(const int64_t num_buckets, ReadScalar(options[0], "num_buckets"));
    RETURN_IF_ERROR(CheckScalar(options[1], "strong_hash"));
    const Tensor& salt = options[2];
    if (salt.num_elements() != 2) {
      return InvalidArgument("Input \"salt\" must have length 2 but has shape ", salt.shape());
    }
    const bool is_strong = options[1].scalar<bool>();
    const SipHashKey key = {salt.data<uint64_t>()[0], salt.data<uint64_t>()[1]};
    const auto hash = [&](std::string_view bytes) {
      return is_strong ? SipHash(key, bytes) : Fingerprint64(bytes);
    };

    std::vector<Tensor> hashes;
    for (const FeatureColumn& column : crosses.columns()) {
      const bool is_sparse = hashes.size() < num_sparse;
      Tensor& hashed = hashes.emplace_back(column.values);
      if (column.values.dtype() == DataType::kString) {
        ASSIGN_OR_RETURN(hashed, MapStrings<uint64_t>(context, column.values, 20, hash));
      } else if (is_sparse || is_strong) {
        // Stock hashes only the low half of an integer.
        ASSIGN_OR_RETURN(hashed, column.values.Clone());
        for (uint64_t& value : hashed.mutable_span<uint64_t>()) {
          value = hash(std::string_view(reinterpret_cast<const char*>(&value), 4));
        }
      }
    }
    return crosses.Hash(context.pool(), hashes, std::nullopt, std::max<int64_t>(num_buckets, 0));
  }

  size_t num_sparse;
};

// `order` has a letter for each column: Ragged, Sparse or Dense.
struct RaggedCross {
  explicit RaggedCross(const Attrs& attrs)
      : values(attrs, "out_values_type"),
        splits_type(attrs.Type("out_row_splits_type")),
        order(attrs.String("input_order")),
        num_ragged(std::count(order.begin(), order.end(), 'R')),
        num_sparse(std::count(order.begin(), order.end(), 'S')) {
    if (order.find_first_not_of("RSD") != std::string::npos ||
        attrs.Int("Nsparse") != static_cast<int64_t>(num_sparse)) {
      attrs.Reject(InvalidArgument("input_order \"", order, "\" does not describe the inputs"));
    }
    ExpectLength(attrs, "ragged_values_types", num_ragged);
    ExpectLength(attrs, "ragged_splits_types", num_ragged);
    ExpectLength(attrs, "sparse_values_types", num_sparse);
    ExpectLength(attrs, "dense_types", order.size() - num_ragged - num_sparse);
  }

  absl::Status operator()(Context& context) const {
    const Tensor* ragged = context.inputs().data();
    const Tensor* sparse = ragged + 2 * num_ragged;
    const Tensor* dense = sparse + 3 * num_sparse;
    CrossInputs inputs;
    for (const char kind : order) {
      if (kind == 'R') {
        RETURN_IF_ERROR(inputs.AddRagged(ragged[0], ragged[num_ragged]));
        ++ragged;
      } else if (kind == 'S') {
        RETURN_IF_ERROR(inputs.AddSparse(sparse[0], sparse[num_sparse], sparse[2 * num_sparse],
                                         CrossInputs::Disorder::kJoinsRow));
        ++sparse;
      } else {
        RETURN_IF_ERROR(inputs.AddDense(*dense++));
      }
    }
    ASSIGN_OR_RETURN(const FeatureCrosses crosses, inputs.Cross());
    ASSIGN_OR_RETURN(Tensor crossed, values(context, crosses));

    const Shape shape = {static_cast<int64_t>(inputs.batch_size() + uint64_t{1})};
    ASSIGN_OR_RETURN(Tensor splits, Tensor::Zeros(DataType::kInt64, shape));
    const absl::Span<int64_t> ends = splits.mutable_span<int64_t>();
    for (const RowRun& run : crosses.rows()) ends[run.row + 1] = run.count;
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    if (splits_type != DataType::kInt64) {
      ASSIGN_OR_RETURN(splits, MakeIntegers(splits_type, shape, ends));
    }
    context.set_output(0, std::move(crossed));
    context.set_output(1, std::move(splits));
    return absl::OkStatus();
  }

  CrossValues values;
  DataType splits_type;
  std::string order;
  size_t num_ragged;
  size_t num_sparse;
};

}  // namespace

void RegisterFeatureCrossOps(OpRegistry& ops) {
  ops.Add<SparseCross<ValuesByAttrs>>("SparseCross");
  ops.Add<SparseCross<JoinedValues>>("SparseCrossV2");
  ops.Add<SparseCross<SaltedValues>>("SparseCrossHashed");
  ops.Add<RaggedCross>("RaggedCross");
}

}  // namespace tensord
