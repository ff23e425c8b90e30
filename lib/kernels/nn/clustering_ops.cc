#include "tensord/lib/kernels/nn/clustering_ops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/random/variates.h"

namespace tensord {
namespace {

// Between a row of each of two matrices. NaN counts as infinite.
float SquaredDistance(const Tensor& a, int64_t a_row, const Tensor& b, int64_t b_row) {
  const int64_t width = a.dim(1);
  const float* const x = a.data<float>() + a_row * width;
  const float* const y = b.data<float>() + b_row * width;
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < width; ++i) sum += (x[i] - y[i]) * (x[i] - y[i]);
  return std::isnan(sum) ? INFINITY : sum;
}

absl::Status CheckMatrix(const Tensor& tensor, const char* name) {
  if (tensor.rank() == 2) return absl::OkStatus();
  return InvalidArgument("Input ", name, " should be a matrix, got shape ", tensor.shape());
}

// k-means++ (Arthur and Vassilvitskii, 2007): a point's chance to be the next center grows with its
// distance from the nearest so far. Of several draws, the one that brings the points nearest wins.
struct KmeansPlusPlus {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& points, const Tensor& wanted,
                                    const Tensor& seed_input, const Tensor& retries_input) const {
    RETURN_IF_ERROR(CheckMatrix(points, "points"));
    ASSIGN_OR_RETURN(const int64_t count, ReadScalar(wanted, "num_to_sample"));
    ASSIGN_OR_RETURN(const int64_t seed, ReadScalar(seed_input, "seed"));
    ASSIGN_OR_RETURN(int64_t retries, ReadScalar(retries_input, "num_retries_per_sample"));
    const int64_t size = points.dim(0);
    if (count <= 0 || count > size) {
      return InvalidArgument("Expected num_to_sample in [1, ", size, "], got ", count);
    }
    if (retries < 0) retries = 2 + static_cast<int64_t>(std::log(count));
    ASSIGN_OR_RETURN(Tensor centers, context.Allocate(DataType::kFloat, {count, points.dim(1)}));
    if (centers.num_elements() == 0) return centers;

    PhiloxWords stream(Philox(seed, 0));
    std::vector<float> nearest(size, INFINITY);
    std::vector<float> running(size);
    const auto draw = [&](bool is_first) -> int64_t {
      if (is_first) {
        const uint32_t low = stream.Next();
        return static_cast<int64_t>(JoinWords(stream.Next(), low) % size);
      }
      const float mark = NextUniform<float>(stream) * running.back();
      return std::upper_bound(running.begin(), running.end() - 1, mark) - running.begin();
    };
    for (int64_t center = 0; center < count; ++center) {
      std::partial_sum(nearest.begin(), nearest.end(), running.begin());
      std::vector<float> best;
      double best_sum = 0;
      for (int64_t left = retries; left >= 0; --left) {
        RETURN_IF_ERROR(context.step().cancellation.status());
        const int64_t drawn = draw(center == 0);
        std::vector<float> trial = nearest;
        context.pool().ParallelFor(size, 0.3 * points.dim(1), [&](int64_t i, int64_t end) {
          for (; i < end; ++i)
            trial[i] = std::min(trial[i], SquaredDistance(points, i, points, drawn));
        });
        const double sum = std::accumulate(trial.begin(), trial.end(), 0.0);
        if (!best.empty() && sum >= best_sum) continue;
        best = std::move(trial);
        best_sum = sum;
        std::copy_n(points.Rows(drawn, drawn + 1).data<float>(), points.dim(1),
                    centers.mutable_data<float>() + center * points.dim(1));
      }
      nearest = std::move(best);
    }
    return centers;
  }
};

// Where a Markov chain over candidates with these distances ends (Bachem et al., 2016).
struct Kmc2Chain {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& distances,
                                    const Tensor& seed_input) const {
    RETURN_IF_ERROR(CheckVector(distances, "distances"));
    ASSIGN_OR_RETURN(const int64_t seed, ReadScalar(seed_input, "seed"));
    if (distances.dim(0) == 0) return InvalidArgument("Expected at least one distance");
    PhiloxWords stream(Philox(seed, 0));
    const float* const distance = distances.data<float>();
    int64_t chosen = 0;
    for (int64_t i = 1; i < distances.dim(0); ++i) {
      if (distance[i] > NextUniform<float>(stream) * distance[chosen]) chosen = i;
    }
    return Tensor::Scalar(chosen);
  }
};

struct NearestNeighbors {
  absl::Status operator()(Context& context, const Tensor& points, const Tensor& centers,
                          const Tensor& wanted) const {
    RETURN_IF_ERROR(CheckMatrix(points, "points"));
    RETURN_IF_ERROR(CheckMatrix(centers, "centers"));
    if (points.dim(1) != centers.dim(1)) {
      return InvalidArgument("points ", points.shape(), " and centers ", centers.shape(),
                             " differ in their dimensions");
    }
    ASSIGN_OR_RETURN(int64_t k, ReadScalar(wanted, "k"));
    k = std::min(k, centers.dim(0));
    ASSIGN_OR_RETURN(Tensor indices, context.Allocate(DataType::kInt64, {points.dim(0), k}));
    ASSIGN_OR_RETURN(Tensor distances, context.Allocate(DataType::kFloat, indices.shape()));
    const auto search = [&](int64_t point, int64_t end) {
      std::vector<std::pair<float, int64_t>> order(centers.dim(0));
      for (; point < end; ++point) {
        for (int64_t c = 0; c < centers.dim(0); ++c) {
          order[c] = {SquaredDistance(points, point, centers, c), c};
        }
        std::partial_sort(order.begin(), order.begin() + k, order.end());
        for (int64_t i = 0; i < k; ++i) {
          distances.mutable_data<float>()[point * k + i] = order[i].first;
          indices.mutable_data<int64_t>()[point * k + i] = order[i].second;
        }
      }
    };
    if (indices.num_elements() > 0) {
      context.pool().ParallelFor(points.dim(0), 0.3 * centers.num_elements(), search);
    }
    context.set_output(0, std::move(indices));
    context.set_output(1, std::move(distances));
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterClusteringOps(OpRegistry& ops) {
  ops.Add<KmeansPlusPlus>("KmeansPlusPlusInitialization")
      .Add<Kmc2Chain>("KMC2ChainInitialization")
      .Add<NearestNeighbors>("NearestNeighbors");
}

}  // namespace tensord
