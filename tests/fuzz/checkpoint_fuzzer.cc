// The input is a checkpoint's data file and its index, with a separator between them. With more
// separators the rest are the index's keys and values, which takes changes past its checksums.
// If the data is "V1", that table is a checkpoint in the V1 format.
#include <map>
#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/variant.h"
#include "tensord/lib/io/bundle_reader.h"
#include "tensord/lib/io/bundle_writer.h"
#include "tensord/lib/io/sorted_table.h"
#include "tensord/lib/io/tensor_slice_reader.h"
#include "tensord/lib/io/tensor_slice_writer.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

constexpr std::string_view kSeparator = "<|>";
constexpr std::string_view kV1 = "V1";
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

absl::Status ReadV1(const std::string& path) {
  ASSIGN_OR_RETURN(TensorSliceReader reader, TensorSliceReader::Open(path));
  for (const char* name : {"sliced", "strings"}) {
    ASSIGN_OR_RETURN(const TensorSliceReader::Stored* stored, reader.Find(name));
    ASSIGN_OR_RETURN(const Tensor value,
                     reader.Read(*stored, TensorSlice(stored->shape), Cancellation()));
    CHECK(value.dtype() == stored->dtype && value.shape() == stored->shape);
  }
  return absl::OkStatus();
}

absl::Status WriteV1Seed(const std::string& path) {
  const Tensor floats = Tensor::Vector<float>({1, 2});
  const Tensor strings = Tensor::Vector<std::string>({"a", "", "bcd"});
  return WriteTensorSlices(path,
                           {{"sliced", TensorSlice::Parse("4 0,2").value(), floats},
                            {"sliced", TensorSlice::Parse("4 2,2").value(), floats},
                            {"strings", TensorSlice(strings.shape()), strings}},
                           Cancellation());
}

std::string WithEntries(std::string_view data, const std::string& table) {
  std::string input(data);
  const auto append = [&](std::string_view key, std::string_view value) {
    absl::StrAppend(&input, kSeparator, key, kSeparator, value);
    return absl::OkStatus();
  };
  CHECK_OK(SortedTable::Open(table).value()->ForEach(append));
  return input;
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  const std::vector<std::string> parts = absl::StrSplit(input, kSeparator);
  std::map<std::string, std::string> entries;
  for (size_t i = 1; i + 1 < parts.size(); i += 2) entries[parts[i]] = parts[i + 1];
  const std::string prefix = FuzzPath("model");
  WriteFuzzFile(BundleDataPath(prefix, 0, 1), parts[0]);
  WriteFuzzFile(BundleIndexPath(prefix), parts.size() == 2 ? parts[1] : EncodeSortedTable(entries));
  if (parts[0] == kV1) return ReadV1(BundleIndexPath(prefix));

  ASSIGN_OR_RETURN(BundleReader reader, BundleReader::Open(prefix, Cancellation()));
  absl::Status status;
  for (const char* name : kNames) status.Update(ReadOne(reader, name));
  return status;
}

std::vector<std::string> FuzzSeeds() {
  const std::string prefix = FuzzPath("seed");
  CHECK_OK(WriteSeed(prefix));
  const std::string data = ReadFuzzFile(BundleDataPath(prefix, 0, 1));
  const std::string v1_path = FuzzPath("v1_seed");
  CHECK_OK(WriteV1Seed(v1_path));
  return {absl::StrCat(data, kSeparator, ReadFuzzFile(BundleIndexPath(prefix))),
          WithEntries(data, BundleIndexPath(prefix)), WithEntries(kV1, v1_path)};
}

}  // namespace tensord
