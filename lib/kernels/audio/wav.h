// WAV files of 16-bit samples. In memory a sample is a float in [-1, 1].
#ifndef TENSORD_LIB_KERNELS_AUDIO_WAV_H_
#define TENSORD_LIB_KERNELS_AUDIO_WAV_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "tensord/platform/status.h"

namespace tensord {

// `samples` has those of each frame together.
absl::StatusOr<std::string> EncodeWav(absl::Span<const float> samples, int64_t channels,
                                      double sample_rate);

// Borrows a file's bytes.
struct Wav {
  // A damaged file, or one in another encoding, is INVALID_ARGUMENT.
  static absl::StatusOr<Wav> Parse(std::string_view bytes);

  int64_t frames() const { return static_cast<int64_t>(data.size()) / (2 * channels); }
  float Sample(int64_t frame, int64_t channel) const;

  int64_t channels = 0;
  int64_t sample_rate = 0;
  std::string_view data;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_AUDIO_WAV_H_
