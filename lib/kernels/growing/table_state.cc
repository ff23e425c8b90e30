// The state is the table's name, width and counters, and then its parts as a checkpoint has them,
// each cut into its header and its records of each kind. Records keep their slots, so a snapshot
// finds those that have not changed where they were.
#include "tensord/lib/kernels/growing/table_state.h"

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/growing/growing_table.h"

namespace tensord {
namespace {

using Table = std::shared_ptr<GrowingTable>;

absl::Status WritePart(PartReader& part, ResourceState::Sink sink) {
  const auto write = [&](int64_t bytes) -> absl::Status {
    ASSIGN_OR_RETURN(Tensor piece, Tensor::Allocate(DataType::kUint8, {bytes}));
    part.Read(piece.mutable_span<char>());
    return sink(piece);
  };
  RETURN_IF_ERROR(write(PartHeader::kBytes));
  for (int kind = 0; kind < kNumRecordKinds; ++kind) {
    RETURN_IF_ERROR(write(part.header().counts[kind] * part.header().RecordBytes(kind)));
  }
  return absl::OkStatus();
}

absl::StatusOr<ResourceState> Capture(const Table& table) {
  std::optional<TableMark> mark;
  GrowingTable::Readers parts;
  RETURN_IF_ERROR(
      VariableWaiter::Block(Cancellation(), [&](VariableWaiter* waiter) -> absl::Status {
        mark = table->OwnMark();
        if (!mark) return absl::OkStatus();
        ASSIGN_OR_RETURN(parts, table->Snapshot(*mark, waiter));
        return absl::OkStatus();
      }));
  const GrowingTable::Statistics counters = table->statistics();
  ResourceState state;
  state.values.push_back(Tensor::Scalar(table->name()));
  state.AddInt(table->spec().value_shape[0]);
  state.AddInt(mark && mark->policy.evicts() ? 1 : 0);
  for (const int64_t count : {counters.admissions, counters.evictions, counters.last_step}) {
    state.AddInt(count);
  }
  state.more = [parts = std::move(parts)](ResourceState::Sink sink) mutable {
    for (std::unique_ptr<PartReader>& part : parts) {
      RETURN_IF_ERROR(WritePart(*std::exchange(part, nullptr), sink));
    }
    return absl::OkStatus();
  };
  return state;
}

std::string_view BytesOf(const Tensor& piece) { return {piece.data(), piece.num_bytes()}; }

// Each piece is freed as soon as it has been loaded.
absl::StatusOr<GrowingTable::SavedPart> ReadPart(StateReader& state) {
  std::array<Tensor, 1 + kNumRecordKinds> pieces;
  int64_t bytes = 0;
  for (Tensor& piece : pieces) {
    ASSIGN_OR_RETURN(piece, state.Next(DataType::kUint8, 1));
    bytes += piece.num_elements();
  }
  ASSIGN_OR_RETURN(const PartHeader header, PartHeader::Parse(BytesOf(pieces[0]), bytes));
  auto load = [pieces = std::move(pieces)](PartLoader& loader) mutable {
    for (Tensor& piece : pieces) {
      RETURN_IF_ERROR(loader.Append(BytesOf(piece)));
      piece.Reset();
    }
    return absl::OkStatus();
  };
  return GrowingTable::SavedPart{header, std::move(load), /*is_freed=*/true};
}

absl::StatusOr<Table> Load(StateReader& state) {
  ASSIGN_OR_RETURN(const Tensor name, state.Next(DataType::kString, 0));
  TableMark mark{name.scalar<std::string>()};
  ASSIGN_OR_RETURN(const int64_t width, state.Int());
  ASSIGN_OR_RETURN(mark.policy.evict_after, state.Int());
  GrowingTable::Statistics counters;
  for (int64_t* count : {&counters.admissions, &counters.evictions, &counters.last_step}) {
    ASSIGN_OR_RETURN(*count, state.Int());
  }
  const TableSpec spec{DataType::kInt64, DataType::kInt32, {}, {width}};
  RETURN_IF_ERROR(spec.Validate());
  auto table = std::make_shared<GrowingTable>(mark.table, spec);
  if (!state.empty()) {
    std::vector<GrowingTable::SavedPart> parts(kNumTableParts);
    for (GrowingTable::SavedPart& part : parts) {
      ASSIGN_OR_RETURN(part, ReadPart(state));
    }
    mark.layout = parts[0].header.layout;
    RETURN_IF_ERROR(mark.Blame(table->Replace(mark, parts, nullptr)));
  }
  table->ResumeCounting(counters);
  return table;
}

}  // namespace

void RegisterGrowingTableCodec() {
  RegisterResourceCodec<GrowingTable>("growing table 1", Capture, Load);
}

}  // namespace tensord
