#include "tensord/lib/kernels/growing/checkpoint_ops.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/kernels/growing/marked_call.h"
#include "tensord/lib/kernels/storage/streamed_tensor.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

using Table = std::shared_ptr<GrowingTable>;

constexpr int64_t kWordBytes = sizeof(int32_t);

size_t CountParts(const TableMark& mark) {
  return (kNumTableParts - mark.shard + mark.num_shards - 1) / mark.num_shards;
}

absl::StatusOr<GrowingTable::Readers> AwaitSnapshot(const Context& context, const TableMark& mark,
                                                    GrowingTable& table) {
  GrowingTable::Readers readers;
  RETURN_IF_ERROR(VariableWaiter::Block(context.step().cancellation,
                                        [&](VariableWaiter* waiter) -> absl::Status {
                                          ASSIGN_OR_RETURN(readers, table.Snapshot(mark, waiter));
                                          return absl::OkStatus();
                                        }));
  return readers;
}

// Copies the parts, for a save on another task.
struct ExportParts {
  explicit ExportParts(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {}, std::vector(CountParts(call.mark()), DataType::kInt32));
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      ASSIGN_OR_RETURN(auto readers, AwaitSnapshot(context, call.mark(), *table));
      for (int i = 0; i < context.num_outputs(); ++i) {
        const std::unique_ptr<PartReader> reader = std::move(readers[i]);
        ASSIGN_OR_RETURN(Tensor part,
                         context.Allocate(DataType::kInt32, {reader->part_bytes() / kWordBytes}));
        reader->Read({part.mutable_data(), part.num_bytes()});
        context.set_output(i, std::move(part));
      }
      return absl::OkStatus();
    });
  }

  MarkedCall call;
};

// The parts of one table share their moment, which the first of them to be asked fixes.
struct LentTable {
  Mutex mu;
  Table table;
  TableMark mark;
  GrowingTable::Readers readers;
};

class LentPart final : public TensorToSave {
 public:
  LentPart(std::shared_ptr<LentTable> table, int index) : table_(std::move(table)), index_(index) {}

  absl::StatusOr<std::unique_ptr<Stream>> Open(VariableWaiter* waiter) const override {
    const MutexLock lock(table_->mu);
    if (table_->readers.empty()) {
      auto readers = table_->table->Snapshot(table_->mark, waiter);
      RETURN_IF_ERROR(table_->mark.Blame(readers.status()));
      table_->readers = *std::move(readers);
    }
    if (table_->readers[index_] == nullptr) return InvalidArgument("A lent part is saved twice");
    return std::make_unique<PartStream>(std::move(table_->readers[index_]));
  }

 private:
  class PartStream final : public Stream {
   public:
    explicit PartStream(std::unique_ptr<PartReader> reader) : reader_(std::move(reader)) {}

    int64_t size() const override { return reader_->part_bytes() / kWordBytes; }
    void Read(absl::Span<char> bytes) override { reader_->Read(bytes); }

   private:
    const std::unique_ptr<PartReader> reader_;
  };

  const std::shared_ptr<LentTable> table_;
  const int index_;
};

// An export whose parts all go to a SaveV2 of this task.
struct LendParts {
  explicit LendParts(const Attrs& attrs) : call(attrs) {
    call.Expect(attrs, {}, std::vector(CountParts(call.mark()), DataType::kVariant));
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) {
      const auto lent = std::make_shared<LentTable>();
      lent->table = table;
      lent->mark = call.mark();
      for (int i = 0; i < context.num_outputs(); ++i) {
        context.set_output(i, Tensor::Scalar(Variant(std::make_shared<LentPart>(lent, i))));
      }
      return absl::OkStatus();
    });
  }

  MarkedCall call;
};

