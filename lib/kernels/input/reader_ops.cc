#include "tensord/lib/kernels/input/reader_ops.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/input/reader.h"
#include "tensord/lib/kernels/state/queue.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {
namespace {

using Kind = ReaderFormat::Kind;

class ReaderMaker {
 public:
  ReaderMaker(const Attrs& attrs, Kind kind)
      : handle_(Tensor::Scalar(SharedOrPrivateHandle(attrs, Reader::kTypeName))),
        format_(attrs, kind) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    const auto make = [&] { return std::make_shared<Reader>(format_); };
    const auto& handle = handle_.scalar<ResourceHandle>();
    RETURN_IF_ERROR(context.device().resources->LookupOrCreate<Reader>(handle, make).status());
    return handle_;
  }

 private:
  Tensor handle_;
  ReaderFormat format_;
};

template <Kind kKind>
struct MakeReader : ReaderMaker {
  explicit MakeReader(const Attrs& attrs) : ReaderMaker(attrs, kKind) {}
};

// Serves ReaderReadV2, which gives scalars, and ReaderReadUpToV2.
struct Read {
  void operator()(Context& context, Done done) const {
    const auto reader = FindResource<Reader>(context, context.input(0));
    if (!reader.ok()) return done(reader.status());
    const auto queue = FindResource<Queue>(context, context.input(1));
    if (!queue.ok()) return done(queue.status());
    const absl::StatusOr<int64_t> limit =
        IsBatched(context) ? ReadScalar(context.input(2), "num_records") : 1;
    if (!limit.ok()) return done(limit.status());
    if (*limit < 0) return done(InvalidArgument("num_records must not be negative: ", *limit));
    if (*limit == 0) return done(SetOutputs(context, Reader::Records()));
    (*reader)->Read(
        context.step(), *queue, *limit,
        [&context, done = std::move(done)](absl::StatusOr<Reader::Records> records) mutable {
          done(records.ok() ? SetOutputs(context, *std::move(records)) : records.status());
        });
  }

  static bool IsBatched(const Context& context) { return context.num_inputs() == 3; }

  static absl::Status SetOutputs(Context& context, Reader::Records records) {
    const Shape shape =
        IsBatched(context) ? Shape{static_cast<int64_t>(records.keys.size())} : Shape();
    for (const int i : {0, 1}) {
      std::vector<std::string>& strings = i == 0 ? records.keys : records.values;
      ASSIGN_OR_RETURN(Tensor output, context.Allocate(DataType::kString, shape));
      std::move(strings.begin(), strings.end(), output.mutable_data<std::string>());
      context.set_output(i, std::move(output));
    }
    return absl::OkStatus();
  }
};

template <int64_t (Reader::*kCount)() const>
struct Count {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Reader> reader, FindResource<Reader>(context, handle));
    return Tensor::Scalar(((*reader).*kCount)());
  }
};

struct Reset {
  absl::Status operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Reader> reader, FindResource<Reader>(context, handle));
    reader->Reset();
    return absl::OkStatus();
  }
};

struct SerializeState {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& handle) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Reader> reader, FindResource<Reader>(context, handle));
    ASSIGN_OR_RETURN(std::string state, reader->SerializeState());
    return Tensor::Scalar(std::move(state));
  }
};

struct RestoreState {
  absl::Status operator()(Context& context, const Tensor& handle, const Tensor& state) const {
    ASSIGN_OR_RETURN(const std::shared_ptr<Reader> reader, FindResource<Reader>(context, handle));
    RETURN_IF_ERROR(CheckScalar(state, "state"));
    return reader->RestoreState(state.scalar<std::string>());
  }
};

}  // namespace

void RegisterReaderOps(OpRegistry& ops) {
  RegisterResourceCodec<Reader>(
      "reader", [](const auto& reader) { return reader->Capture(); }, Reader::Load);
  ops.Add<MakeReader<Kind::kTfRecords>>("TFRecordReaderV2")
      .Add<MakeReader<Kind::kLines>>("TextLineReaderV2")
      .Add<MakeReader<Kind::kFixedLength>>("FixedLengthRecordReaderV2")
      .Add<MakeReader<Kind::kWholeFiles>>("WholeFileReaderV2")
      .Add<MakeReader<Kind::kIdentity>>("IdentityReaderV2")
      .Add<Read>("ReaderReadV2")
      .Add<Read>("ReaderReadUpToV2")
      .Add<Blocking<Count<&Reader::num_records_produced>>>("ReaderNumRecordsProducedV2")
      .Add<Blocking<Count<&Reader::num_units_completed>>>("ReaderNumWorkUnitsCompletedV2")
      .Add<Blocking<Reset>>("ReaderResetV2")
      .Add<Blocking<SerializeState>>("ReaderSerializeStateV2")
      .Add<Blocking<RestoreState>>("ReaderRestoreStateV2");
}

}  // namespace tensord
