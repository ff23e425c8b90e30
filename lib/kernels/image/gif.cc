#include "tensord/lib/kernels/image/gif.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "gif_lib.h"

namespace tensord {
namespace {

// A code of 12 bits stands for at most 4,096 pixels.
constexpr int64_t kMaxPixelsPerByte = 2731;

// Goes through a file once. DGifSlurp would hold all frames, outside the memory limit.
class FrameReader {
 public:
  explicit FrameReader(std::string_view bytes)
      : rest_(bytes), file_(DGifOpen(&rest_, TakeBytes, &open_error_)) {}
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  ~FrameReader() { DGifCloseFile(file_, nullptr); }

  // `visit` must call Skip or Draw.
  absl::Status ForEachFrame(int64_t limit,
                            absl::FunctionRef<absl::Status(const GifImageDesc&)> visit) {
    if (file_ == nullptr) return Check(GIF_ERROR);
    for (int64_t frames = 0; frames < limit;) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      // Some programs leave out the byte that ends a file, or put others in its place.
      if (DGifGetRecordType(file_, &record) != GIF_OK || record == TERMINATE_RECORD_TYPE) break;
      if (record == EXTENSION_RECORD_TYPE) {
        RETURN_IF_ERROR(ReadExtension());
        continue;
      }
      RETURN_IF_ERROR(Check(DGifGetImageHeader(file_)));
      RETURN_IF_ERROR(visit(file_->Image));
      transparent_ = NO_TRANSPARENT_COLOR;
      ++frames;
    }
    return absl::OkStatus();
  }

  absl::Status Skip() {
    const size_t bytes_before = rest_.size();
    GifByteType* block = nullptr;
    do {
      RETURN_IF_ERROR(Check(DGifGetCodeNext(file_, &block)));
    } while (block != nullptr);
    const int64_t pixels = int64_t{file_->Image.Width} * file_->Image.Height;
    if (pixels == 0 || pixels > kMaxPixelsPerByte * (bytes_before - rest_.size())) {
      return InvalidArgument("a frame is empty, or has too few bytes for its size");
    }
    return absl::OkStatus();
  }

  // What lies outside the canvas is dropped.
  absl::Status Draw(int64_t height, int64_t width, uint8_t* canvas) {
    const GifImageDesc& frame = file_->Image;
    const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : file_->SColorMap;
    if (palette == nullptr) return InvalidArgument("a frame has no color map");
    std::vector<GifPixelType> line(frame.Width);
    const int64_t visible = std::min<int64_t>(frame.Width, width - frame.Left);
    for (const int64_t row : RowOrder(frame)) {
      RETURN_IF_ERROR(Check(DGifGetLine(file_, line.data(), frame.Width)));
      if (frame.Top + row >= height) continue;
      for (int64_t x = 0; x < visible; ++x) {
        if (line[x] == transparent_) continue;
        if (line[x] >= palette->ColorCount) {
          return InvalidArgument("color ", int{line[x]}, " is outside a map of ",
                                 palette->ColorCount);
        }
        static_assert(sizeof(GifColorType) == 3);
        std::memcpy(canvas + ((frame.Top + row) * width + frame.Left + x) * 3,
                    &palette->Colors[line[x]], 3);
      }
    }
    return absl::OkStatus();
  }

 private:
  static int TakeBytes(GifFileType* file, GifByteType* buffer, int size) {
    auto& rest = *static_cast<std::string_view*>(file->UserData);
    const size_t taken = rest.copy(reinterpret_cast<char*>(buffer), size);
    rest.remove_prefix(taken);
    return static_cast<int>(taken);
  }

  static std::vector<int64_t> RowOrder(const GifImageDesc& frame) {
    std::vector<int64_t> rows;
    const auto add_pass = [&](int64_t first, int64_t step) {
      for (int64_t row = first; row < frame.Height; row += step) rows.push_back(row);
    };
    add_pass(0, frame.Interlace ? 8 : 1);
    if (frame.Interlace) {
      for (const int64_t first : {4, 2, 1}) add_pass(first, 2 * first);
    }
    return rows;
  }

  absl::Status Check(int result) const {
    if (result == GIF_OK) return absl::OkStatus();
    const char* reason = GifErrorString(file_ == nullptr ? open_error_ : file_->Error);
    return InvalidArgument(reason == nullptr ? "it cannot be read" : reason);
  }

  absl::Status ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;  // Its first byte is its length.
    RETURN_IF_ERROR(Check(DGifGetExtension(file_, &code, &block)));
    GraphicsControlBlock control = {};
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) RETURN_IF_ERROR(Check(DGifGetExtensionNext(file_, &block)));
    return absl::OkStatus();
  }

  std::string_view rest_;
  int open_error_ = 0;
  GifFileType* const file_;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

absl::StatusOr<Shape> Measure(std::string_view bytes) {
  Shape shape = {0, 0, 0, 3};
  FrameReader reader(bytes);
  RETURN_IF_ERROR(reader.ForEachFrame(
      std::numeric_limits<int64_t>::max(), [&](const GifImageDesc& frame) -> absl::Status {
        RETURN_IF_ERROR(reader.Skip());
        shape = {shape[0] + 1, std::max<int64_t>(shape[1], frame.Height),
                 std::max<int64_t>(shape[2], frame.Width), 3};
        return absl::OkStatus();
      }));
  if (shape[0] == 0) return InvalidArgument("it has no frame");
  return shape;
}

absl::StatusOr<Tensor> Decode(std::string_view bytes, int64_t max_frames) {
  ASSIGN_OR_RETURN(Shape shape, Measure(bytes));
  shape[0] = std::min(shape[0], max_frames);
  ASSIGN_OR_RETURN(Tensor frames, Tensor::Zeros(DataType::kUint8, shape));
  const int64_t frame_bytes = shape.Product(1, 4);
  auto* canvas = frames.mutable_data<uint8_t>();
  FrameReader reader(bytes);
  RETURN_IF_ERROR(reader.ForEachFrame(shape[0], [&](const GifImageDesc& /*frame*/) {
    if (canvas != frames.data<uint8_t>()) std::memcpy(canvas, canvas - frame_bytes, frame_bytes);
    canvas += frame_bytes;
    return reader.Draw(shape[1], shape[2], canvas - frame_bytes);
  }));
  return frames;
}

}  // namespace

absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, int64_t max_frames) {
  absl::StatusOr<Tensor> frames = Decode(bytes, max_frames);
  if (!absl::IsInvalidArgument(frames.status())) return frames;
  return InvalidArgument("Invalid GIF data (size ", bytes.size(), "): ", frames.status().message());
}

}  // namespace tensord
