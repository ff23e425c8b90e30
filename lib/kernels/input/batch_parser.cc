#include "tensord/lib/kernels/input/batch_parser.h"

#include <utility>

#include "tensord/lib/kernels/input/for_each_record.h"

namespace tensord {

BatchParser::BatchParser(const FeatureSet& features, const ExampleBatch& batch, int num_results)
    : features_(features),
      specs_(features.specs()),
      batch_(batch),
      columns_(specs_.size()),
      results_(num_results) {}

absl::StatusOr<std::vector<Tensor>> BatchParser::Parse(ThreadPool& pool) && {
  const double nanos = batch_.NanosPerExample();
  RETURN_IF_ERROR(ForEachRecord(pool, batch_.size(), nanos, [&](int64_t i) { return Scan(i); }));
  for (int f = 0; f < specs_.size(); ++f) {
    const FeatureSpec::Form form = specs_.all[f].form;
    RETURN_IF_ERROR(form == FeatureSpec::Form::kSparse  ? AllocateSparse(f)
                    : form == FeatureSpec::Form::kDense ? AllocateDense(f)
                                                        : AllocateRagged(f));
  }
  RETURN_IF_ERROR(ForEachRecord(pool, batch_.size(), nanos, [&](int64_t i) { return Fill(i); }));
  return std::move(results_);
}

absl::Status BatchParser::AllocateValues(int f, int result, Shape shape) {
  ASSIGN_OR_RETURN(results_[result], Tensor::Allocate(specs_.all[f].dtype, std::move(shape)));
  columns_[f].values = results_[result].mutable_data();
  return absl::OkStatus();
}

absl::Status BatchParser::AllocateSparseTensor(int f, int64_t num_values, Shape example_shape) {
  const Shape dense_shape = batch_.Batched(std::move(example_shape));
  ASSIGN_OR_RETURN(results_[f],
                   Tensor::Allocate(DataType::kInt64, {num_values, dense_shape.rank()}));
  columns_[f].indices = results_[f].mutable_data<int64_t>();
  results_[2 * specs_.num_sparse + f] = Tensor::Vector(dense_shape.dims());
  return AllocateValues(f, specs_.num_sparse + f, {num_values});
}

}  // namespace tensord
