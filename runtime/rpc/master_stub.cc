#include "tensord/runtime/rpc/master_stub.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/runtime/net/async_wait.h"
#include "tensord/runtime/rpc/local_master.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// Does for a call within the process what gRPC does for others: when the time is up or the call is
// abandoned, it cancels the call and returns without waiting for the master. So the callback that
// `start` gives the master must own all that the master uses.
template <typename Response>
absl::StatusOr<Response> CallLocal(const LocalMaster::Lease& lease, const CallOptions& options,
                                   const Cancellation& abandoned,
                                   absl::FunctionRef<void(DoneWith<Response>)> start) {
  struct Outcome {
    void Offer(absl::StatusOr<Response> result) {
      if (!is_set.exchange(true)) first.set_value(std::move(result));
    }
    std::atomic<bool> is_set = false;  // Gives `first` to one thread.
    std::promise<absl::StatusOr<Response>> first;
  };
  RETURN_IF_ERROR(abandoned.status());
  const auto outcome = std::make_shared<Outcome>();
  auto future = outcome->first.get_future();
  const Cancellation::Subscription on_abandon =
      abandoned.OnCancel([outcome](const absl::Status& why) { outcome->Offer(why); });
  const Deadline deadline(options.timeout);
  start([outcome, ticket = lease.ticket](absl::StatusOr<Response> result) mutable {
    outcome->Offer(std::move(result));
    ticket = nullptr;
  });
  // In steps, because a longer wait could overflow the clock.
  while (future.wait_for(absl::ToChronoNanoseconds(std::min(deadline.left(), absl::Hours(24)))) !=
         std::future_status::ready) {
    if (deadline.has_passed()) outcome->Offer(DeadlineExceeded("Deadline Exceeded"));
  }
  absl::StatusOr<Response> result = future.get();
  if (!result.ok()) {
    options.cancellation.Cancel(Cancelled("The caller gave up: ", result.status().message()));
  }
  return result;
}

template <typename Response>
absl::StatusOr<Response> CallRemote(const ClientChannel& channel, std::string_view method,
                                    const CallOptions& options,
                                    const google::protobuf::MessageLite& request) {
  return channel.Call<Response>(absl::StrCat("/tensorflow.MasterService/", method), options,
                                request);
}

}  // namespace

MasterStub::MasterStub(std::string address, absl::Duration timeout, std::shared_ptr<TlsContext> tls)
    : address_(std::move(address)), timeout_(timeout), channel_(address_, std::move(tls)) {}

CallOptions MasterStub::Options(int64_t timeout_ms) const {
  CallOptions options;
  options.timeout = timeout_ms > 0 ? absl::Milliseconds(timeout_ms) : timeout_;
  return options;
}

CallOptions MasterStub::OptionsToWaitForMaster() const {
  CallOptions options = Options();
  options.wait_for_task = true;
  return options;
}

#define TENSORD_DEFINE(Name)                                                                     \
  absl::StatusOr<tf::Name##Response> MasterStub::Name(const CallOptions& options,                \
                                                      tf::Name##Request request) const {         \
    const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_);                 \
    if (!local) return CallRemote<tf::Name##Response>(channel_, #Name, options, request);        \
    return CallLocal<tf::Name##Response>(*local, options, channel_.abandoned(), [&](auto done) { \
      local->master.Name(options, std::move(request), std::move(done));                          \
    });                                                                                          \
  }
TENSORD_PLAIN_MASTER_METHODS(TENSORD_DEFINE)
#undef TENSORD_DEFINE

absl::StatusOr<RunStepResponseWrapper> MasterStub::RunStep(const CallOptions& options,
                                                           RunStepRequestWrapper request) const {
  const auto response = std::make_shared<RunStepResponseWrapper>();
  if (const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_)) {
    const auto kept = std::make_shared<RunStepRequestWrapper>(std::move(request));
    return CallLocal<RunStepResponseWrapper>(*local, options, channel_.abandoned(), [&](auto done) {
      local->master.RunStep(options, *kept, *response,
                            [kept, response, done = std::move(done)](absl::Status status) mutable {
                              status.ok() ? done(std::move(*response)) : done(std::move(status));
                            });
    });
  }
  ASSIGN_OR_RETURN(const tf::RunStepRequest sent, request.ToProto());
  ASSIGN_OR_RETURN(auto received,
                   CallRemote<tf::RunStepResponse>(channel_, "RunStep", options, sent));
  RETURN_IF_ERROR(response->FromProto(std::move(received)));
  return std::move(*response);
}

absl::StatusOr<StepOutputs> MasterStub::RunCallable(const CallOptions& options,
                                                    tf::RunCallableRequest request,
                                                    absl::Span<const Tensor> feeds) const {
  if (const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_)) {
    return CallLocal<StepOutputs>(*local, options, channel_.abandoned(), [&](auto done) {
      local->master.RunCallable(options, request, {feeds.begin(), feeds.end()}, std::move(done));
    });
  }
  for (const Tensor& feed : feeds) RETURN_IF_ERROR(EncodeTensor(feed, *request.add_feed()));
  ASSIGN_OR_RETURN(auto response,
                   CallRemote<tf::RunCallableResponse>(channel_, "RunCallable", options, request));
  StepOutputs outputs;
  for (const tf::TensorProto& fetch : response.fetch()) {
    ASSIGN_OR_RETURN(outputs.fetches.emplace_back(), DecodeTensor(fetch));
  }
  outputs.metadata = std::move(*response.mutable_metadata());
  return outputs;
}

}  // namespace tensord
