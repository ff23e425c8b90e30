#include "tensord/lib/graph/graph_file.h"

#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/saved_model.pb.h"

namespace tensord {
namespace {

using namespace std::string_literals;
using tensorflow::GraphDef;
using tensorflow::MetaGraphDef;
using tensorflow::SavedModel;

const std::string kGraph = R"(# Two nodes.
node {
  name: "x"
  op: "Placeholder"
  attr { key: "shape" value { shape { dim { size: 2 name: "batch" } } } }
  experimental_debug_info { original_node_names: "w" }
}
node { name: "y" op: "Neg" input: "x" experimental_type { type_id: TFT_PRODUCT } }
versions { producer: 2129 }
)";

std::string MetaGraph(std::string_view tags, std::string_view graph = kGraph) {
  return absl::StrCat("meta_info_def { tags: [", tags, "] ",
                      "any_info { [type.googleapis.com/some.Type] { a: -inf } } }\n",  //
                      "graph_def {\n", graph, "}\n",                                   //
                      "collection_def { key: 'a' value { node_list { value: 'x' } } }\n");
}

std::string InModel(std::string_view meta_graph) {
  return absl::StrCat("meta_graphs {", meta_graph, "}\n");
}

template <typename Message>
std::string Binary(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message.SerializeAsString();
}

// Returns the path.
std::string Write(std::string_view name, std::string_view bytes) {
  const std::string path = absl::StrCat(testing::TempDir(), name);
  EXPECT_OK(Files().MakeDirectories(path.substr(0, path.rfind('/'))));
  const std::unique_ptr<WritableFile> file = Files().OpenForWriting(path).value();
  EXPECT_OK(file->Append(bytes));
  EXPECT_OK(file->Close());
  return path;
}

absl::StatusOr<GraphDef> Read(std::string_view bytes) { return ReadGraphFile(Write("any", bytes)); }

TEST(GraphFileTest, ReadsEveryFormOfAGraphWhateverItsName) {
  const std::string meta_graph = MetaGraph("'train'");
  const std::string bare_meta_graph = "graph_def {" + kGraph + "}";
  const std::string model = "saved_model_schema_version: 1\n" + InModel(meta_graph);
  for (const std::string& bytes : {
           kGraph,
           "\xEF\xBB\xBF" + kGraph,
           absl::StrReplaceAll(kGraph, {{"\n", "\r\n"}}),
           kGraph.substr(0, kGraph.size() - 1),
           meta_graph,
           "saver_def {}" + bare_meta_graph,
           model,
           InModel(MetaGraph("'serve', 'gpu'", "versions {}")) + InModel(MetaGraph("'serve'")),
           Binary<GraphDef>(kGraph),
           Binary<MetaGraphDef>(meta_graph),
           Binary<MetaGraphDef>(bare_meta_graph),
           Binary<SavedModel>(model),
           Binary<SavedModel>(InModel(meta_graph)),
       }) {
    SCOPED_TRACE(bytes);
    ASSERT_OK_AND_ASSIGN(const GraphDef graph, Read(bytes));
    EXPECT_EQ(graph.SerializeAsString(), Binary<GraphDef>(kGraph));
  }
}

TEST(GraphFileTest, NoLengthMakesABinaryGraphLookLikeText) {
  for (int length = 1; length < 140; ++length) {
    for (const int padding : {0, 20, 50}) {
      GraphDef graph;
      graph.add_node()->set_name(std::string(length, 'a'));
      graph.mutable_node(0)->set_op("N" + std::string(padding, 'o'));
      ASSERT_OK_AND_ASSIGN(const GraphDef read, Read(graph.SerializeAsString()));
      EXPECT_EQ(read.SerializeAsString(), graph.SerializeAsString());
    }
  }
}

TEST(GraphFileTest, AGraphNeedsNoNodes) {
  const std::string library = "library { function { signature { name: 'f' } } }";
  EXPECT_EQ(Read(Binary<GraphDef>(library)).value().library().function_size(), 1);
  EXPECT_EQ(Read(Binary<GraphDef>("versions { producer: 7 }")).value().versions().producer(), 7);
}

TEST(GraphFileTest, FindsTheModelInADirectory) {
  Write("text/saved_model.pbtxt", InModel(MetaGraph("")));
  Write("binary/saved_model.pb", Binary<SavedModel>(InModel(MetaGraph(""))));
  Write("other/file", "");
  EXPECT_EQ(ReadGraphFile(testing::TempDir() + "text/").value().node_size(), 2);
  EXPECT_EQ(ReadGraphFile("file://" + testing::TempDir() + "binary").value().node_size(), 2);
  EXPECT_ERROR(ReadGraphFile(testing::TempDir() + "other"), kNotFound, "no saved_model.pb");
  EXPECT_ERROR(ReadGraphFile(testing::TempDir() + "absent"), kNotFound, "absent");
}

TEST(GraphFileTest, NamesTheCauseAndThePlaceOfAFault) {
  std::string deep_text = "node { attr { value { ";
  for (int i = 0; i < 10000; ++i) deep_text += "func { attr { value { ";
  GraphDef deep;
  deep.add_node()->set_op("A");
  tensorflow::AttrValue* value = &(*deep.mutable_node(0)->mutable_attr())["f"];
  for (int i = 0; i < 50; ++i) value = &(*value->mutable_func()->mutable_attr())["f"];

  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "any: it is empty"},
      {"\xEF\xBB\xBF\r\n", "it is empty"},
      {"# To do.\n", "without a graph"},
      {"meta_info_def {}", "without a graph"},
      {"\x08\x01", "ends at byte 2 without a graph"},
      {"\xFF\xFEn\0o\0"s, "UTF-16"},
      {"n\0o\0d\0e\0"s, "UTF-16"},
      {"\0n\0o\0d\0e"s, "UTF-16"},
      {" {\"node\": []}", "JSON"},
      {"model_checkpoint_path: \"a\"\n", "checkpoint"},
      {"PK\x03\x04", "Keras"},
      {InModel(MetaGraph("'train'")) + InModel(MetaGraph("'a', 'b'")), "got [train] and [a, b]"},
      {"node {\r\n  inptu: 'x'\r\n}", "line 2, column 8: Message type \"tensorflow.NodeDef\""},
      {"nodes { }", "no field named \"nodes\""},
      {"node { attr { value { type: DT_FLAOT } } }", "DT_FLAOT"},
      {"node { name: 'x }\n}", "line 1, column 18: Multiline strings are not allowed"},
      {"node { }\n\0\0\0"s, "line 2, column 1: Invalid control characters"},
      {"node {\n  name: 'x'\n", "line 3, column 1: the file ends inside a field"},
      {"node {\n  nam", "line 2, column 6: the file ends inside a field"},
      {deep_text, "too deep"},
      {deep.SerializeAsString(), "nest more than 100 deep"},
      {"\n\x09\n\x01x\x12\x01N",
       "byte 8: the file ends inside GraphDef.node, which starts at byte 0"},
      {"\n\x06\n\x01x\x12\x02N", "byte 5: NodeDef.op runs past the end of its message"},
      {"\n\x06\n\x01\xFF\x12\x01N", "byte 2: NodeDef.name is not a valid string"},
      {"\n\x06\n\x01x\x12\x01N\x20\x01", "byte 8: GraphDef.versions is not a valid message"},
      {"\n\x06\n\x01x\x12\x01N\0\0"s, "byte 8: no field of a GraphDef can start here"},
  };
  for (const auto& [bytes, complaint] : cases) {
    EXPECT_ERROR(Read(bytes), kInvalidArgument, complaint);
  }
}

TEST(GraphFileTest, EveryCutOfABinaryModelIsNoticed) {
  const std::string whole =
      Binary<SavedModel>("saved_model_schema_version: 1 " + InModel(MetaGraph("'serve'")));
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_ERROR(Read(whole.substr(0, size)), kInvalidArgument, absl::StrCat("byte ", size));
  }
}

TEST(GraphFileTest, AnyDamageThatFailsHasAPlace) {
  const std::string whole = Binary<GraphDef>(
      kGraph + "node { op: 'A' attr { key: 'a' value { list { i: [1, 300] f: [1, 2] } } } }");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): repeatable.
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    const absl::Status status = Read(damaged).status();
    EXPECT_TRUE(status.ok() || absl::StrContains(status.message(), "byte ")) << status;
  }
}

}  // namespace
}  // namespace tensord
