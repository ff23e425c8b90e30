// The layout of what TensorFlow asks of a file-system plug-in, in version 0 of that interface. The
// table of a file system goes on beyond these entries, and TensorFlow has defaults for the rest.
#ifndef TENSORD_PLATFORM_BUCKET_PLUGIN_INTERFACE_H_
#define TENSORD_PLATFORM_BUCKET_PLUGIN_INTERFACE_H_

#include <cstddef>
#include <cstdint>

namespace tensord::bucket::plugin {

struct OutStatus;  // TF_Status.

// A file or a file system.
struct Handle {
  void* own;
};

struct Statistics {
  int64_t length;
  int64_t modified_nanoseconds;
  bool is_directory;
};

struct ReadingTable {
  void (*destroy)(Handle* file);
  int64_t (*read)(const Handle* file, uint64_t offset, size_t count, char* bytes, OutStatus*);
};

struct WritingTable {
  void (*destroy)(Handle* file);
  void (*append)(const Handle* file, const char* bytes, size_t count, OutStatus*);
  int64_t (*tell)(const Handle* file, OutStatus*);
  void (*flush)(const Handle* file, OutStatus*);
  void (*sync)(const Handle* file, OutStatus*);
  void (*close)(const Handle* file, OutStatus*);
};

struct FileSystemTable {
  using Opens = void (*)(const Handle*, const char* path, Handle* file, OutStatus*);
  using TakesPath = void (*)(const Handle*, const char* path, OutStatus*);
  using TakesPaths = void (*)(const Handle*, const char* from, const char* to, OutStatus*);
  using Lists = int (*)(const Handle*, const char* path, char*** names, OutStatus*);

  void (*create)(Handle*, OutStatus*);
  void (*destroy)(Handle*);
  Opens open_for_reading;
  Opens open_for_writing;
  Opens open_for_appending;
  Opens map;
  TakesPath make_directory;
  TakesPath make_directories;
  TakesPath delete_file;
  TakesPath delete_directory;
  void (*delete_tree)(const Handle*, const char* path, uint64_t* files_left,
                      uint64_t* directories_left, OutStatus*);
  TakesPaths rename;
  TakesPaths copy;
  TakesPath exists;
  void (*all_exist)();
  void (*stat)(const Handle*, const char* path, Statistics*, OutStatus*);
  void (*is_directory)();
  void (*size)();
  char* (*translate)(const Handle*, const char* path);
  Lists list;
  Lists match;
};

template <typename Table>
struct Versioned {
  int abi;
  int api;
  size_t size;
  Table* table;
};

struct Scheme {
  char* name;
  Versioned<FileSystemTable> file_system;
  Versioned<ReadingTable> reading;
  Versioned<WritingTable> writing;
  Versioned<void> mapping;
};

// TensorFlow frees all that it is given, with `free`.
struct Description {
  size_t num_schemes;
  Scheme* schemes;
  void* (*allocate)(size_t);
  void (*free)(void*);
};

}  // namespace tensord::bucket::plugin

#endif  // TENSORD_PLATFORM_BUCKET_PLUGIN_INTERFACE_H_
