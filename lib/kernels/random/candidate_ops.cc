#include "tensord/lib/kernels/random/candidate_ops.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/framework/copy_elements.h"
#include "tensord/lib/framework/kernel_state.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/io/line_reader.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/layout.h"
#include "tensord/lib/kernels/random/class_distribution.h"
#include "tensord/lib/kernels/random/random_source.h"
#include "tensord/platform/hash_table_room.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

absl::Status CheckTrueShape(const Tensor& true_classes, int64_t num_true) {
  if (true_classes.rank() == 2 && true_classes.dim(1) == num_true) return absl::OkStatus();
  return InvalidArgument("true_classes must be a matrix with num_true = ", num_true,
                         " columns, got shape ", true_classes.shape());
}

absl::Status CheckTrueClasses(const Tensor& true_classes, int64_t num_true, int64_t range) {
  RETURN_IF_ERROR(CheckTrueShape(true_classes, num_true));
  for (const int64_t id : true_classes.span<int64_t>()) {
    if (!InRange(id, range)) {
      return InvalidArgument("`true_candidate` out of range [0, ", range, "), received ", id);
    }
  }
  return absl::OkStatus();
}

// What all samplers do with their distribution. The outputs are the candidates, and how often one
// would expect to draw each true class and each candidate.
class Sampling {
 public:
  explicit Sampling(const Attrs& attrs)
      : num_true_(attrs.Int("num_true")),
        num_sampled_(attrs.Int("num_sampled")),
        is_unique_(attrs.Bool("unique")),
        source_(attrs) {}

  absl::Status Run(Context& context, const ClassDistribution& classes) const {
    const Tensor& true_classes = context.input(0);
    RETURN_IF_ERROR(CheckTrueClasses(true_classes, num_true_, classes.range()));
    if (is_unique_ && num_sampled_ > classes.support()) {
      return InvalidArgument("Sampler's range is too small. It has ", classes.support(),
                             " classes for ", num_sampled_, " unique candidates");
    }
    ASSIGN_OR_RETURN(Tensor sampled, context.Allocate(DataType::kInt64, {num_sampled_}));
    ASSIGN_OR_RETURN(const int64_t draws, Draw(context, classes, sampled.mutable_span<int64_t>()));
    ASSIGN_OR_RETURN(Tensor true_counts, ExpectedCounts(classes, true_classes, draws));
    ASSIGN_OR_RETURN(Tensor sampled_counts, ExpectedCounts(classes, sampled, draws));
    context.set_output(0, std::move(sampled));
    context.set_output(1, std::move(true_counts));
    context.set_output(2, std::move(sampled_counts));
    return absl::OkStatus();
  }

 private:
  // Returns the number of draws that it took.
  absl::StatusOr<int64_t> Draw(const Context& context, const ClassDistribution& classes,
                               absl::Span<int64_t> sampled) const {
    constexpr uint64_t kBlocksPerCandidate = 512;
    constexpr int64_t kDrawsBetweenChecks = 1 << 16;
    ASSIGN_OR_RETURN(const Philox philox, source_.Take({}, kBlocksPerCandidate * sampled.size()));
    PhiloxWords stream(philox);
    absl::flat_hash_set<int64_t> seen;
    if (is_unique_) {
      if (!HasRoomToInsert(seen, sampled.size())) return OutOfMemory("sampling unique candidates");
      seen.reserve(sampled.size());
    }
    int64_t draws = 0;
    for (int64_t& id : sampled) {
      do {
        if (++draws % kDrawsBetweenChecks == 0) {
          RETURN_IF_ERROR(context.step().cancellation.status());
          if (draws - num_sampled_ > std::numeric_limits<int32_t>::max()) {
            return InvalidArgument("Too few classes are likely enough for ", num_sampled_,
                                   " unique candidates");
          }
        }
        id = classes.Draw(stream);
      } while (is_unique_ && !seen.insert(id).second);
    }
    return draws;
  }

  // Where repeats were dropped, this is the chance of coming up at least once.
  absl::StatusOr<Tensor> ExpectedCounts(const ClassDistribution& classes, const Tensor& ids,
                                        int64_t draws) const {
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Allocate(DataType::kFloat, ids.shape()));
    const auto tries = static_cast<float>(draws);
    for (int64_t i = 0; i < ids.num_elements(); ++i) {
      const float p = classes.Probability(ids.data<int64_t>()[i]);
      counts.mutable_data<float>()[i] =
          draws == num_sampled_ ? p * tries : -std::expm1(tries * std::log1p(-p));
    }
    return counts;
  }

  int64_t num_true_;
  int64_t num_sampled_;
  bool is_unique_;
  StatefulSource source_;
};

std::unique_ptr<ClassDistribution> TakeOrReject(const Attrs& attrs, ClassDistribution::Made made) {
  attrs.Reject(made.status());
  return std::move(made).value_or(nullptr);
}

