// s3:// for stock TensorFlow, through tf.experimental.register_filesystem_plugin.
#include <dlfcn.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensord/platform/bucket/plugin_interface.h"
#include "tensord/platform/bucket/store.h"

namespace tensord::bucket::plugin {
namespace {

void (*set_status)(OutStatus*, int code, const char* message) = nullptr;

Store& TheStore() {
  static Store& store = *new Store("s3");
  return store;
}

// Returns whether it is OK.
bool Report(const Status& status, std::string_view action, std::string_view path, OutStatus* out) {
  const Status whole = Prefixed(status, "Cannot ", action, " '", path, "': ");
  set_status(out, static_cast<int>(whole.code), whole.message.c_str());
  return status.ok();
}

template <typename Object>
struct OpenFile {
  static OpenFile& Of(const Handle* file) { return *static_cast<OpenFile*>(file->own); }

  std::string path;
  std::unique_ptr<Object> object;
  bool has_failed = false;
};

template <typename Object, Result<std::unique_ptr<Object>> (Store::*kOpen)(std::string_view)>
void Open(const Handle* /*file_system*/, const char* path, Handle* file, OutStatus* out) {
  Result<std::unique_ptr<Object>> opened = (TheStore().*kOpen)(path);
  if (Report(opened.status(), "open", path, out)) {
    file->own = new OpenFile<Object>{path, std::move(*opened)};
  }
}

ReadingTable Reading() {
  using File = OpenFile<ObjectReader>;
  ReadingTable table = {};
  table.destroy = [](Handle* file) { delete &File::Of(file); };
  table.read = [](const Handle* handle, uint64_t offset, size_t count, char* bytes,
                  OutStatus* out) {
    const File& file = File::Of(handle);
    const Result<size_t> got = file.object->Read(offset, bytes, count);
    const bool is_short = got.ok() && *got < count;
    Report(is_short ? Error(Code::kOutOfRange, "it ends sooner") : got.status(), "read", file.path,
           out);
    return got.ok() ? static_cast<int64_t>(*got) : int64_t{-1};
  };
  return table;
}

WritingTable Writing() {
  using File = OpenFile<ObjectWriter>;
  WritingTable table = {};
  // Programs count on a file being written when they drop it.
  table.destroy = [](Handle* handle) {
    const std::unique_ptr<File> file(&File::Of(handle));
    const Status status = file->has_failed ? Status() : file->object->Publish();
    if (status.ok()) return;
    std::fprintf(stderr, "tensord: cannot write '%s', which was not closed: %s\n",
                 file->path.c_str(), status.message.c_str());
  };
  table.append = [](const Handle* handle, const char* bytes, size_t count, OutStatus* out) {
    File& file = File::Of(handle);
    file.has_failed = !Report(file.object->Append({bytes, count}), "write", file.path, out);
  };
  table.tell = [](const Handle* file, OutStatus* /*out*/) {
    return static_cast<int64_t>(File::Of(file).object->size());
  };
  table.flush = table.sync = table.close = [](const Handle* handle, OutStatus* out) {
    File& file = File::Of(handle);
    file.has_failed = !Report(file.object->Publish(), "write", file.path, out);
  };
  return table;
}

// TensorFlow's own way would look up every match, and take any error for no match.
Result<std::vector<std::string>> Match(const std::string& pattern) {
  const size_t special = pattern.find_first_of("*?[\\");
  if (special == std::string::npos) {
    const Status found = TheStore().Stat(pattern).status();
    if (!found.ok() && found.code != Code::kNotFound) return found;
    return std::vector<std::string>(found.ok() ? 1 : 0, pattern);
  }
  size_t start = pattern.rfind('/', special) + 1;
  std::vector<std::string> paths = {pattern.substr(0, start - 1)};
  for (size_t end = 0; start < pattern.size(); start = end + 1) {
    end = std::min(pattern.find('/', start), pattern.size());
    const std::string level = pattern.substr(start, end - start);
    if (level.empty()) continue;
    for (const std::string& directory : std::exchange(paths, {})) {
      const Result<std::vector<std::string>> names = TheStore().List(directory);
      if (names.status().code == Code::kNotFound) continue;
      if (!names.ok()) return names.status();
      for (const std::string& name : *names) {
        if (fnmatch(level.c_str(), name.c_str(), 0) == 0)
          paths.push_back(Cat(directory, "/", name));
      }
    }
  }
  return paths;
}

int HandOver(const Result<std::vector<std::string>>& listed, const char* path, char*** names,
             OutStatus* out) {
  if (!Report(listed.status(), "list", path, out)) return -1;
  *names = static_cast<char**>(std::calloc(listed->size() + 1, sizeof(char*)));
  for (size_t i = 0; i < listed->size(); ++i) (*names)[i] = strdup((*listed)[i].c_str());
  return static_cast<int>(listed->size());
}

FileSystemTable FileSystem() {
  FileSystemTable table = {};
  table.create = [](Handle*, OutStatus*) {};
  table.destroy = [](Handle*) {};
  table.translate = [](const Handle*, const char* path) { return strdup(path); };
  table.open_for_reading = Open<ObjectReader, &Store::OpenForReading>;
  table.open_for_writing = Open<ObjectWriter, &Store::OpenForWriting>;
  table.open_for_appending = Open<ObjectWriter, &Store::OpenForAppending>;
  table.make_directory =
      table.make_directories = [](const Handle*, const char* path, OutStatus* out) {
        Report(TheStore().MakeDirectories(path), "make the directory", path, out);
      };
  table.delete_file = table.delete_directory = [](const Handle*, const char* path, OutStatus* out) {
    Report(TheStore().Delete(path), "delete", path, out);
  };
  table.delete_tree = [](const Handle*, const char* path, uint64_t* files_left,
                         uint64_t* directories_left, OutStatus* out) {
    *files_left = 0;
    *directories_left = Report(TheStore().DeleteTree(path), "delete", path, out) ? 0 : 1;
  };
  table.rename = [](const Handle*, const char* from, const char* to, OutStatus* out) {
    Report(TheStore().Rename(from, to), Cat("rename '", from, "' to"), to, out);
  };
  table.copy = [](const Handle*, const char* from, const char* to, OutStatus* out) {
    Report(TheStore().Copy(from, to), Cat("copy '", from, "' to"), to, out);
  };
  table.exists = [](const Handle*, const char* path, OutStatus* out) {
    Report(TheStore().Stat(path).status(), "look up", path, out);
  };
  table.stat = [](const Handle*, const char* path, Statistics* statistics, OutStatus* out) {
    const Result<EntryInfo> entry = TheStore().Stat(path);
    if (!Report(entry.status(), "look up", path, out)) return;
    *statistics = {static_cast<int64_t>(entry->object.size), entry->object.modified * 1'000'000'000,
                   entry->is_directory};
  };
  table.list = [](const Handle*, const char* path, char*** names, OutStatus* out) {
    return HandOver(TheStore().List(path), path, names, out);
  };
  table.match = [](const Handle*, const char* pattern, char*** paths, OutStatus* out) {
    return HandOver(Match(pattern), pattern, paths, out);
  };
  return table;
}

template <typename T>
T* OnHeap(const T& value) {
  return new (std::malloc(sizeof value)) T(value);
}

template <typename Table>
Versioned<Table> Offer(const Table& table) {
  return {0, 0, sizeof table, OnHeap(table)};
}

// Python loads TensorFlow with its symbols hidden from other libraries, so it is asked by name.
bool FindTensorFlow() {
  void* const tensorflow = dlopen("libtensorflow_framework.so.2", RTLD_NOW | RTLD_NOLOAD);
  set_status = reinterpret_cast<decltype(set_status)>(
      dlsym(tensorflow != nullptr ? tensorflow : RTLD_DEFAULT, "TF_SetStatus"));
  return set_status != nullptr;
}

}  // namespace

extern "C" void TF_InitPlugin(Description* description) {
  *description = {0, nullptr, std::malloc, std::free};
  if (!FindTensorFlow()) return;
  description->num_schemes = 1;
  description->schemes =
      OnHeap(Scheme{strdup("s3"), Offer(FileSystem()), Offer(Reading()), Offer(Writing()), {}});
}

}  // namespace tensord::bucket::plugin
