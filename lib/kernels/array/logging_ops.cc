#include "tensord/lib/kernels/array/logging_ops.h"

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "tensord/lib/io/append.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/array/tensor_text.h"
#include "tensord/platform/file_system.h"

namespace tensord {
namespace {

// Each input but the first, in brackets.
std::string DescribeData(const Context& context, int64_t summarize, std::string_view separator) {
  std::string text;
  for (int i = 1; i < context.num_inputs(); ++i) {
    absl::StrAppend(&text, i > 1 ? separator : "", "[", SummarizeHead(context.input(i), summarize),
                    "]");
  }
  return text;
}

// One call, so that the lines of concurrent steps do not mix.
void Write(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

struct Assert {
  explicit Assert(const Attrs& attrs) : summarize(attrs.Int("summarize")) {}

  absl::Status operator()(Context& context, const Tensor& condition) const {
    RETURN_IF_ERROR(CheckScalar(condition, "The condition"));
    if (condition.scalar<bool>()) return absl::OkStatus();
    return InvalidArgument("assertion failed: ", DescribeData(context, summarize, " "));
  }

  int64_t summarize;
};

struct Print {
  explicit Print(const Attrs& attrs)
      : message(attrs.String("message")),
        first_n(attrs.Int("first_n")),
        summarize(attrs.Int("summarize")) {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    if (first_n < 0 || calls.fetch_add(1, std::memory_order_relaxed) < first_n) {
      Write(stderr, absl::StrCat(message, DescribeData(context, summarize, ""), "\n"));
    }
    return context.TakeInput(0);
  }

  std::string message;
  int64_t first_n;
  int64_t summarize;
  mutable std::atomic<int64_t> calls = 0;  // Only a counter.
};

struct PrintV2 {
  static constexpr std::string_view kFilePrefix = "file://";

  explicit PrintV2(const Attrs& attrs)
      : stream(attrs.String("output_stream")), end(attrs.String("end")) {
    std::string_view name = stream;
    if (absl::ConsumePrefix(&name, kFilePrefix)) return;
    for (const char* known : {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"}) {
      if (name == known) return;
    }
    attrs.Reject(InvalidArgument("Unknown output stream: ", stream));
  }

  absl::Status operator()(Context& /*context*/, const Tensor& input) const {
    RETURN_IF_ERROR(CheckScalar(input, "The input"));
    const auto& text = input.scalar<std::string>();
    if (stream == "stdout" || stream == "stderr") {
      Write(stream == "stdout" ? stdout : stderr, text + end);
    } else if (stream == "log(info)") {
      LOG(INFO) << text;
    } else if (stream == "log(warning)") {
      LOG(WARNING) << text;
    } else if (stream == "log(error)") {
      LOG(ERROR) << text;
    } else {
      return AppendToFile(stream.substr(kFilePrefix.size()), text + end);
    }
    return absl::OkStatus();
  }

  static absl::Status AppendToFile(std::string_view path, std::string_view text) {
    ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, Files().OpenForAppending(path));
    RETURN_IF_ERROR(AppendForStep(*file, text));
    return file->Close();
  }

  std::string stream;
  std::string end;
};

struct Timestamp {
  absl::StatusOr<Tensor> operator()(Context& /*context*/) const {
    return Tensor::Scalar(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  }
};

}  // namespace

void RegisterLoggingOps(OpRegistry& ops) {
  ops.Add<Assert>("Assert").Add<Print>("Print").Add<PrintV2>("PrintV2").Add<Timestamp>("Timestamp");
}

}  // namespace tensord
