#include "tensord/lib/io/failed_saves.h"

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/time/time.h"
#include "tensord/platform/blocking_threads.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

// A failure reaches the other tasks in milliseconds, unless they are paused or cut off.
constexpr absl::Duration kDelays[] = {absl::Milliseconds(250), absl::Seconds(1), absl::Seconds(4)};
// By then an unfinished file is likely that of a killed task. A live one deletes its own, and to
// delete a file while a mount is writing it holds up the whole directory.
constexpr absl::Duration kLastDelay = absl::Seconds(16);

void DeleteAfter(absl::Duration delay, std::string_view part, const SaveStamp& save,
                 Leftovers leftovers = Leftovers::kFinishedInStep) {
  // A timer of its own, since its callbacks wait for files.
  static absl::NoDestructor<Timer> timer;
  const auto alarm = std::make_shared<Timer::Alarm>();  // Its callback keeps it.
  *alarm = timer->After(delay, [alarm, part = std::string(part), save, leftovers] {
    DeleteBundleParts(part, save, leftovers);
  });
}

void DeleteLateParts(std::string_view part, const SaveStamp& save) {
  for (const absl::Duration delay : kDelays) DeleteAfter(delay, part, save);
  DeleteAfter(kLastDelay, part, save, Leftovers::kAllOfStep);
}

struct Save {
  std::string part;
  SaveStamp stamp;
  bool has_failed = false;
};

class RecentSaves {
 public:
  static RecentSaves& Get() {
    static absl::NoDestructor<RecentSaves> saves;
    return *saves;
  }

  void Add(Save save) {
    MutexLock lock(mu_);
    if (saves_.size() == kCapacity) saves_.pop_front();
    saves_.push_back(std::move(save));
  }

  void MarkFailed(const SaveStamp& stamp) {
    MutexLock lock(mu_);
    for (Save& save : saves_) save.has_failed |= save.stamp.number() == stamp.number();
  }

  std::vector<Save> OfStep(int64_t step_id) {
    std::vector<Save> found;
    MutexLock lock(mu_);
    for (const Save& save : saves_) {
      if (save.stamp.step_id() == step_id) found.push_back(save);
    }
    return found;
  }

 private:
  static constexpr size_t kCapacity = 1024;

  Mutex mu_;
  std::deque<Save> saves_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

void RememberSave(std::string_view part, const SaveStamp& save) {
  RecentSaves::Get().Add({std::string(part), save});
}

void DeletePartsNow(std::string_view part, const SaveStamp& save, Leftovers leftovers) {
  RecentSaves::Get().MarkFailed(save);
  DeleteBundleParts(part, save, leftovers);
  DeleteLateParts(part, save);
}

void DeletePartsSoon(std::string_view part, const SaveStamp& save) {
  RecentSaves::Get().MarkFailed(save);
  DeleteAfter(absl::ZeroDuration(), part, save);
  DeleteLateParts(part, save);
}

void DeletePartsOfFailedStep(int64_t step_id) {
  for (const Save& save : RecentSaves::Get().OfStep(step_id)) {
    if (!save.has_failed) DeletePartsSoon(save.part, save.stamp);
  }
}

void DeleteUnmergedParts(int64_t step_id, Done done) {
  constexpr int kMaxThreads = 16;
  static absl::NoDestructor<BlockingThreads> threads(kMaxThreads);
  threads->Schedule([step_id, done = std::move(done)]() mutable {
    for (const Save& save : RecentSaves::Get().OfStep(step_id)) {
      const std::optional<SaveStamp> found = ReadStamp(save.part);
      const bool is_own = found && found->step_id() == step_id;
      if (save.has_failed || is_own) {
        // Another client's save may have overtaken this one, and stock's parts are then its.
        DeletePartsNow(
            save.part, save.stamp,
            found && !is_own ? Leftovers::kFinishedInStep : Leftovers::kFinishedInAnyStep);
      }
    }
    done(absl::OkStatus());
  });
}

}  // namespace tensord
