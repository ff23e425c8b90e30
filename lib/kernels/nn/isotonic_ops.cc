#include "tensord/lib/kernels/nn/isotonic_ops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/math/cast.h"

namespace tensord {
namespace {

struct Segment {
  double mean() const { return sum / static_cast<double>(size); }

  double sum;
  int64_t size;
};

// Pools adjacent violators. `ids` gets the number of each element's segment.
void FitRow(const double* values, int64_t size, double* fitted, int32_t* ids) {
  std::vector<Segment> segments;
  for (int64_t i = 0; i < size; ++i) {
    Segment last = {values[i], 1};
    for (; !segments.empty() && segments.back().mean() < last.mean(); segments.pop_back()) {
      last = {last.sum + segments.back().sum, last.size + segments.back().size};
    }
    segments.push_back(last);
  }
  int32_t id = 0;
  for (const Segment& segment : segments) {
    fitted = std::fill_n(fitted, segment.size, segment.mean());
    ids = std::fill_n(ids, segment.size, id++);
  }
}

struct IsotonicRegression {
  explicit IsotonicRegression(const Attrs& attrs) : dtype(attrs.Type("output_dtype")) {}

  absl::Status operator()(Context& context, const Tensor& input) const {
    if (input.rank() == 0) return InvalidArgument("input must be at least 1-D");
    const int64_t size = input.dim(input.rank() - 1);
    if (size > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument("Rows of ", size, " elements cannot be numbered in int32");
    }
    ASSIGN_OR_RETURN(const Tensor values, CastTensor(input, DataType::kDouble, context.pool()));
    ASSIGN_OR_RETURN(Tensor fitted, context.Allocate(DataType::kDouble, input.shape()));
    ASSIGN_OR_RETURN(Tensor ids, context.Allocate(DataType::kInt32, input.shape()));
    const int64_t rows = size == 0 ? 0 : input.num_elements() / size;
    context.pool().ParallelFor(rows, 15.0 * size, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * size; at < end * size; at += size) {
        FitRow(values.data<double>() + at, size, fitted.mutable_data<double>() + at,
               ids.mutable_data<int32_t>() + at);
      }
    });
    ASSIGN_OR_RETURN(fitted, CastTensor(fitted, dtype, context.pool()));
    context.set_output(0, std::move(fitted));
    context.set_output(1, std::move(ids));
    return absl::OkStatus();
  }

  DataType dtype;
};

}  // namespace

void RegisterIsotonicOps(OpRegistry& ops) {
  ops.Add<IsotonicRegression>("IsotonicRegression", kRealTypes);
}

}  // namespace tensord
