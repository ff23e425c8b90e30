#ifndef TENSORD_RUNTIME_CORE_ROSTER_H_
#define TENSORD_RUNTIME_CORE_ROSTER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// The requests that made a task's worker sessions, eager contexts, functions and graphs. No master
// sends them again, so the task's successor gets them from here. Thread-safe.
class Roster {
 public:
  // These are stored. A session's entries are replayed in this order.
  enum class Kind : int32_t {
    kSession = 0,
    kContext = 1,
    kFunction = 2,
    kComponent = 3,
    kGraph = 4
  };

  struct Key {
    std::string session;  // Empty for the legacy session, which has only graphs.
    Kind kind = Kind::kSession;
    std::string name = {};

    friend bool operator<(const Key& a, const Key& b) {
      return std::tie(a.session, a.kind, a.name) < std::tie(b.session, b.kind, b.name);
    }
  };
  using Entries = std::map<Key, std::shared_ptr<const std::string>>;

  // Does nothing for an entry of a session that has been erased.
  void Put(Key key, std::shared_ptr<const std::string> request);
  void Put(Key key, std::string request) {
    Put(std::move(key), std::make_shared<const std::string>(std::move(request)));
  }
  void Erase(const Key& key);
  void EraseSession(const std::string& session);
  Entries entries() const;
  bool empty() const;

  // Says that the task's variables have been replaced, as from a checkpoint. To go back to an
  // earlier snapshot would then lose more than some updates.
  void VoidSnapshots();
  // How often that has happened.
  uint64_t epoch() const;

  // Calls `then` once a kill can no longer undo the changes so far: at once if there is no journal.
  void AfterWrite(absl::AnyInvocable<void()> then);

  // The rest are for the journal's writer.
  struct Changes {
    Entries entries;  // Null for one that has been erased.
    std::vector<absl::AnyInvocable<void()>> waiting;
  };
  // From now on `changed` is called, under a lock, whenever there is something to take. With null,
  // nothing more is recorded.
  void Journal(std::function<void()> changed);
  Changes TakeChanges();

 private:
  void Record(const Key& key, std::shared_ptr<const std::string> request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_);

  mutable Mutex mu_;
  Entries entries_ ABSL_GUARDED_BY(mu_);
  uint64_t epoch_ ABSL_GUARDED_BY(mu_) = 0;
  std::function<void()> changed_ ABSL_GUARDED_BY(mu_);
  Changes changes_ ABSL_GUARDED_BY(mu_);
};

// Delays a call's answer until Roster::AfterWrite. `roster` may be null.
template <typename Outcome>
void AnswerAfterWrite(Roster* roster, absl::AnyInvocable<void(Outcome)>& done) {
  if (roster == nullptr) return;
  done = [roster, done = std::move(done)](Outcome outcome) mutable {
    roster->AfterWrite([outcome = std::move(outcome), done = std::move(done)]() mutable {
      done(std::move(outcome));
    });
  };
}

// The name by which a session's kernels own their private resources (private_names.h).
uint64_t OwnerOfResources(std::string_view session);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_ROSTER_H_
