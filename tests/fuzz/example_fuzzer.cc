// The input is a SequenceExample, whose context is laid out as an Example is.
#include <cstdint>

#include "absl/base/no_destructor.h"
#include "tensord/lib/framework/kernel_testing.h"
#include "tensord/lib/kernels/input/example_ops.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

// Of under 128 bytes.
std::string Field(int number, std::string_view bytes) {
  return absl::StrCat(
      std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())}, bytes);
}

std::string Entry(std::string_view key, std::string_view value) {
  return Field(1, Field(1, key) + Field(2, value));
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  static absl::NoDestructor<KernelTester> tester(RegisterExampleOps);
  const Tensor none = Tensor::Vector<std::string>({});
  const auto keys = [](absl::Span<const std::string> all) { return Tensor::Vector(all); };
  const Tensor batch = keys({std::string(input), ""});
  const char* const all_types = "[DT_STRING, DT_FLOAT, DT_INT64]";

  absl::Status status =
      tester
          ->Run("ParseExampleV2",
                {batch, none, keys({"a", "b", "c"}), keys({"d", "e"}), keys({"f"}),
                 Tensor::Vector<int64_t>({0, 0}), Tensor::Scalar(0.0F)},
                {{"num_sparse", "3"},
                 {"sparse_types", all_types},
                 {"dense_shapes", "[<dim <size: 2>>, <dim <size: -1>>]"},
                 {"ragged_value_types", "[DT_STRING]"},
                 {"ragged_split_types", "[DT_INT32]"}})
          .status();
  status.Update(tester
                    ->Run("ParseSequenceExampleV2",
                          {batch, none, none, none, none, keys({"a", "b", "c"}), keys({"d"}),
                           keys({"e"}), Tensor::Vector<bool>({true})},
                          {{"Nfeature_list_sparse", "3"},
                           {"feature_list_sparse_types", all_types},
                           {"Nfeature_list_dense", "1"},
                           {"feature_list_dense_types", "[DT_INT64]"},
                           {"feature_list_dense_shapes", "[<dim <size: 2>>]"},
                           {"feature_list_ragged_value_types", "[DT_FLOAT]"},
                           {"feature_list_ragged_split_types", "[DT_INT64]"}})
                    .status());
  return status;
}

std::vector<std::string> FuzzSeeds() {
  const std::string strings = Field(1, Field(1, "x") + Field(1, "yz"));
  const std::string floats = Field(2, Field(1, "abcdefgh"));
  const std::string packed = Field(3, Field(1, "\x01\x96\x01"));
  const std::string unpacked = Field(3, "\x08\x01\x08\x02");
  const auto twice = [](const std::string& feature) {
    return Field(1, feature) + Field(1, feature);
  };
  return {Field(1, Entry("a", strings) + Entry("b", floats) + Entry("c", packed) +
                       Entry("d", unpacked) + Entry("e", floats) + Entry("f", strings)),
          Field(2, Entry("a", twice(strings)) + Entry("c", twice(unpacked)) +
                       Entry("d", twice(packed)) + Entry("e", twice(floats)))};
}

}  // namespace tensord
