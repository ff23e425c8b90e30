#include "tensord/platform/bucket/aws_library.h"

#include <dlfcn.h>

#include <cstddef>

namespace tensord::bucket {
namespace {

// Found as the libraries that are linked are: by the search path of this program or plug-in.
constexpr char kLibraryName[] = "libaws-c-s3.so.1.0";

AwsLibrary library;

Status Load() {
  const auto failure = [] {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
    return Error(Code::kFailedPrecondition, "cannot load aws-c-s3: ", dlerror());
  };
  void* const handle = dlopen(kLibraryName, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return failure();
#define BUCKET_FIND(name)                                                               \
  library.name = reinterpret_cast<decltype(library.name)>(dlsym(handle, "aws_" #name)); \
  if (library.name == nullptr) return failure();
  BUCKET_AWS_FUNCTIONS(BUCKET_FIND)
#undef BUCKET_FIND
  // How much is read from a socket or written to it at once. The default is 16 KiB.
  void* const fragment_size = dlsym(handle, "g_aws_channel_max_fragment_size");
  if (fragment_size == nullptr) return failure();
  *static_cast<size_t*>(fragment_size) = size_t{256} << 10;
  library.allocator = library.default_allocator();
  library.s3_library_init(library.allocator);
  return {};
}

}  // namespace

Status LoadAws() {
  static const Status& loaded = *new Status(Load());
  return loaded;
}

const AwsLibrary& Aws() { return library; }

}  // namespace tensord::bucket
