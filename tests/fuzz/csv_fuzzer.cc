// The input is a record with a column of each type.
#include <cstdint>
#include <optional>

#include "absl/log/check.h"
#include "tensord/lib/kernels/input/csv.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

absl::Status ParseWith(const CsvParser::Options& options, std::string_view record) {
  const std::vector<Tensor> defaults = {Tensor::Vector<int32_t>({}), Tensor::Scalar<int64_t>(1),
                                        Tensor::Scalar(2.0F), Tensor::Scalar(3.0),
                                        Tensor::Scalar<std::string>("text")};
  std::vector<Tensor> outputs;
  outputs.reserve(defaults.size());
  for (const Tensor& each : defaults) outputs.push_back(Tensor::Zeros(each.dtype(), {}).value());
  const CsvParser parser = CsvParser::Make(options, defaults.size()).value();
  CHECK_LE(parser.syntax().ScanField(record).size, record.size());
  return parser.Parse(record, defaults, absl::MakeSpan(outputs), std::nullopt);
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  ParseWith({",", /*has_quotes=*/false, "", /*selected=*/{0, 1, 2, 4, 5}, {}}, input).IgnoreError();
  ParseWith({",", /*has_quotes=*/true, "", {}, /*excluded=*/{1}}, input).IgnoreError();
  return ParseWith({",", /*has_quotes=*/true, "NA", {}, {}}, input);
}

std::vector<std::string> FuzzSeeds() {
  return {"1,-2,3.5,4e-3,plain", R"("7",,NA,inf,"a ""quoted"", field")"};
}

}  // namespace tensord
