#ifndef TENSORD_RUNTIME_RESTART_LEFT_STATE_H_
#define TENSORD_RUNTIME_RESTART_LEFT_STATE_H_

#include <optional>
#include <string>

#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/restart/chain_reader.h"
#include "tensord/runtime/restart/state_folder.h"

namespace tensord {

// The task that a state belongs to.
struct TaskIdentity {
  std::string task;
  TaskAddresses cluster;
  int num_devices = 1;
};

// What a task's predecessor has left, in memory.
struct LeftState {
  // Nothing if it has left none. An error is the cause for which the state is refused. Blocks.
  static absl::StatusOr<std::optional<LeftState>> Read(const StateFolder& folder,
                                                       const TaskIdentity& identity,
                                                       int num_threads);

  bool is_snapshot() const { return manifest.kind() == state::Manifest::SNAPSHOT; }

  state::Manifest manifest;
  Roster::Entries roster;
  BlobsById blobs;
};

// The latest of that generation. NOT_FOUND if it has none.
absl::StatusOr<state::Manifest> ReadManifest(const StateFolder& folder, uint64_t generation);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_LEFT_STATE_H_
