#include "tensord/lib/kernels/audio/wav.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace tensord {
namespace {

void AppendLittleEndian(int64_t number, int bytes, std::string& out) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(number >> (8 * i));
}

template <typename T>
T NumberAt(std::string_view bytes, size_t offset) {
  T number;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

absl::Status ReadFormat(std::string_view chunk, Wav& wav) {
  constexpr int kPcm = 1;
  constexpr int kExtensible = 0xFFFE;  // The encoding comes later in the chunk.
  if (chunk.size() < 16) return InvalidArgument("Bad format chunk size for WAV: ", chunk.size());
  int encoding = NumberAt<uint16_t>(chunk, 0);
  if (encoding == kExtensible && chunk.size() >= 26) encoding = NumberAt<uint16_t>(chunk, 24);
  if (const int bits = NumberAt<uint16_t>(chunk, 14); encoding != kPcm || bits != 16) {
    return InvalidArgument("Can only read 16-bit WAV files in PCM (format 1), but received ", bits,
                           " bits in format ", encoding);
  }
  wav.channels = NumberAt<uint16_t>(chunk, 2);
  wav.sample_rate = NumberAt<uint32_t>(chunk, 4);
  if (const int bytes = NumberAt<uint16_t>(chunk, 12); bytes == 0 || bytes != 2 * wav.channels) {
    return InvalidArgument("Bad WAV header: ", wav.channels, " channels in ", bytes, " bytes");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> EncodeWav(absl::Span<const float> samples, int64_t channels,
                                      double sample_rate) {
  constexpr int64_t kHeaderBytes = 44;
  constexpr int64_t kMax = std::numeric_limits<uint32_t>::max();
  const int64_t data_bytes = 2 * static_cast<int64_t>(samples.size());
  if (channels < 1 || channels > std::numeric_limits<uint16_t>::max() || sample_rate > kMax ||
      data_bytes > kMax - kHeaderBytes) {
    return InvalidArgument("A WAV file cannot hold ", samples.size(), " samples in ", channels,
                           " channels at the rate ", sample_rate);
  }
  const int64_t rate = std::max<int64_t>(std::llrint(sample_rate), 1);
  std::string wav = "RIFF";
  AppendLittleEndian(kHeaderBytes - 8 + data_bytes, 4, wav);
  wav += "WAVEfmt ";
  AppendLittleEndian(16, 4, wav);  // The size of this chunk.
  AppendLittleEndian(1, 2, wav);   // Not compressed.
  AppendLittleEndian(channels, 2, wav);
  AppendLittleEndian(rate, 4, wav);
  AppendLittleEndian(2 * channels * rate, 4, wav);  // Bytes per second,
  AppendLittleEndian(2 * channels, 2, wav);         // and per frame.
  AppendLittleEndian(16, 2, wav);                   // Bits per sample.
  wav += "data";
  AppendLittleEndian(data_bytes, 4, wav);
  for (const float sample : samples) {
    const float level = std::isnan(sample) ? 0 : std::clamp(sample * 32768, -32768.0F, 32767.0F);
    AppendLittleEndian(std::lround(level), 2, wav);
  }
  return wav;
}

absl::StatusOr<Wav> Wav::Parse(std::string_view bytes) {
  if (bytes.size() < 12 || bytes.substr(0, 4) != "RIFF" || bytes.substr(8, 4) != "WAVE") {
    return InvalidArgument("Header mismatch: a WAV file starts with RIFF, its size, and WAVE");
  }
  Wav wav;
  for (size_t at = 12; at + 8 <= bytes.size();) {
    const std::string_view name = bytes.substr(at, 4);
    const size_t size = NumberAt<uint32_t>(bytes, at + 4);
    const std::string_view chunk = bytes.substr(at + 8, size);
    if (chunk.size() < size) {
      return InvalidArgument("Data too short: a WAV chunk has ", chunk.size(), " of ", size,
                             " bytes");
    }
    if (name == "fmt ") RETURN_IF_ERROR(ReadFormat(chunk, wav));
    if (name == "data" && wav.channels > 0) {
      wav.data = chunk;
      return wav;
    }
    at += 8 + size + size % 2;
  }
  return InvalidArgument("No data chunk found in WAV after a format chunk");
}

float Wav::Sample(int64_t frame, int64_t channel) const {
  return NumberAt<int16_t>(data, 2 * (frame * channels + channel)) / 32768.0F;
}

}  // namespace tensord
