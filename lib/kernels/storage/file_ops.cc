#include "tensord/lib/kernels/storage/file_ops.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/blocking_kernel.h"
#include "tensord/lib/io/glob.h"
#include "tensord/lib/io/path.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/memory.h"

namespace tensord {
namespace {

struct ReadFile {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& filename) const {
    RETURN_IF_ERROR(CheckScalar(filename, "Input filename tensor"));
    const auto& path = filename.scalar<std::string>();
    ASSIGN_OR_RETURN(const FileStat stat, Files().Stat(path));
    if (stat.is_directory) return FailedPrecondition("Cannot read '", path, "': it is a directory");
    if (stat.size > PhysicalMemoryBytes()) {
      return ResourceExhausted("OOM when reading the ", stat.size, " bytes of '", path, "'");
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<ReadableFile> file, Files().OpenForReading(path));
    std::string contents(stat.size, '\0');
    constexpr size_t kBytesPerCheck = size_t{64} << 20;
    for (size_t at = 0; at < contents.size(); at += kBytesPerCheck) {
      RETURN_IF_ERROR(context.step().cancellation.status());
      const absl::Span<char> piece = absl::MakeSpan(contents).subspan(at, kBytesPerCheck);
      ASSIGN_OR_RETURN(const size_t got, file->Read(at, piece));
      if (got < piece.size()) return Aborted("File '", path, "' changed while reading");
    }
    return Tensor::Scalar(std::move(contents));
  }
};

struct WriteFile {
  absl::Status operator()(Context& /*context*/, const Tensor& filename,
                          const Tensor& contents) const {
    RETURN_IF_ERROR(CheckScalar(filename, "Input filename tensor"));
    RETURN_IF_ERROR(CheckScalar(contents, "Contents tensor"));
    const auto& path = filename.scalar<std::string>();
    RETURN_IF_ERROR(MakeDirectoryFor(path));
    ASSIGN_OR_RETURN(const std::unique_ptr<WritableFile> file, Files().OpenForWriting(path));
    RETURN_IF_ERROR(file->Append(contents.scalar<std::string>()));
    return file->Close();
  }
};

struct MatchingFiles {
  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& patterns) const {
    if (patterns.rank() > 1) {
      return InvalidArgument("Input patterns tensor must be scalar or vector, but had shape: ",
                             patterns.shape());
    }
    std::vector<std::string> paths;
    for (const std::string& pattern : patterns.span<std::string>()) {
      RETURN_IF_ERROR(context.step().cancellation.status());
      ASSIGN_OR_RETURN(std::vector<std::string> matches, Glob(pattern));
      std::move(matches.begin(), matches.end(), std::back_inserter(paths));
    }
    std::sort(paths.begin(), paths.end());
    return Tensor::Vector<std::string>(paths);
  }
};

}  // namespace

void RegisterFileOps(OpRegistry& ops) {
  ops.Add<Blocking<ReadFile>>("ReadFile")
      .Add<Blocking<WriteFile>>("WriteFile")
      .Add<Blocking<MatchingFiles>>("MatchingFiles");
}

}  // namespace tensord
