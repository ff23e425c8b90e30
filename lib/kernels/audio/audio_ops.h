#ifndef TENSORD_LIB_KERNELS_AUDIO_AUDIO_OPS_H_
#define TENSORD_LIB_KERNELS_AUDIO_AUDIO_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// Decoding and encoding WAV files.
void RegisterAudioOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_AUDIO_AUDIO_OPS_H_