template <auto kMake>
struct RangeSampler {
  explicit RangeSampler(const Attrs& attrs)
      : sampling(attrs), classes(TakeOrReject(attrs, kMake(attrs.Int("range_max")))) {}

  absl::Status operator()(Context& context) const { return sampling.Run(context, *classes); }

  Sampling sampling;
  std::unique_ptr<ClassDistribution> classes;
};

struct ObservedClasses final : Resource {
  static constexpr std::string_view kTypeName = "UnigramSampler";

  explicit ObservedClasses(std::unique_ptr<ClassDistribution> classes)
      : classes(std::move(classes)) {}

  static absl::StatusOr<ResourceState> Capture(const std::shared_ptr<ObservedClasses>& observed) {
    const MutexLock lock(observed->mu);
    ResourceState state;
    ASSIGN_OR_RETURN(state.values.emplace_back(), observed->classes->learned());
    return state;
  }

  static absl::StatusOr<std::shared_ptr<ObservedClasses>> Load(StateReader& state) {
    ASSIGN_OR_RETURN(Tensor counts, state.Next(DataType::kInt32, 1));
    ASSIGN_OR_RETURN(auto classes, ClassDistribution::LearnedFrom(std::move(counts)));
    return std::make_shared<ObservedClasses>(std::move(classes));
  }

  Mutex mu;
  const std::unique_ptr<ClassDistribution> classes ABSL_PT_GUARDED_BY(mu);
};

struct LearnedSampler {
  explicit LearnedSampler(const Attrs& attrs)
      : sampling(attrs),
        state(attrs, std::make_shared<ObservedClasses>(TakeOrReject(
                         attrs, ClassDistribution::Learned(attrs.Int("range_max"))))) {}

  absl::Status operator()(Context& context, const Tensor& true_classes) const {
    ObservedClasses& observed = state.get();
    const MutexLock lock(observed.mu);
    RETURN_IF_ERROR(sampling.Run(context, *observed.classes));
    observed.classes->Observe(true_classes.span<int64_t>());
    return absl::OkStatus();
  }

  Sampling sampling;
  KernelState<ObservedClasses> state;
};

// A line's last comma-separated field is its count.
absl::StatusOr<std::vector<float>> ReadVocabulary(const std::string& path) {
  ASSIGN_OR_RETURN(LineReader reader, LineReader::Open(path));
  std::vector<float> counts;
  for (std::string line;;) {
    ASSIGN_OR_RETURN(const bool has_line, reader.Read(line));
    if (!has_line) return counts;
    if (line.empty()) continue;
    if (!absl::SimpleAtof(line.substr(line.rfind(',') + 1), &counts.emplace_back())) {
      return InvalidArgument("Wrong vocabulary format in ", path, " at line: ", line);
    }
  }
}

// Makes its distribution on its first run, which may read a file.
class UnigramSampler {
 public:
  explicit UnigramSampler(const Attrs& attrs)
      : sampling_(attrs),
        path_(attrs.String("vocab_file")),
        unigrams_(attrs.Floats("unigrams")),
        distortion_(attrs.Float("distortion")),
        range_(attrs.Int("range_max")),
        reserved_(std::max<int64_t>(attrs.Int("num_reserved_ids"), 0)),
        num_shards_(attrs.Int("num_shards")),
        shard_(attrs.Int("shard")) {
    if (path_.empty() == unigrams_.empty()) {
      attrs.Reject(InvalidArgument("Must provide either vocab_file or unigrams, and only one"));
    }
  }

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const ClassDistribution* const classes, Prepare());
    return sampling_.Run(context, *classes);
  }

 private:
  absl::StatusOr<const ClassDistribution*> Prepare() const {
    MutexLock lock(mu_);
    if (classes_ == nullptr) {
      ASSIGN_OR_RETURN(const std::vector<float> counts,
                       path_.empty() ? unigrams_ : ReadVocabulary(path_));
      ASSIGN_OR_RETURN(classes_, WeighShard(counts));
    }
    return classes_.get();
  }

  // The reserved ids come first and weigh nothing. A shard has every `num_shards_`th id.
  ClassDistribution::Made WeighShard(const std::vector<float>& counts) const {
    const uint64_t ids = reserved_ + counts.size();
    const uint64_t size =
        shard_ < std::min<uint64_t>(num_shards_, ids) ? (ids - shard_ - 1) / num_shards_ + 1 : 0;
    if (size != range_ || size > std::numeric_limits<int32_t>::max()) {
      return InvalidArgument("range is ", range_, " must be equal to weights size ", size,
                             ", and fit in 32 bits");
    }
    std::vector<float> weights(size);
    for (uint64_t i = 0; i < size; ++i) {
      const uint64_t id = shard_ + i * num_shards_;
      if (id >= reserved_) weights[i] = std::pow(counts[id - reserved_], distortion_);
    }
    return ClassDistribution::Fixed(std::move(weights));
  }

  const Sampling sampling_;
  const std::string path_;
  const std::vector<float> unigrams_;
  const float distortion_;
  const int64_t range_;
  const int64_t reserved_;
  const int64_t num_shards_;
  const int64_t shard_;
  mutable Mutex mu_;
  mutable std::unique_ptr<ClassDistribution> classes_ ABSL_GUARDED_BY(mu_);
};

