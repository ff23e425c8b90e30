#ifndef TENSORD_LIB_KERNELS_TABLE_TABLE_CODECS_H_
#define TENSORD_LIB_KERNELS_TABLE_TABLE_CODECS_H_

namespace tensord {

// Lets stock's three kinds of table outlive their process (resource_state.h).
void RegisterTableCodecs();

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_TABLE_TABLE_CODECS_H_
