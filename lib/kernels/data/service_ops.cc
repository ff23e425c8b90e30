#include "tensord/lib/kernels/data/service_ops.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/data/service_channel.h"
#include "tensord/lib/kernels/data/service_iterator.h"

namespace tensord {
namespace {

namespace wire = tensorflow::data;

absl::StatusOr<std::shared_ptr<ServiceChannel>> OpenDispatcher(const std::string& address,
                                                               const std::string& protocol) {
  if (address.empty()) return InvalidArgument("address must be non-empty.");
  if (protocol.empty()) return InvalidArgument("protocol must be non-empty.");
  if (protocol != "grpc") {
    return NotFound("No credentials factory has been registered for protocol ", protocol,
                    ". The only protocol is grpc.");
  }
  return ServiceChannel::Open(address);
}

struct RegisterDataset {
  explicit RegisterDataset(const Attrs& attrs)
      : policy(static_cast<ExternalStatePolicy>(attrs.Int("external_state_policy"))) {
    wire::DataServiceMetadata& metadata = *prototype.mutable_metadata();
    if (!metadata.ParseFromString(attrs.String("metadata"))) {
      attrs.Reject(InvalidArgument("Failed to parse DataServiceMetadata"));
    }
    const std::string spec = attrs.String("element_spec");
    if (!spec.empty() && !metadata.has_element_spec()) metadata.set_element_spec(spec);
    const std::string id = attrs.String("requested_dataset_id");
    if (!id.empty()) prototype.set_dataset_id(id);
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input, const Tensor& address,
                                    const Tensor& protocol) const {
    RETURN_IF_ERROR(CheckScalar(address, "address"));
    RETURN_IF_ERROR(CheckScalar(protocol, "protocol"));
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), input));
    ASSIGN_OR_RETURN(const auto dispatcher,
                     OpenDispatcher(address.scalar<std::string>(), protocol.scalar<std::string>()));
    RETURN_IF_ERROR(CheckExternalState(*dataset, context.step().functions->ops(), policy));
    wire::GetOrRegisterDatasetRequest request = prototype;
    request.mutable_metadata()->set_cardinality(dataset->cardinality());
    ASSIGN_OR_RETURN(*request.mutable_dataset()->mutable_graph(),
                     DatasetToGraph(context.device(), *dataset, /*strip_devices=*/true));
    wire::GetOrRegisterDatasetResponse response;
    RETURN_IF_ERROR(
        WithPrefix("Failed to register dataset: ",
                   dispatcher->AwaitDispatcher("GetOrRegisterDataset", context.step().cancellation,
                                               request, response)));
    return Tensor::Scalar(response.dataset_id());
  }

  ExternalStatePolicy policy;
  wire::GetOrRegisterDatasetRequest prototype;
};

// Ends once the dispatcher has taken the work on.
struct DistributedSave {
  explicit DistributedSave(const Attrs& attrs) : metadata(attrs.String("metadata")) {}

  absl::Status operator()(Context& context, const Tensor& input, const Tensor& directory,
                          const Tensor& address) const {
    RETURN_IF_ERROR(CheckScalar(directory, "directory"));
    RETURN_IF_ERROR(CheckScalar(address, "address"));
    wire::SnapshotRequest request;
    request.set_path(directory.scalar<std::string>());
    if (request.path().empty()) return InvalidArgument("directory must be nonempty");
    request.set_metadata(metadata);
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), input));
    ASSIGN_OR_RETURN(const auto dispatcher, OpenDispatcher(address.scalar<std::string>(), "grpc"));
    ASSIGN_OR_RETURN(*request.mutable_dataset()->mutable_graph(),
                     DatasetToGraph(context.device(), *dataset, /*strip_devices=*/true));
    wire::SnapshotResponse response;
    return WithPrefix(
        "Failed to snapshot: ",
        dispatcher->AwaitDispatcher("Snapshot", context.step().cancellation, request, response));
  }

  std::string metadata;
};

