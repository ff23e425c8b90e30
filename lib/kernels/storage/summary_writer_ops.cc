#include "tensord/lib/kernels/storage/summary_writer_ops.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/lib/kernels/storage/event_writer.h"
#include "tensord/lib/kernels/storage/summary_media.h"
#include "tensord/lib/kernels/storage/summary_values.h"
#include "tensord/protobuf/graph.pb.h"

namespace tensord {
namespace {

using tensorflow::Event;

struct SummaryWriter : HandleOp {
  explicit SummaryWriter(const Attrs& attrs) : HandleOp(attrs, EventWriter::kTypeName) {}
};

struct CreateSummaryFileWriter {
  absl::Status operator()(Context& context, const Tensor& resource, const Tensor& logdir,
                          const Tensor& max_queue, const Tensor& flush_millis,
                          const Tensor& filename_suffix) const {
    RETURN_IF_ERROR(CheckScalar(logdir, "logdir"));
    RETURN_IF_ERROR(CheckScalar(filename_suffix, "filename_suffix"));
    ASSIGN_OR_RETURN(const int64_t events, ReadScalar(max_queue, "max_queue"));
    ASSIGN_OR_RETURN(const int64_t millis, ReadScalar(flush_millis, "flush_millis"));
    ASSIGN_OR_RETURN(const ResourceHandle* handle, LocalHandle(context, resource));
    ASSIGN_OR_RETURN(const std::shared_ptr<EventWriter> writer,
                     context.device().resources->LookupOrCreate<EventWriter>(
                         *handle, [] { return std::make_shared<EventWriter>(); }));
    return writer->Open({logdir.scalar<std::string>(), filename_suffix.scalar<std::string>(),
                         events, absl::Milliseconds(millis)});
  }
};

struct FlushSummaryWriter {
  absl::Status operator()(Context& context, const Tensor& resource) const {
    ASSIGN_OR_RETURN(const auto writer, FindResource<EventWriter>(context, resource));
    return writer->Flush();
  }
};

struct CloseSummaryWriter {
  absl::Status operator()(Context& context, const Tensor& resource) const {
    ASSIGN_OR_RETURN(const auto writer, FindResource<EventWriter>(context, resource));
    RETURN_IF_ERROR(context.device().resources->Delete(resource.scalar<ResourceHandle>()));
    return writer->Close();
  }
};

struct ImportEvent {
  absl::Status operator()(Context& context, const Tensor& resource, const Tensor& bytes) const {
    ASSIGN_OR_RETURN(const auto writer, FindResource<EventWriter>(context, resource));
    RETURN_IF_ERROR(CheckScalar(bytes, "event"));
    Event event;
    if (!event.ParseFromString(bytes.scalar<std::string>())) {
      return DataLoss("The event is not a serialized tf.Event");
    }
    return writer->Write(event);
  }
};

// The first inputs of these ops are a writer and a step. `limit` is of images or clips.
using Fill = absl::Status (*)(Context& context, int64_t limit, Event& event);

template <Fill kFill>
struct WriteEvent {
  explicit WriteEvent(const Attrs& attrs) {
    for (const char* name : {"max_images", "max_outputs"}) {
      if (attrs.Has(name)) limit = attrs.Int(name);
    }
  }

  absl::Status operator()(Context& context, const Tensor& resource, const Tensor& step) const {
    ASSIGN_OR_RETURN(const auto writer, FindResource<EventWriter>(context, resource));
    ASSIGN_OR_RETURN(const int64_t number, ReadScalar(step, "step"));
    Event event = EventWriter::NewEvent(number);
    RETURN_IF_ERROR(kFill(context, limit, event));
    return writer->Write(event);
  }

  int64_t limit = 0;
};

absl::Status FillTensor(Context& context, int64_t /*limit*/, Event& event) {
  return AddTensor(context.input(3), context.input(2), context.input(4), *event.mutable_summary());
}

absl::Status FillScalar(Context& context, int64_t /*limit*/, Event& event) {
  const Tensor& value = context.input(3);
  return AddScalars(context.input(2), value.num_elements() == 1 ? value.Reshaped({}) : value,
                    context.pool(), *event.mutable_summary());
}

absl::Status FillHistogram(Context& context, int64_t /*limit*/, Event& event) {
  return AddHistogram(context.input(2), context.input(3), context.pool(), *event.mutable_summary());
}

absl::Status FillImages(Context& context, int64_t limit, Event& event) {
  return AddImages(context.input(2), context.input(3), context.input(4), limit, context.pool(),
                   *event.mutable_summary());
}

absl::Status FillAudio(Context& context, int64_t limit, Event& event) {
  return AddAudio(context.input(2), context.input(3), context.input(4), limit,
                  *event.mutable_summary());
}

absl::Status FillRawProto(Context& context, int64_t /*limit*/, Event& event) {
  for (const std::string& bytes : context.input(2).span<std::string>()) {
    if (!event.mutable_summary()->MergeFromString(bytes)) {
      return DataLoss("Bad tf.compat.v1.Summary binary proto tensor string");
    }
  }
  return absl::OkStatus();
}

absl::Status FillGraph(Context& context, int64_t /*limit*/, Event& event) {
  RETURN_IF_ERROR(CheckScalar(context.input(2), "The graph"));
  event.set_graph_def(context.input(2).scalar<std::string>());
  if (tensorflow::GraphDef().ParseFromString(event.graph_def())) return absl::OkStatus();
  return DataLoss("The graph is not a serialized tf.GraphDef");
}

}  // namespace

void RegisterSummaryWriterOps(OpRegistry& ops) {
  EventWriter::RegisterCodec();
  ops.Add<SummaryWriter>("SummaryWriter")
      .Add<Blocking<CreateSummaryFileWriter>>("CreateSummaryFileWriter")
      .Add<Blocking<FlushSummaryWriter>>("FlushSummaryWriter")
      .Add<Blocking<CloseSummaryWriter>>("CloseSummaryWriter")
      .Add<Blocking<ImportEvent>>("ImportEvent")
      .Add<Blocking<WriteEvent<FillTensor>>>("WriteSummary")
      .Add<Blocking<WriteEvent<FillScalar>>>("WriteScalarSummary")
      .Add<Blocking<WriteEvent<FillHistogram>>>("WriteHistogramSummary")
      .Add<Blocking<WriteEvent<FillImages>>>("WriteImageSummary")
      .Add<Blocking<WriteEvent<FillAudio>>>("WriteAudioSummary")
      .Add<Blocking<WriteEvent<FillRawProto>>>("WriteRawProtoSummary")
      .Add<Blocking<WriteEvent<FillGraph>>>("WriteGraphSummary");
}

}  // namespace tensord
