#ifndef TENSORD_RUNTIME_COLLECTIVE_SESSION_COLLECTIVES_H_
#define TENSORD_RUNTIME_COLLECTIVE_SESSION_COLLECTIVES_H_

#include <memory>
#include <string>

#include "absl/time/time.h"
#include "tensord/lib/framework/collectives.h"
#include "tensord/platform/timer.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/runtime/collective/resolver.h"
#include "tensord/runtime/core/worker_cache.h"

namespace tensord {

// Runs one worker session's collectives: each execution meets its peers at the group leader, and
// then passes its data round a ring.
//
// A member only ever waits in a call to the peer that it depends on. So when one fails, or its
// task dies, the failure runs round the ring, and the next execution starts clean.
class SessionCollectives final : public Collectives {
 public:
  struct Options {
    std::string session_handle;
    std::shared_ptr<WorkerCache> workers;
    std::shared_ptr<Mailboxes> mailboxes;  // The task's.
    // How long a wait lasts before the peers are checked.
    absl::Duration patience = absl::Seconds(2);
  };

  SessionCollectives(Timer& timer, Options options);

  // The session's `collective_group_leader`. Without one, a leader is elected.
  void NameLeader(const std::string& name);
  // Executions that start from now on reach their peers so, and find their leader and group anew.
  void ChangeCluster(std::shared_ptr<WorkerCache> workers);

  void Run(const Context& context, Collective collective, DoneWith<Tensor> done) override;

  // The same for one run of a graph with a collective graph key. It must not outlive this object.
  std::unique_ptr<Collectives> ForAttempt(const tensorflow::TensordAttempt& attempt);

 private:
  class OfAttempt;
  class Member;

  void Start(const Context& context, const tensorflow::TensordAttempt* attempt,
             Collective collective, DoneWith<Tensor> done);

  Timer& timer_;
  Mutex mu_;
  Options options_ ABSL_GUARDED_BY(mu_);
  std::string named_leader_ ABSL_GUARDED_BY(mu_);
  std::shared_ptr<Resolver> resolver_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_SESSION_COLLECTIVES_H_