class DataServiceDataset final : public Dataset {
 public:
  // Blocks, since only the dispatcher knows the cardinality.
  explicit DataServiceDataset(DatasetArgs& args) : Dataset(args.definition()) {
    ReadJob(args);
    ReadSettings(args);
    const std::string protocol = args.String("protocol");
    if (!args.status().ok()) return;
    const absl::StatusOr<wire::DataServiceMetadata> metadata =
        FetchMetadata(protocol, args.context().step().cancellation);
    args.Reject(metadata.status());
    if (!metadata.ok()) return;
    reading_.uncompresses = args.attrs().Bool("uncompress") &&
                            metadata->compression() != wire::DataServiceMetadata::COMPRESSION_OFF;
    set_cardinality(Estimate(metadata->cardinality()));
    if (reading_.job.target_workers() == wire::TARGET_WORKERS_LOCAL) {
      args.Reject(NoLocalWorker(reading_.job.processing_mode_def()));
    }
    if (!reading_.job.use_cross_trainer_cache()) return;
    args.Require(reading_.job.has_job_name(),
                 "Cross-trainer caching requires named jobs. Got empty `job_name`.");
    args.Require(metadata->cardinality() == kInfinite || metadata->cardinality() == kUnknown,
                 "Cross-trainer caching requires the input dataset to be infinite. Got input with ",
                 "cardinality ", metadata->cardinality());
    args.Require(!reading_.job.has_num_consumers(),
                 "Cross-trainer caching does not support coordinated reads.");
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override {
    return MakeServiceIterator(context.pipeline.pool(), reading_, ++num_passes_);
  }

  bool has_memory() const override { return true; }
  void CheckpointMemory(IteratorState& state) const override {
    int64_t num_passes = num_passes_;
    state.Fields(num_passes);
    if (state.restoring()) num_passes_ = std::max(num_passes_.load(), num_passes);
  }

 private:
  void ReadJob(const DatasetArgs& args) {
    wire::GetOrCreateJobRequest& job = reading_.job;
    job.set_dataset_id(args.String("dataset_id"));
    const std::string mode = args.String("processing_mode");
    wire::ProcessingModeDef& parsed = *job.mutable_processing_mode_def();
    if (mode == "distributed_epoch") {
      parsed.set_sharding_policy(wire::ProcessingModeDef::DYNAMIC);
    } else if (mode != "parallel_epochs") {
      args.Require(parsed.ParseFromString(mode), "Failed to parse ProcessingModeDef");
    }
    if (const std::string name = args.String("job_name"); !name.empty()) job.set_job_name(name);
    if (const int64_t count = args.Int("num_consumers"); count >= 0) {
      job.set_num_consumers(count);
      reading_.consumer_index = args.Int("consumer_index");
      args.Require(InRange(reading_.consumer_index, count), "consumer_index must be in [0, ", count,
                   "), but is ", reading_.consumer_index);
    }
    const std::string targets = args.attrs().String("target_workers");
    wire::TargetWorkers target = wire::TARGET_WORKERS_AUTO;
    args.Require(
        targets.empty() ||
            wire::TargetWorkers_Parse("TARGET_WORKERS_" + absl::AsciiStrToUpper(targets), &target),
        "Unrecognized target workers: ", targets);
    job.set_target_workers(target);
    const std::string cache = args.attrs().String("cross_trainer_cache_options");
    wire::CrossTrainerCacheOptions options;
    args.Require(options.ParseFromString(cache), "Failed to parse CrossTrainerCacheOptions");
    job.set_use_cross_trainer_cache(!cache.empty());
    reading_.trainer_id = options.trainer_id();
  }

  void ReadSettings(const DatasetArgs& args) {
    reading_.address = args.String("address");
    reading_.transfer_protocol = args.attrs().String("data_transfer_protocol");
    reading_.max_outstanding = args.Int("max_outstanding_requests");
    args.Require(reading_.max_outstanding > 0 || reading_.max_outstanding == kAutotune,
                 "max_outstanding_requests must be positive or ", kAutotune);
    if (const int64_t hint = args.attrs().Int("task_refresh_interval_hint_ms"); hint != kAutotune) {
      reading_.refresh_period = absl::Milliseconds(std::max<int64_t>(hint, 1));
    }
  }

  absl::StatusOr<wire::DataServiceMetadata> FetchMetadata(const std::string& protocol,
                                                          const Cancellation& cancellation) const {
    ASSIGN_OR_RETURN(const auto dispatcher, OpenDispatcher(reading_.address, protocol));
    wire::GetDataServiceMetadataRequest request;
    request.set_dataset_id(reading_.job.dataset_id());
    wire::GetDataServiceMetadataResponse response;
    const absl::Status status =
        dispatcher->AwaitDispatcher("GetDataServiceMetadata", cancellation, request, response);
    if (absl::IsNotFound(status)) {
      return NotFound("Dataset id ", request.dataset_id(), " not found. It must be registered ",
                      "with `register_dataset` before calling `from_dataset_id`.");
    }
    RETURN_IF_ERROR(status);
    return response.metadata();
  }

  // Of what this reader gets, given that of the registered dataset.
  int64_t Estimate(int64_t registered) const {
    using Mode = wire::ProcessingModeDef;
    if (reading_.job.has_num_consumers()) return kInfinite;
    if (registered == 0) return 0;
    const Mode::ShardingPolicy policy = reading_.job.processing_mode_def().sharding_policy();
    const bool never_empties =
        policy == Mode::OFF || policy == Mode::DYNAMIC || policy == Mode::DATA;
    return registered == kInfinite && never_empties ? kInfinite : kUnknown;
  }

  ServiceReading reading_;
  mutable std::atomic<int64_t> num_passes_ = 0;  // Orders nothing.
};

}  // namespace

void RegisterServiceOps(OpRegistry& ops) {
  ops.Add<Blocking<RegisterDataset>>("RegisterDatasetV2");
  ops.Add<Blocking<DistributedSave>>("DistributedSave");
  ops.Add<Blocking<DatasetOp<DataServiceDataset>>>("DataServiceDatasetV4");
}

}  // namespace tensord
