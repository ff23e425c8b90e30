#include "tensord/lib/kernels/input/reader_format.h"

#include "absl/strings/strip.h"
#include "tensord/lib/io/whole_file.h"

namespace tensord {

ReaderFormat::ReaderFormat(const Attrs& attrs, Kind kind)
    : name_(absl::StrCat(absl::StripSuffix(attrs.op(), "V2"), " '", attrs.node_name(), "'")),
      kind_(kind) {
  if (kind == Kind::kTfRecords) {
    compression_ = ParseRecordCompression(attrs.String("compression_type"));
  } else if (kind == Kind::kLines) {
    num_skipped_ = attrs.Int("skip_header_lines");
    if (num_skipped_ < 0) {
      attrs.Reject(InvalidArgument("skip_header_lines must be >= 0, not ", num_skipped_));
    }
  } else if (kind == Kind::kFixedLength) {
    layout_ = {attrs.Int("header_bytes"), attrs.Int("record_bytes"), attrs.Int("footer_bytes"),
               attrs.Int("hop_bytes"), /*ignores_remainder=*/true};
    attrs.Reject(layout_.Validate());
    const absl::StatusOr<Compression> compression = ParseCompression(attrs.String("encoding"));
    attrs.Reject(compression.status());
    compression_ = compression.value_or(Compression::kNone);
  }
}

void ReaderFormat::Capture(ResourceState& state) const {
  state.values.push_back(Tensor::Scalar(name_));
  for (const int64_t number :
       {static_cast<int64_t>(kind_), static_cast<int64_t>(compression_), num_skipped_,
        layout_.header_bytes, layout_.record_bytes, layout_.footer_bytes, layout_.hop_bytes}) {
    state.AddInt(number);
  }
}

absl::StatusOr<ReaderFormat> ReaderFormat::Load(StateReader& state) {
  ReaderFormat format;
  ASSIGN_OR_RETURN(const Tensor name, state.Next(DataType::kString, 0));
  format.name_ = name.scalar<std::string>();
  int64_t kind = 0;
  int64_t compression = 0;
  FixedLengthLayout& layout = format.layout_;
  for (int64_t* const number : {&kind, &compression, &format.num_skipped_, &layout.header_bytes,
                                &layout.record_bytes, &layout.footer_bytes, &layout.hop_bytes}) {
    ASSIGN_OR_RETURN(*number, state.Int());
  }
  format.kind_ = static_cast<Kind>(kind);
  format.compression_ = static_cast<Compression>(compression);
  layout.ignores_remainder = true;
  if (format.kind_ == Kind::kFixedLength) RETURN_IF_ERROR(layout.Validate());
  return format;
}

absl::StatusOr<std::string> ReaderFormat::ReadWhole(std::string_view unit,
                                                    const Cancellation& cancellation) const {
  if (kind_ == Kind::kIdentity) return std::string(unit);
  return ReadWholeFile(unit, cancellation);
}

OpenedRecordFile ReaderFormat::Open(std::string_view unit) const {
  if (kind_ == Kind::kLines) return OpenLines(unit, compression_, CarriageReturns::kDropFinal);
  if (kind_ == Kind::kFixedLength) return OpenFixedLengthRecords(unit, compression_, layout_);
  return OpenTfRecords(unit, compression_);
}

std::string ReaderFormat::Key(std::string_view unit, uint64_t offset, int64_t number) const {
  if (kind_ == Kind::kTfRecords) return absl::StrCat(unit, ":", offset);
  return absl::StrCat(unit, ":", kind_ == Kind::kLines ? number + 1 : number);
}

}  // namespace tensord
