#ifndef TENSORD_RUNTIME_RESTART_ROSTER_JOURNAL_H_
#define TENSORD_RUNTIME_RESTART_ROSTER_JOURNAL_H_

#include <cstdint>

#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/restart/state_folder.h"

namespace tensord {

// Keeps a roster in a state folder: now and then all of it, and in between a file for each batch of
// changes. Calls block. For one thread at a time.
class RosterJournal {
 public:
  // As of the latest file of `generation`, which must have at least the number `least`.
  static absl::StatusOr<Roster::Entries> Read(const StateFolder& folder, uint64_t generation,
                                              uint64_t least);

  // The arguments must outlive it.
  RosterJournal(StateFolder& folder, const Roster& roster) : folder_(folder), roster_(roster) {}

  // `changes` are all since the last call. The first call writes the whole roster, and so does the
  // one after a failure.
  absl::Status Write(const Roster::Entries& changes);
  // Of the latest file.
  uint64_t number() const { return number_; }
  // For when its files have been deleted.
  void Forget() { is_current_ = false; }

 private:
  StateFolder& folder_;
  const Roster& roster_;
  uint64_t number_ = 0;
  bool is_current_ = false;
  uint64_t whole_number_ = 0;
  size_t whole_bytes_ = 0;
  size_t later_bytes_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_ROSTER_JOURNAL_H_
