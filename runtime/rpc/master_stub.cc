#include "tensord/runtime/rpc/master_stub.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/mutex.h"
#include "tensord/runtime/rpc/local_master.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Clock = std::chrono::steady_clock;

// The first status that it is given. Thread-safe.
class Outcome {
 public:
  void Offer(absl::Status status) {
    MutexLock lock(mu_);
    if (!status_) status_ = std::move(status);
    offered_.NotifyOne();
  }

  absl::Status Await(Clock::time_point start, absl::Duration timeout) {
    MutexLock lock(mu_);
    while (!status_) {
      const absl::Duration left = timeout - absl::FromChrono(Clock::now() - start);
      if (left <= absl::ZeroDuration()) return DeadlineExceeded("Deadline Exceeded");
      // In steps, because a longer wait could overflow the clock.
      offered_.WaitFor(mu_, absl::ToChronoNanoseconds(std::min(left, absl::Hours(24))));
    }
    return *status_;
  }

 private:
  Mutex mu_;
  CondVar offered_;
  std::optional<absl::Status> status_ ABSL_GUARDED_BY(mu_);
};

// Does for a call within the process what gRPC does for others: when the time is up or the call is
// abandoned, it cancels the call and returns without waiting for the master. So the callback that
// `start` gives the master must own all that the master uses.
absl::Status AwaitLocal(const LocalMaster::Lease& lease, const CallOptions& options,
                        const Cancellation& abandoned, absl::FunctionRef<void(Done)> start) {
  RETURN_IF_ERROR(abandoned.status());
  const auto outcome = std::make_shared<Outcome>();
  const Cancellation::Subscription on_abandon =
      abandoned.OnCancel([outcome](absl::Status why) { outcome->Offer(std::move(why)); });
  const Clock::time_point started = Clock::now();
  start([outcome, ticket = lease.ticket](absl::Status status) mutable {
    outcome->Offer(std::move(status));
    ticket = nullptr;
  });
  absl::Status status = outcome->Await(started, options.timeout);
  if (!status.ok())
    options.cancellation.Cancel(Cancelled("The caller gave up: ", status.message()));
  return status;
}

template <typename Response>
absl::StatusOr<Response> CallLocal(const LocalMaster::Lease& lease, const CallOptions& options,
                                   const Cancellation& abandoned,
                                   absl::FunctionRef<void(DoneWith<Response>)> start) {
  const auto response = std::make_shared<Response>();
  RETURN_IF_ERROR(AwaitLocal(lease, options, abandoned, [&](Done done) {
    start([response, done = std::move(done)](absl::StatusOr<Response> result) mutable {
      if (!result.ok()) return done(result.status());
      *response = *std::move(result);
      done(absl::OkStatus());
    });
  }));
  return std::move(*response);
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

#define TENSORD_DEFINE(Name)                                                              \
  absl::StatusOr<tf::Name##Response> MasterStub::Name(const CallOptions& options,         \
                                                      tf::Name##Request request) const {  \
    const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_);          \
    if (!local) return CallRemote<tf::Name##Response>(channel_, #Name, options, request); \
    return CallLocal<tf::Name##Response>(*local, options, abandoned(), [&](auto done) {   \
      local->master.Name(options, std::move(request), std::move(done));                   \
    });                                                                                   \
  }
TENSORD_PLAIN_MASTER_METHODS(TENSORD_DEFINE)
#undef TENSORD_DEFINE

absl::StatusOr<MasterStub::StepResponse> MasterStub::RunStep(const CallOptions& options,
                                                             StepRequest request) const {
  const auto response = std::make_shared<StepResponse>();
  if (const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_)) {
    const auto kept = std::make_shared<StepRequest>(std::move(request));
    RETURN_IF_ERROR(AwaitLocal(*local, options, abandoned(), [&](Done done) {
      local->master.RunStep(options, *kept, *response,
                            [kept, response, done = std::move(done)](absl::Status status) mutable {
                              done(std::move(status));
                            });
    }));
  } else {
    ASSIGN_OR_RETURN(const tf::RunStepRequest* sent, request.ToProto());
    ASSIGN_OR_RETURN(auto received,
                     CallRemote<tf::RunStepResponse>(channel_, "RunStep", options, *sent));
    RETURN_IF_ERROR(response->FromProto(std::move(received)));
  }
  return std::move(*response);
}

absl::StatusOr<StepOutputs> MasterStub::RunCallable(const CallOptions& options,
                                                    tf::RunCallableRequest request,
                                                    absl::Span<const Tensor> feeds) const {
  if (const std::optional<LocalMaster::Lease> local = LocalMaster::Find(address_)) {
    return CallLocal<StepOutputs>(*local, options, abandoned(), [&](auto done) {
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
