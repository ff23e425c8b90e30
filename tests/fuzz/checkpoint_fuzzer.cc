// The input is a checkpoint's data file and its index, with a separator between them. With more
// separators the rest are the index's keys and values, which takes changes past its checksums.
#include <map>
#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/io/sorted_table.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

constexpr std::string_view kSeparator = "<|>";
constexpr const char* kNames[] = {"floats", "sliced", "strings", "variant"};

absl::Status ReadOne(BundleReader& reader, std::string_view name) {
  ASSIGN_OR_RETURN(const BundleReader::Stored stored, reader.Find(name));
  ASSIGN_OR_RETURN(const Tensor value, reader.Read(stored, TensorSlice(stored.shape)));
  CHECK(value.dtype() == stored.dtype && value.shape() == stored.shape);
  if (value.rank() == 0) return absl::OkStatus();
  TensorSlice rows(stored.shape);
  RETURN_IF_ERROR(rows.Restrict(0, 1, 2));
  return reader.Read(stored, rows).status();
}

absl::Status WriteSeed(const std::string& prefix) {
  ASSIGN_OR_RETURN(BundleWriter writer, BundleWriter::Create(prefix, Cancellation()));
  const Tensor floats = Tensor::Vector<float>({1, 2, 3, 4});
  RETURN_IF_ERROR(writer.Add("floats", TensorSlice(floats.shape()), floats));
  for (const char* spec : {"4 2 0,2:-", "4 2 2,2:-"}) {
    RETURN_IF_ERROR(
        writer.Add("sliced", TensorSlice::Parse(spec).value(), floats.Reshaped({2, 2})));
  }
  const Tensor strings = Tensor::Vector<std::string>({"a", "", "bcd"});
  RETURN_IF_ERROR(writer.Add("strings", TensorSlice(strings.shape()), strings));
  auto list = std::make_shared<EncodedVariant>();
  list->type_name = "list";
  list->tensors = {floats};
  RETURN_IF_ERROR(writer.Add("variant", TensorSlice(Shape()), Tensor::Scalar(Variant(list))));
  return writer.Finish();
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  const std::vector<std::string> parts = absl::StrSplit(input, kSeparator);
  std::map<std::string, std::string> entries;
  for (size_t i = 1; i + 1 < parts.size(); i += 2) entries[parts[i]] = parts[i + 1];
  const std::string prefix = FuzzPath("model");
  WriteFuzzFile(BundleDataPath(prefix, 0, 1), parts[0]);
  WriteFuzzFile(BundleIndexPath(prefix), parts.size() == 2 ? parts[1] : EncodeSortedTable(entries));

  ASSIGN_OR_RETURN(BundleReader reader, BundleReader::Open(prefix, Cancellation()));
  absl::Status status;
  for (const char* name : kNames) status.Update(ReadOne(reader, name));
  return status;
}

std::vector<std::string> FuzzSeeds() {
  const std::string prefix = FuzzPath("seed");
  CHECK_OK(WriteSeed(prefix));
  const std::string data = ReadFuzzFile(BundleDataPath(prefix, 0, 1));
  std::string with_entries = data;
  const auto append = [&](std::string_view key, std::string_view value) {
    absl::StrAppend(&with_entries, kSeparator, key, kSeparator, value);
    return absl::OkStatus();
  };
  CHECK_OK(SortedTable::Open(BundleIndexPath(prefix)).value()->ForEach(append));
  return {absl::StrCat(data, kSeparator, ReadFuzzFile(BundleIndexPath(prefix))), with_entries};
}

}  // namespace tensord
