#ifndef TENSORD_LIB_KERNELS_STRINGS_NGRAM_OPS_H_
#define TENSORD_LIB_KERNELS_STRINGS_NGRAM_OPS_H_

#include "tensord/lib/framework/op_registry.h"

namespace tensord {

// StringNGrams.
void RegisterNGramOps(OpRegistry& ops);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STRINGS_NGRAM_OPS_H_