// Spares the later runs of that kernel the trip to a thread that may wait.
struct BlockingUntilPrepared {
  explicit BlockingUntilPrepared(const Attrs& attrs) : kernel(attrs) {}

  void operator()(Context& context, Done done) const {
    if (is_prepared.load(std::memory_order_relaxed)) return done(kernel.Compute(context));
    ComputeBlocking(kernel, context, [this, done = std::move(done)](absl::Status status) mutable {
      if (status.ok()) is_prepared.store(true, std::memory_order_relaxed);
      done(std::move(status));
    });
  }

  BoundKernel<UnigramSampler> kernel;
  // Only a hint: the kernel's own lock guards the distribution.
  mutable std::atomic<bool> is_prepared = false;
};

struct AllCandidates {
  explicit AllCandidates(const Attrs& attrs)
      : num_true(attrs.Int("num_true")), range(attrs.Int("num_sampled")) {}

  absl::Status operator()(Context& context, const Tensor& true_classes) const {
    RETURN_IF_ERROR(CheckTrueClasses(true_classes, num_true, range));
    ASSIGN_OR_RETURN(Tensor all, context.Allocate(DataType::kInt64, {range}));
    std::iota(all.mutable_data<int64_t>(), all.mutable_data<int64_t>() + range, int64_t{0});
    const Tensor once = Tensor::Scalar(1.0F);
    ASSIGN_OR_RETURN(Tensor true_counts, Filled(context, true_classes.shape(), once));
    ASSIGN_OR_RETURN(Tensor all_counts, Filled(context, all.shape(), once));
    context.set_output(0, std::move(all));
    context.set_output(1, std::move(true_counts));
    context.set_output(2, std::move(all_counts));
    return absl::OkStatus();
  }

  int64_t num_true;
  int64_t range;
};

// Where a candidate is also a true class: its row, its position, and a logit that cancels it.
struct ComputeAccidentalHits {
  explicit ComputeAccidentalHits(const Attrs& attrs) : num_true(attrs.Int("num_true")) {}

  absl::Status operator()(Context& context, const Tensor& true_classes,
                          const Tensor& sampled) const {
    RETURN_IF_ERROR(CheckTrueShape(true_classes, num_true));
    RETURN_IF_ERROR(CheckVector(sampled, "sampled_candidates"));
    absl::flat_hash_map<int64_t, int64_t> last_position;
    if (!HasRoomToInsert(last_position, sampled.num_elements()))
      return OutOfMemory("indexing the sampled candidates");
    last_position.reserve(sampled.num_elements());
    for (int64_t i = 0; i < sampled.num_elements(); ++i) {
      last_position[sampled.data<int64_t>()[i]] = i;
    }
    std::vector<int32_t> rows;
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < true_classes.num_elements(); ++i) {
      const auto hit = last_position.find(true_classes.data<int64_t>()[i]);
      if (hit == last_position.end()) continue;
      rows.push_back(static_cast<int32_t>(i / num_true));
      positions.push_back(hit->second);
    }
    ASSIGN_OR_RETURN(Tensor rows_output, CopyToVector<int32_t>(rows));
    context.set_output(0, std::move(rows_output));
    ASSIGN_OR_RETURN(Tensor positions_output, CopyToVector<int64_t>(positions));
    context.set_output(1, std::move(positions_output));
    ASSIGN_OR_RETURN(Tensor weights,
                     context.Allocate(DataType::kFloat, {static_cast<int64_t>(rows.size())}));
    std::fill_n(weights.mutable_data<float>(), rows.size(), std::numeric_limits<float>::lowest());
    context.set_output(2, std::move(weights));
    return absl::OkStatus();
  }

  int64_t num_true;
};

}  // namespace

void RegisterCandidateOps(OpRegistry& ops) {
  RegisterResourceCodec<ObservedClasses>("unigram_sampler", ObservedClasses::Capture,
                                         ObservedClasses::Load);
  ops.Add<RangeSampler<ClassDistribution::Uniform>>("UniformCandidateSampler")
      .Add<RangeSampler<ClassDistribution::LogUniform>>("LogUniformCandidateSampler")
      .Add<LearnedSampler>("LearnedUnigramCandidateSampler")
      .Add<LearnedSampler>("ThreadUnsafeUnigramCandidateSampler")
      .Add<BlockingUntilPrepared>("FixedUnigramCandidateSampler")
      .Add<AllCandidates>("AllCandidateSampler")
      .Add<ComputeAccidentalHits>("ComputeAccidentalHits");
}

}  // namespace tensord
