// What a dataset remembers from one pass to the next, such as a shuffle's seeds, through a restart
// of its task (--state_dir). Each handle and iterator stores the dataset's graph by itself, so the
// memory that they share is a resource, which those graphs name.
#ifndef TENSORD_LIB_KERNELS_DATA_DATASET_MEMORY_H_
#define TENSORD_LIB_KERNELS_DATA_DATASET_MEMORY_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/device.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/kernels/data/dataset.h"
#include "tensord/platform/status.h"

namespace tensord {

// Capture these before the iterators, whose prefetching may draw meanwhile.
inline constexpr std::string_view kDatasetMemoryType = "DatasetMemory";

// For the rest of the process. Until it is called, no dataset gets a resource.
void KeepDatasetMemories();
bool KeepsDatasetMemories();

// For a dataset that has just been made. The resource lasts as long as the result.
DatasetPtr WithKeptMemory(const Device& device, DatasetPtr dataset);

// Null unless it has such a resource.
const ResourceHandle* MemoryHandleOf(const DatasetPtr& dataset);

// The one dataset that has this memory. If there is none yet, `remade` becomes that. It stays as it
// is if the device has no such memory.
absl::StatusOr<DatasetPtr> Recall(const Device& device, const ResourceHandle& memory,
                                  DatasetPtr remade);

// Calls `restore`, which gives an iterator of `root` its saved position. Other iterators may have
// drawn since that was saved, so no memory ends up older than it was.
absl::Status WithoutForgetting(const Dataset& root, absl::FunctionRef<absl::Status()> restore);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_DATASET_MEMORY_H_
