#include "tensord/runtime/restart/left_state.h"

#include <utility>
#include <vector>

#include "tensord/runtime/restart/roster_journal.h"

namespace tensord {
namespace {

using Kind = StateFolder::Kind;

std::optional<StateFolder::File> FindLatest(const std::vector<StateFolder::File>& files,
                                            uint64_t generation, Kind kind) {
  std::optional<StateFolder::File> latest;
  for (const StateFolder::File& file : files) {
    if (file.generation == generation && file.kind == kind) latest = file;
  }
  return latest;
}

// The cluster may have grown, since a ps is restarted to learn of more workers.
absl::Status CheckBelongsTo(const TaskIdentity& identity, const state::Manifest& manifest) {
  if (manifest.task() != identity.task) {
    return FailedPrecondition("It was left by another task, ", manifest.task());
  }
  for (const auto& [task, address] : manifest.cluster()) {
    const auto now = identity.cluster.find(task);
    if (now != identity.cluster.end() && now->second == address) continue;
    return FailedPrecondition("It was left in another cluster, which has ", task, " at ", address);
  }
  if (manifest.incarnations_size() != identity.num_devices) {
    return FailedPrecondition("It was left with --cpu_devices=", manifest.incarnations_size());
  }
  if (manifest.kind() != state::Manifest::HANDOVER &&
      manifest.kind() != state::Manifest::SNAPSHOT) {
    return Unimplemented("It is of the unknown kind ", static_cast<int>(manifest.kind()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<state::Manifest> ReadManifest(const StateFolder& folder, uint64_t generation) {
  ASSIGN_OR_RETURN(const std::vector<StateFolder::File> files, folder.List());
  const std::optional<StateFolder::File> file = FindLatest(files, generation, Kind::kManifest);
  if (!file) return NotFound("It is cut short: it has no manifest, which is written last");
  state::Manifest manifest;
  RETURN_IF_ERROR(folder.Read(*file, manifest));
  return manifest;
}

absl::StatusOr<std::optional<LeftState>> LeftState::Read(const StateFolder& folder,
                                                         const TaskIdentity& identity,
                                                         int num_threads) {
  const uint64_t generation = folder.generation() - 1;
  ASSIGN_OR_RETURN(const std::vector<StateFolder::File> files, folder.List());
  if (!FindLatest(files, generation, Kind::kManifest) &&
      !FindLatest(files, generation, Kind::kPart)) {
    return std::nullopt;
  }
  LeftState left;
  ASSIGN_OR_RETURN(left.manifest, ReadManifest(folder, generation));
  const state::Manifest& manifest = left.manifest;
  RETURN_IF_ERROR(CheckBelongsTo(identity, manifest));
  // A task that has resumed goes by its predecessor's roster, until it has written its own.
  if (const auto own = FindLatest(files, generation, Kind::kRoster);
      own && manifest.roster_generation() != generation) {
    left.manifest.set_roster_generation(generation);
    left.manifest.set_roster_number(own->number);
  }
  ASSIGN_OR_RETURN(left.roster, RosterJournal::Read(folder, manifest.roster_generation(),
                                                    manifest.roster_number()));
  ASSIGN_OR_RETURN(left.blobs, ReadChain(folder, manifest.chain(), num_threads));
  return left;
}

}  // namespace tensord
