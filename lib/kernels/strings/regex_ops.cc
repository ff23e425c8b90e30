#include "tensord/lib/kernels/strings/regex_ops.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "re2/re2.h"
#include "tensord/lib/kernels/strings/map_strings.h"
#include "tensord/lib/kernels/strings/string_tensors.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

using Regex = std::shared_ptr<const RE2>;

absl::StatusOr<Regex> Compile(std::string_view pattern) {
  auto regex = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!regex->ok()) {
    return InvalidArgument("Invalid pattern: ", pattern, ", error: ", regex->error());
  }
  return regex;
}

// A node's pattern: its attr, or else its second input, of which the latest is kept compiled.
class Pattern {
 public:
  explicit Pattern(const Attrs& attrs) {
    if (!attrs.Has("pattern")) return;
    absl::StatusOr<Regex> regex = Compile(attrs.String("pattern"));
    attrs.Reject(regex.status());
    fixed_ = std::move(regex).value_or(nullptr);
  }

  absl::StatusOr<Regex> For(const Context& context) const {
    if (context.num_inputs() == 1) return fixed_;
    ASSIGN_OR_RETURN(const std::string_view pattern, ReadString(context.input(1), "Pattern"));
    {
      MutexLock lock(mu_);
      if (latest_ && latest_->pattern() == pattern) return latest_;
    }
    ASSIGN_OR_RETURN(Regex regex, Compile(pattern));
    MutexLock lock(mu_);
    latest_ = regex;
    return regex;
  }

 private:
  Regex fixed_;
  mutable Mutex mu_;
  mutable Regex latest_ ABSL_GUARDED_BY(mu_);
};

struct FullMatch {
  explicit FullMatch(const Attrs& attrs) : pattern(attrs) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Regex regex, pattern.For(context));
    return MapStrings<bool>(context, input, 100,
                            [&](std::string_view text) { return RE2::FullMatch(text, *regex); });
  }

  Pattern pattern;
};

struct Replace {
  static constexpr size_t kLongRewrite = 256;

  explicit Replace(const Attrs& attrs)
      : pattern(attrs),
        fixed_rewrite(attrs.Has("rewrite") ? attrs.String("rewrite") : ""),
        global(attrs.Bool("replace_global")) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& input) const {
    ASSIGN_OR_RETURN(const Regex regex, pattern.For(context));
    std::string_view rewrite = fixed_rewrite;
    if (context.num_inputs() > 1) {
      ASSIGN_OR_RETURN(rewrite, ReadString(context.input(2), "Rewrite"));
    }
    RETURN_IF_ERROR(CheckGrowth(input, *regex, rewrite));
    return MapStrings<std::string>(context, input, 300, [&](std::string text) {
      Apply(*regex, rewrite, text);
      return text;
    });
  }

  // Returns the number of matches.
  int Apply(const RE2& regex, std::string_view rewrite, std::string& text) const {
    // RE2 reads all of the rewrite before it looks for a match.
    if (rewrite.size() > kLongRewrite && !RE2::PartialMatch(text, regex)) return 0;
    return global ? RE2::GlobalReplace(&text, regex, rewrite)
                  : static_cast<int>(RE2::Replace(&text, regex, rewrite));
  }

  // Each match adds the rewrite, and each reference in that adds at most what was matched.
  absl::Status CheckGrowth(const Tensor& input, const RE2& regex, std::string_view rewrite) const {
    const auto check = [&](double matches, double matched_bytes) {
      const auto references = static_cast<double>(std::count(rewrite.begin(), rewrite.end(), '\\'));
      return CheckTextFits(matches * static_cast<double>(rewrite.size()) +
                           references * matched_bytes);
    };
    const double bytes = TextBytes(input);
    if (check(bytes + static_cast<double>(input.num_elements()), bytes).ok()) {
      return absl::OkStatus();
    }
    double matches = 0;
    double matched_bytes = bytes;
    for (std::string text : input.span<std::string>()) {
      matches += Apply(regex, "", text);
      matched_bytes -= static_cast<double>(text.size());
    }
    return check(matches, matched_bytes);
  }

  Pattern pattern;
  std::string fixed_rewrite;
  bool global;
};

}  // namespace

void RegisterRegexOps(OpRegistry& ops) {
  ops.Add<FullMatch>("RegexFullMatch").Add<FullMatch>("StaticRegexFullMatch");
  ops.Add<Replace>("RegexReplace").Add<Replace>("StaticRegexReplace");
}

}  // namespace tensord
