#include "tensord/lib/kernels/audio/audio_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/audio/wav.h"

namespace tensord {
namespace {

// Missing channels repeat the last, and missing frames are silent.
struct DecodeWav {
  explicit DecodeWav(const Attrs& attrs)
      : wanted_channels(attrs.Int("desired_channels")),
        wanted_frames(attrs.Int("desired_samples")) {}

  absl::Status operator()(Context& context, const Tensor& contents) const {
    RETURN_IF_ERROR(CheckScalar(contents, "contents"));
    ASSIGN_OR_RETURN(const Wav wav, Wav::Parse(contents.scalar<std::string>()));
    const int64_t frames = wanted_frames == -1 ? wav.frames() : wanted_frames;
    const int64_t channels = wanted_channels == -1 ? wav.channels : wanted_channels;
    ASSIGN_OR_RETURN(Tensor audio, Tensor::Zeros(DataType::kFloat, {frames, channels}));
    auto* out = audio.mutable_data<float>();
    for (int64_t frame = 0; frame < std::min(frames, wav.frames()); ++frame) {
      for (int64_t c = 0; c < channels; ++c)
        *out++ = wav.Sample(frame, std::min(c, wav.channels - 1));
    }
    context.set_output(0, std::move(audio));
    context.set_output(1, Tensor::Scalar(static_cast<int32_t>(wav.sample_rate)));
    return absl::OkStatus();
  }

  int64_t wanted_channels;
  int64_t wanted_frames;
};

struct EncodeWavOp {
  absl::StatusOr<Tensor> operator()(Context& /*context*/, const Tensor& audio,
                                    const Tensor& sample_rate) const {
    if (audio.rank() != 2)
      return InvalidArgument("audio must be 2-dimensional, got ", audio.shape());
    ASSIGN_OR_RETURN(const int64_t rate, ReadScalar(sample_rate, "sample_rate"));
    if (rate <= 0) return InvalidArgument("sample_rate must be positive, got ", rate);
    ASSIGN_OR_RETURN(std::string bytes,
                     EncodeWav(audio.span<float>(), audio.dim(1), static_cast<double>(rate)));
    return Tensor::Scalar(std::move(bytes));
  }
};

}  // namespace

void RegisterAudioOps(OpRegistry& ops) {
  ops.Add<DecodeWav>("DecodeWav").Add<EncodeWavOp>("EncodeWav");
}

}  // namespace tensord
