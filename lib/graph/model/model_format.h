#ifndef TENSORD_LIB_GRAPH_MODEL_MODEL_FORMAT_H_
#define TENSORD_LIB_GRAPH_MODEL_MODEL_FORMAT_H_

#include <cstdint>
#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// What a model's file is meant to hold.
struct ModelFormat {
  enum class Kind : uint8_t { kGraph, kMetaGraph, kSavedModel };

  // Judges by the first fields, so the rest may be damaged or missing. Fails, saying what they are,
  // for the files that people mistake for a graph.
  static absl::StatusOr<ModelFormat> Of(std::string_view bytes);

  Kind kind = Kind::kGraph;
  bool is_text = false;
};

inline constexpr std::string_view kIsCheckpoint =
    "it is a checkpoint, which has values but no graph; give its .meta file or a SavedModel";

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_MODEL_MODEL_FORMAT_H_
