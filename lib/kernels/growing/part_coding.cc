#include "tensord/lib/kernels/growing/part_coding.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensord/lib/kernels/growing/row_values.h"

namespace tensord {
namespace {

constexpr int32_t kVersion = 1;
constexpr int64_t kKeysAhead = 16;

struct StoredHeader {
  int32_t version;
  int32_t dim;
  int32_t is_bfloat16;
  int32_t state;
  int32_t counts[kNumRecordKinds];
};
static_assert(sizeof(StoredHeader) == PartHeader::kBytes);

}  // namespace

absl::StatusOr<PartHeader> PartHeader::Parse(std::string_view start, int64_t part_bytes) {
  StoredHeader stored = {};
  if (start.size() < kBytes) return DataLoss("a part of the checkpoint has no header");
  std::memcpy(&stored, start.data(), kBytes);
  if (stored.version != kVersion) {
    return InvalidArgument("the checkpoint has version ", stored.version,
                           " of the format, and this release reads version ", kVersion);
  }
  const absl::StatusOr<RowLayout> layout =
      RowLayout::From(stored.dim, stored.is_bfloat16, stored.state);
  if (!layout.ok()) return DataLoss("in the checkpoint, ", layout.status().message());
  PartHeader header{*layout};
  std::copy_n(stored.counts, kNumRecordKinds, header.counts.begin());
  if (*std::min_element(header.counts.begin(), header.counts.end()) < 0 ||
      header.part_bytes() != part_bytes) {
    return DataLoss("a part of the checkpoint has ", part_bytes, " bytes, but its header says ",
                    header.part_bytes());
  }
  return header;
}

std::string PartHeader::Encode() const {
  StoredHeader stored = {kVersion, static_cast<int32_t>(layout.dim), layout.is_bfloat16 ? 1 : 0,
                         static_cast<int32_t>(layout.state)};
  std::copy(counts.begin(), counts.end(), stored.counts);
  return {reinterpret_cast<const char*>(&stored), sizeof stored};
}

int64_t PartHeader::RecordBytes(int kind) const {
  const int64_t payloads[kNumRecordKinds] = {layout.payload_bytes(), sizeof(int32_t), 0};
  return RecordMap::kPayloadOffset + payloads[kind];
}

int64_t PartHeader::part_bytes() const {
  int64_t bytes = kBytes;
  for (int kind = 0; kind < kNumRecordKinds; ++kind) bytes += counts[kind] * RecordBytes(kind);
  return bytes;
}

PartReader::PartReader(std::shared_ptr<TableContents> contents, int part, bool only_values)
    : contents_(std::move(contents)), part_(part), header_{contents_->layout()} {
  if (only_values) header_.layout.state = StateKind::kNone;
  const TableContents::Access access(*contents_, part_);
  for (const RecordKind kind : {kRow, kWaiting, kEvicted}) {
    if (only_values && kind != kRow) continue;
    header_.counts[kind] = snapshots_[kind].emplace(access[kind], contents_->kept_bytes()).size();
  }
  buffer_ = header_.Encode();
}

PartReader::~PartReader() {
  const TableContents::Access access(*contents_, part_);
  for (std::optional<RecordMap::Snapshot>& snapshot : snapshots_) snapshot.reset();
}

bool PartReader::Refill(RecordKind kind) {
  const TableContents::Access access(*contents_, part_);
  if (!snapshots_[kind] || snapshots_[kind]->is_read()) return false;
  position_ = 0;
  snapshots_[kind]->ReadSome(buffer_);
  const size_t whole = access[kind].record_bytes();
  const size_t wanted = header_.RecordBytes(kind);
  if (wanted == whole) return true;
  const size_t count = buffer_.size() / whole;
  for (size_t i = 1; i < count; ++i)
    std::memmove(&buffer_[i * wanted], &buffer_[i * whole], wanted);
  buffer_.resize(count * wanted);
  return true;
}

void PartReader::Read(absl::Span<char> bytes) {
  do {
    const size_t count = buffer_.copy(bytes.data(), bytes.size(), position_);
    position_ += count;
    bytes.remove_prefix(count);
  } while (!bytes.empty() && (Refill(kRow) || Refill(kWaiting) || Refill(kEvicted)));
}

absl::Status PartReader::ForEach(RecordKind kind,
                                 absl::FunctionRef<absl::Status(const char*)> visit) {
  while (Refill(kind)) {
    for (size_t at = 0; at < buffer_.size(); at += header_.RecordBytes(kind)) {
      RETURN_IF_ERROR(visit(&buffer_[at]));
    }
  }
  return absl::OkStatus();
}

absl::Status PartLoader::CheckFits(const RowLayout& saved, const RowLayout& table) {
  const bool state_fits = saved.state == table.state || saved.state == StateKind::kNone ||
                          table.state == StateKind::kNone;
  if (saved.HasValuesLike(table) && state_fits) return absl::OkStatus();
  return InvalidArgument("it has ", table.ToString(), ", but the checkpoint has ",
                         saved.ToString());
}

PartLoader::PartLoader(const PartHeader& header, float initial_accumulator, TableContents& contents)
    : header_(header), contents_(contents) {
  const RowLayout& layout = contents.layout();
  if (header.layout.num_slots() >= layout.num_slots()) return;
  new_row_.resize(RecordMap::kPayloadOffset + layout.payload_bytes());
  InitializeState(layout, initial_accumulator, &new_row_[RecordMap::kPayloadOffset]);
}

absl::Status PartLoader::Append(std::string_view bytes) {
  const size_t skipped = std::min<size_t>(bytes_to_skip_, bytes.size());
  bytes_to_skip_ -= skipped;
  bytes.remove_prefix(skipped);
  while (!bytes.empty()) {
    for (; kind_ < kNumRecordKinds && num_added_ == header_.counts[kind_]; ++kind_) num_added_ = 0;
    if (kind_ == kNumRecordKinds) return DataLoss("a part is longer than its header says");
    const size_t size = header_.RecordBytes(kind_);
    if (torn_record_.empty() && bytes.size() >= size) {
      const int64_t count =
          std::min<int64_t>(bytes.size() / size, header_.counts[kind_] - num_added_);
      RETURN_IF_ERROR(Add(&bytes.front(), count));
      bytes.remove_prefix(count * size);
      continue;
    }
    const std::string_view rest = bytes.substr(0, size - torn_record_.size());
    torn_record_.append(rest);
    bytes.remove_prefix(rest.size());
    if (torn_record_.size() == size)
      RETURN_IF_ERROR(Add(std::exchange(torn_record_, {}).data(), 1));
  }
  return absl::OkStatus();
}

absl::Status PartLoader::Add(const char* records, int64_t count) {
  const int64_t size = header_.RecordBytes(kind_);
  const int part = PartOf(RecordMap::KeyOf(records));
  const TableContents::Access access(contents_, part);
  RecordMap& map = access[static_cast<RecordKind>(kind_)];
  for (int64_t i = 0; i < count; ++i) {
    if (i + kKeysAhead < count) map.Prefetch(RecordMap::KeyOf(records + (i + kKeysAhead) * size));
    const char* record = records + i * size;
    const int64_t key = RecordMap::KeyOf(record);
    if (PartOf(key) != part || map.Find(key) != RecordMap::kNone) {
      return DataLoss("the checkpoint has the key ", key, " twice, or in the wrong part");
    }
    if (kind_ == kRow && !new_row_.empty()) {
      std::memcpy(new_row_.data(), record, size);
      record = new_row_.data();
    }
    map.Load(record);
  }
  num_added_ += count;
  if (num_added_ == header_.counts[kind_]) map.SortBySteps();
  return absl::OkStatus();
}

}  // namespace tensord
