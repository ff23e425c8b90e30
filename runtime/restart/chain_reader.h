#ifndef TENSORD_RUNTIME_RESTART_CHAIN_READER_H_
#define TENSORD_RUNTIME_RESTART_CHAIN_READER_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/protobuf/task_state.pb.h"
#include "tensord/runtime/restart/state_folder.h"

namespace tensord {

using BlobsById = absl::flat_hash_map<uint64_t, Tensor>;

// The tensors that ChainWriter wrote. It checks every byte of the files, and an error names the one
// at fault. Blocks.
absl::StatusOr<BlobsById> ReadChain(const StateFolder& folder, const state::Chain& chain,
                                    int num_threads);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RESTART_CHAIN_READER_H_
