#include "tensord/runtime/rpc/transport/expected_task.h"

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/net/async_wait.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

constexpr absl::Duration kPauseBetweenAttempts = absl::Milliseconds(500);

std::string_view NameOf(const tf::GetStatusResponse& answer) {
  if (answer.device_attributes().empty()) return {};
  return TaskOfDevice(answer.device_attributes(0).name());
}

// Any other error comes from a server, which may be one that has nothing to do with this cluster.
bool IsSilence(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status);
}

}  // namespace

struct ExpectedTask::Search {
  CallOptions options;
  std::optional<Incarnation> device;
  Deadline patience;
  InFlight::Ticket ticket;  // Also for the time between calls.
  DoneWith<tf::GetStatusResponse> done;
  // Of the latest attempt.
  std::shared_ptr<Subchannel> subchannel = nullptr;
  absl::StatusOr<tf::GetStatusResponse> answer = tf::GetStatusResponse();

  void End() {
    subchannel = nullptr;
    done(std::move(answer));
  }
};

void ExpectedTask::GetStatus(const CallOptions& options, std::optional<Incarnation> device,
                             absl::Duration patience, DoneWith<tf::GetStatusResponse> done) {
  Ask(std::make_unique<Search>(
      Search{options, device, Deadline(patience), channel_.calls().work.Enter(), std::move(done)}));
}

void ExpectedTask::Ask(std::unique_ptr<Search> search) {
  search->subchannel = channel_.subchannel();
  const CallOptions options = search->options;
  channel_.Call<tf::GetStatusResponse>(
      "/tensorflow.WorkerService/GetStatus", options, tf::GetStatusRequest(),
      [self = shared_from_this(), search = std::move(search)](auto answer) mutable {
        search->answer = std::move(answer);
        const std::shared_ptr<Subchannel> used = search->subchannel;
        if (search->options.cancellation.cancelled()) return search->End();
        // Another search has found that the connection leads to the wrong task.
        if (!search->answer.ok() && IsPeerStillRunning(used->dropped().status())) {
          return self->Ask(std::move(search));
        }
        if (search->answer.ok() ? self->Record(*search->answer, search->device)
                                : IsSilence(search->answer.status())) {
          return search->End();
        }
        self->channel_.dialer().CheckMoved(
            used->dropped(), [self, search = std::move(search)](bool has_moved) mutable {
              if (has_moved) {
                search->subchannel->Drop(AsPeerStillRunning(Unavailable(
                    "The name in ", self->channel_.address(), " now stands for another host")));
              }
              if (search->subchannel->dropped().cancelled()) return self->Ask(std::move(search));
              self->Judge(std::move(search));
            });
      });
}

void ExpectedTask::Judge(std::unique_ptr<Search> search) {
  const absl::Status wrong =
      search->answer.ok() ? CheckName(NameOf(*search->answer)) : absl::OkStatus();
  const bool has_timeout = search->options.timeout != absl::InfiniteDuration();
  const bool is_last = search->patience.has_passed();
  if (wrong.ok() || (is_last && !has_timeout)) return search->End();
  // Behind a proxy or a virtual address, a new connection may lead elsewhere.
  search->subchannel->Drop(AsPeerStillRunning(wrong));
  if (is_last) {
    search->answer = wrong;
    return search->End();
  }
  LOG_EVERY_N_SEC(WARNING, 10) << absl::CEscape(wrong.message()) << ". Waiting for the right one.";
  const Cancellation cancellation = search->options.cancellation;
  WaitForAny(channel_.dialer().network().timer(), {cancellation, channel_.calls().shutdown},
             kPauseBetweenAttempts,
             [self = shared_from_this(), search = std::move(search)]() mutable {
               self->Ask(std::move(search));
             });
}

bool ExpectedTask::Record(const tf::GetStatusResponse& answer, std::optional<Incarnation> device) {
  const bool has_device = absl::c_any_of(
      answer.device_attributes(), [&](const auto& each) { return each.incarnation() == device; });
  MutexLock lock(mu_);
  last_name_ = NameOf(answer);
  if (has_device) accepted_name_ = last_name_;
  return device ? has_device : last_name_ == listed_name_;
}

absl::Status ExpectedTask::CheckName(std::string_view name) {
  MutexLock lock(mu_);
  const std::string& expected = listed_name_.empty() ? accepted_name_ : listed_name_;
  if (expected.empty() || name == expected || name == accepted_name_) return absl::OkStatus();
  return Unavailable("The task at ", channel_.address(), " should be ", expected,
                     ", but was started as ", name);
}

void ExpectedTask::AcceptLastAnswer() {
  MutexLock lock(mu_);
  accepted_name_ = last_name_;
}

}  // namespace tensord
