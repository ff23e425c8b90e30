#ifndef TENSORD_LIB_KERNELS_GROWING_TABLE_STATE_H_
#define TENSORD_LIB_KERNELS_GROWING_TABLE_STATE_H_

namespace tensord {

// Lets a GrowingTable outlive its process. See resource_state.h.
void RegisterGrowingTableCodec();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_TABLE_STATE_H_
