#include "tensord/lib/kernels/growing/table_mark.h"

#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/variable_lock.h"

namespace tensord {
namespace {

constexpr int64_t kVersion = 1;
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

// Each field is taken once. The first error is kept.
class Fields {
 public:
  explicit Fields(std::string_view mark) {
    for (const std::string_view field : absl::StrSplit(mark, ';')) {
      if (const size_t sign = field.find('='); sign != std::string_view::npos) {
        fields_.emplace(field.substr(0, sign), field.substr(sign + 1));
      }
    }
  }

  std::string_view Text(std::string_view name, std::string_view fallback) {
    const auto field = fields_.extract(name);
    return field.empty() ? fallback : field.mapped();
  }

  // It is `low` if it is left out.
  int64_t Int(std::string_view name, int64_t low, int64_t high = kHighest) {
    const std::string_view text = Text(name, "");
    int64_t value = low;
    if (text.empty() || (absl::SimpleAtoi(text, &value) && value >= low && value <= high)) {
      return value;
    }
    Reject(name, text);
    return low;
  }

  double Real(std::string_view name) {
    const std::string_view text = Text(name, "0");
    double value = 0;
    if (!absl::SimpleAtod(text, &value) || !std::isfinite(value)) Reject(name, text);
    return value;
  }

  absl::Status Finish() {
    for (const auto& [name, text] : fields_) Reject(name, text);
    return status_;
  }

 private:
  void Reject(std::string_view name, std::string_view text) {
    status_.Update(
        InvalidArgument("its mark cannot have ", absl::CEscape(name), "=", absl::CEscape(text)));
  }

  std::map<std::string_view, std::string_view> fields_;
  absl::Status status_;
};

absl::Status Read(Fields& fields, TableMark& mark) {
  if (const int64_t version = fields.Int("version", 0); version != kVersion) {
    return InvalidArgument("its mark has version ", version, ", and this server knows version ",
                           kVersion, ". Use a wheel and a server of the same release.");
  }
  const auto layout =
      RowLayout::From(fields.Int("dim", 0), fields.Int("bfloat16", 0), fields.Int("state", 0));
  mark.initializer = {fields.Int("seed", kLowest), fields.Int("normal", 0, 1) == 1,
                      fields.Real("center"), fields.Real("scale"), fields.Real("tail")};
  mark.hyper.epsilon = fields.Real("epsilon");
  mark.hyper.beta1 = fields.Real("beta1");
  mark.hyper.beta2 = fields.Real("beta2");
  mark.hyper.l1 = fields.Real("l1");
  mark.hyper.l2 = fields.Real("l2");
  mark.hyper.l2_shrinkage = fields.Real("l2_shrinkage");
  mark.hyper.lr_power = fields.Real("lr_power");
  mark.initial_accumulator = fields.Real("initial_accumulator");
  mark.policy = {fields.Int("admit_after", 1, std::numeric_limits<int32_t>::max()),
                 fields.Int("evict_after", 0), fields.Int("max_rows", 0),
                 fields.Int("keep_evictions", 0)};
  mark.num_shards = fields.Int("shards", 1, kNumTableParts);
  mark.shard = fields.Int("shard", 0, mark.num_shards - 1);
  mark.only_values = fields.Int("only_values", 0, 1) == 1;
  fields.Int("parts", 0, kNumTableParts);  // It only tells apart the signatures of imports.
  RETURN_IF_ERROR(fields.Finish());
  ASSIGN_OR_RETURN(mark.layout, layout);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TableMark> TableMark::Parse(std::string_view text) {
  Fields fields(text);
  TableMark mark;
  mark.table = absl::CEscape(fields.Text("table", ""));
  RETURN_IF_ERROR(mark.Blame(Read(fields, mark)));
  return mark;
}

absl::Status TableMark::Blame(const absl::Status& status) const {
  if (status.ok() || IsVariableBusy(status)) return status;
  return WithPrefix(absl::StrCat("Embedding table '", table, "': "), status);
}

}  // namespace tensord
