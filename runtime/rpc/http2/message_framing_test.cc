#include "tensord/runtime/rpc/http2/message_framing.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/lib/io/compression.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

using namespace std::string_view_literals;

std::string Joined(const std::vector<grpc::Slice>& slices) {
  std::string bytes;
  for (const grpc::Slice& slice : slices) bytes += BytesOf(slice);
  return bytes;
}

std::string Framed(const std::string& text) {
  const grpc::Slice slice(text);
  return Joined(FrameMessage({&slice, 1}));
}

TEST(MessageFramingTest, AMessageFollowsItsLength) {
  EXPECT_EQ(Framed("abc"), "\0\0\0\0\3abc"sv);
  EXPECT_EQ(Joined(FrameMessage({})), "\0\0\0\0\0"sv);
}

TEST(MessageFramingTest, MessagesMayBeCutAnywhere) {
  const std::vector<std::string> texts = {"", "a", std::string(300, 'b'), "", "cd"};
  std::string stream;
  for (const std::string& text : texts) stream += Framed(text);
  for (size_t piece = 1; piece <= stream.size(); ++piece) {
    MessageAssembler assembler;
    std::vector<std::string> seen;
    for (size_t at = 0; at < stream.size(); at += piece) {
      for (auto input = std::string_view(stream).substr(at, piece); !input.empty();) {
        ASSERT_OK_AND_ASSIGN(const auto message, assembler.Take(input, NewSlice));
        if (message) seen.emplace_back(BytesOf(message->bytes));
      }
    }
    EXPECT_EQ(seen, texts);
    EXPECT_TRUE(assembler.is_between_messages());
  }
}

TEST(MessageFramingTest, BytesCanBeReceivedInPlace) {
  MessageAssembler assembler;
  std::string_view input = "\0\0\0\0\3a"sv;
  ASSERT_OK(assembler.Take(input, NewSlice));
  EXPECT_FALSE(assembler.is_between_messages());
  const absl::Span<char> room = assembler.room();
  ASSERT_EQ(room.size(), 2);
  input = {room.data(), "bc"sv.copy(room.data(), 2)};
  ASSERT_OK_AND_ASSIGN(const auto message, assembler.Take(input, NewSlice));
  EXPECT_EQ(BytesOf(message.value_or(FramedMessage()).bytes), "abc");
}

TEST(MessageFramingTest, RefusesABadPrefixBeforeTheMessageComes) {
  std::string_view input = "\0\x80\0\0\0"sv;
  EXPECT_ERROR(MessageAssembler().Take(input, NewSlice), kResourceExhausted, "2 GiB");
  input = "hello";
  EXPECT_ERROR(MessageAssembler().Take(input, NewSlice), kInternal, "not gRPC's");
}

TEST(MessageFramingTest, Decompresses) {
  const std::string text(1 << 20, 'a');
  for (const auto& [encoding, compression] :
       {std::pair("gzip", Compression::kGzip), std::pair("deflate", Compression::kZlib)}) {
    std::string packed;
    ASSERT_OK(Compressor::Make(compression)->Compress(text, Compressor::Flush::kFinish, packed));
    const FramedMessage message{grpc::Slice(packed), true};
    ASSERT_OK_AND_ASSIGN(const grpc::ByteBuffer bytes, message.Unpack(encoding));
    EXPECT_TRUE(Joined(FrameMessage(bytes)) == Framed(text));
    EXPECT_ERROR(message.Unpack("brotli"), kUnimplemented, "'brotli'");
    const FramedMessage cut{message.bytes.sub(0, packed.size() / 2), true};
    EXPECT_ERROR(cut.Unpack(encoding), kDataLoss, "cut short");
  }
}

}  // namespace
}  // namespace tensord