absl::StatusOr<GrowingTable::SavedPart> AsSavedPart(const Tensor& part) {
  if (const auto* stored = VariantIn<TensorToRestore>(part)) {
    ASSIGN_OR_RETURN(const PartHeader header,
                     PartHeader::Parse(stored->first_bytes(), stored->size() * kWordBytes));
    return GrowingTable::SavedPart{
        header, [stored](PartLoader& loader) {
          return stored->Read([&](std::string_view bytes) { return loader.Append(bytes); });
        }};
  }
  if (part.dtype() != DataType::kInt32) return InvalidArgument("a part must be of int32");
  const std::string_view bytes(part.data(), part.num_bytes());
  ASSIGN_OR_RETURN(const PartHeader header, PartHeader::Parse(bytes, bytes.size()));
  return GrowingTable::SavedPart{header,
                                 [bytes](PartLoader& loader) { return loader.Append(bytes); }};
}

// With no parts, it empties the table.
struct ImportParts {
  explicit ImportParts(const Attrs& attrs) : call(attrs) {
    std::vector<DataType> parts = attrs.TypeList("Tin");
    parts.erase(parts.begin(),
                parts.begin() + std::min<size_t>(parts.size(), MarkedCall::kNumHandles));
    call.Expect(attrs, parts, {DataType::kBool});
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      std::vector<GrowingTable::SavedPart> parts;
      for (const Tensor& part : context.inputs().subspan(MarkedCall::kNumHandles)) {
        ASSIGN_OR_RETURN(parts.emplace_back(), AsSavedPart(part));
      }
      if (context.num_outputs() > 0) context.set_output(0, Tensor::Scalar(true));
      return VariableWaiter::Block(context.step().cancellation, [&](VariableWaiter* waiter) {
        return table->Replace(call.mark(), parts, waiter);
      });
    });
  }

  MarkedCall call;
};

// The records that were written after a step, as a matrix of words: each row's key, step and
// values, or each evicted key and its step.
struct ListChanges {
  explicit ListChanges(const Attrs& attrs)
      : call(attrs),
        kind(attrs.op() == "_GrowingTableChanged" ? kRow : kEvicted),
        mark(call.mark()) {
    call.Expect(attrs, {DataType::kInt64}, {DataType::kInt32});
    mark.only_values = kind == kRow;
  }

  absl::Status operator()(Context& context) const {
    return call.Run(context, [&](const Table& table) -> absl::Status {
      const Tensor& since = context.input(MarkedCall::kNumHandles);
      if (since.rank() != 0) return InvalidArgument("the step must be a scalar");
      const int64_t size =
          RecordMap::kPayloadOffset + (kind == kRow ? mark.layout.value_bytes() : 0);
      std::string records;
      const auto add_if_new = [&](const char* record) {
        if (RecordMap::StepOf(record) <= since.scalar<int64_t>()) return absl::OkStatus();
        if (records.size() + size > records.capacity() && !HasRoomFor(2.0 * records.size())) {
          return OutOfMemory("listing its changes");
        }
        records.append(record, size);
        return absl::OkStatus();
      };
      ASSIGN_OR_RETURN(auto readers, AwaitSnapshot(context, mark, *table));
      for (std::unique_ptr<PartReader>& reader : readers) {
        RETURN_IF_ERROR(std::exchange(reader, nullptr)->ForEach(kind, add_if_new));
      }
      const Shape shape = {static_cast<int64_t>(records.size()) / size, size / kWordBytes};
      ASSIGN_OR_RETURN(Tensor words, context.Allocate(DataType::kInt32, shape));
      records.copy(words.mutable_data(), records.size());
      if (context.num_outputs() > 0) context.set_output(0, std::move(words));
      return absl::OkStatus();
    });
  }

  MarkedCall call;
  RecordKind kind;
  TableMark mark;
};

}  // namespace

void RegisterGrowingCheckpointOps(OpRegistry& ops) {
  MarkedCall::Add<Blocking<ExportParts>>(ops, "_GrowingTableExport");
  MarkedCall::Add<LendParts>(ops, "_GrowingTableLend");
  MarkedCall::Add<Blocking<ImportParts>>(ops, "_GrowingTableImport");
  MarkedCall::Add<Blocking<ListChanges>>(ops, "_GrowingTableChanged");
  MarkedCall::Add<Blocking<ListChanges>>(ops, "_GrowingTableEvicted");
}

}  // namespace tensord
