#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/escaping.h"
#include "mirrorfeed/mirrorfeed.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using Json = nlohmann::json;

absl::StatusOr<OpSharding> FromHex(const std::string& hex) {
  return OpSharding::ParseWire(absl::HexStringToBytes(hex));
}

std::string Printed(const absl::StatusOr<OpSharding>& sharding) {
  return sharding.ok() ? sharding->ToString() : sharding.status().ToString();
}

Json SlicesOf(const OpSharding& sharding, const Shape& shape, int64_t cores) {
  Json slices = Json::array();
  for (int64_t core = 0; core < cores; ++core) {
    const std::optional<Tile> tile = sharding.TileOf(shape, core);
    slices.push_back(tile ? Json::array() : Json());
    for (size_t axis = 0; tile && axis < shape.size(); ++axis)
      slices.back().push_back(
          {tile->start[axis], tile->start[axis] + tile->shape[axis]});
  }
  return slices;
}

TEST(OpSharding, MatchesWhatXlaGave) {
  std::ifstream vectors(MIRRORFEED_TEST_DATA "/op_sharding_vectors.jsonl");
  int count = 0;
  for (std::string line; std::getline(vectors, line); ++count) {
    SCOPED_TRACE(line);
    const Json vector = Json::parse(line);
    const auto read = vector.contains("text")
                          ? OpSharding::Parse(vector["text"].get<std::string>())
                          : FromHex(vector["proto_hex"]);
    if (!vector.contains("shape")) {
      EXPECT_TRUE(Fails(read, absl::StatusCode::kInvalidArgument));
      continue;
    }
    ASSERT_OK(read);
    const Shape shape(vector["shape"].get<std::vector<int64_t>>());
    ASSERT_EQ(read->Validate(std::ssize(shape), vector["num_cores"]).ok(),
              !vector.contains("error"));
    if (vector.contains("error")) continue;
    EXPECT_EQ(read->ToString(), vector["text"].get<std::string>());
    EXPECT_EQ(absl::BytesToHexString(read->ToWire()),
              vector["proto_hex"].get<std::string>());
    EXPECT_EQ(FromHex(vector["proto_hex"]).value(), *read);
    EXPECT_EQ(SlicesOf(*read, shape, vector["num_cores"]), vector["slices"]);
  }
  EXPECT_EQ(count, 39);
}

TEST(OpSharding, NormalisesWhatItReads) {
  for (const auto& [text, printed] : std::map<std::string, std::string>{
           {"{ last_tile_dim_replicate devices=[ 2 , 1 ] 0 , 1 }",
            "{devices=[2]0,1}"},
           {"{devices=[1,1,2]0,1 last_tile_dim_replicate}", "{replicated}"},
           {"{devices=[2,2]3,0,2,1 last_tile_dims={replicated}}",
            "{devices=[2,2]0,3,1,2 last_tile_dim_replicate}"},
           {"{devices=[4]<=[2,2]T(0,1)}", "{devices=[4]<=[4]}"},
           {"{devices=[12]<=[2,1,3,2]T(2,3,1,0)}",
            "{devices=[12]<=[2,6]T(1,0)}"},
           {R"({device=1 maximal metadata={op_name="a}\"{"} shard_as 3})",
            "{maximal device=1}"},
           {"{}", "{}"},
           {"{{replicated},{replicated},{replicated},{replicated},{replicated},"
            "/*index=5*/{replicated}}",
            "{{replicated}, {replicated}, {replicated}, {replicated}, "
            "{replicated}, /*index=5*/{replicated}}"}}) {
    EXPECT_EQ(Printed(OpSharding::Parse(text)), printed);
  }
  EXPECT_EQ(
      OpSharding::Parse("{devices=[3,2]<=[2,3]T(1,0)}").value().grid().cores,
      std::vector<int64_t>({0, 3, 1, 4, 2, 5}));
}

TEST(OpSharding, RefusesTextThatIsWrong) {
  for (const std::string text :
       {"", "{replicated} x", "{replicated device=0}", "{maximal device=0,1}",
        "{devices =[2]0,1}", "{devices=[2]0,1,2}", "{devices=[3]0,1}",
        "{devices=[2]0,-1}", "{maximal device=-1}", "{devices=[0]0,1}",
        "{devices=[4]<=[3]}", "{devices=[4]<=[2,2]T(0,0)}",
        "{devices=[4294967296]<=[4294967296]}", "{{{replicated}}}", "{manual}",
        "{unknown}", "{devices=[2,2]<=[4] last_tile_dims={manual}}",
        "{replicated"}) {
    EXPECT_TRUE(Fails(OpSharding::Parse(text),
                      absl::StatusCode::kInvalidArgument,
                      {"the sharding '" + text + "'"}));
  }
}

TEST(OpSharding, DoesNotTakeANamedShardingForAReplicatedOne) {
  for (const std::string hex : {"7200", "72020a00", "08022a027200"}) {
    EXPECT_TRUE(Fails(FromHex(hex), absl::StatusCode::kInvalidArgument,
                      {"named_sharding"}))
        << hex;
  }
}

TEST(OpSharding, ReadsEachFormOfItsMessage) {
  const std::string tuple = "08022a002a0808011a0101220101";
  EXPECT_EQ(Printed(FromHex(tuple)), "{{replicated}, {maximal device=1}}");
  EXPECT_EQ(absl::BytesToHexString(FromHex(tuple).value().ToWire()), tuple);
  EXPECT_TRUE(Fails(FromHex(tuple).value().Validate(1, 2),
                    absl::StatusCode::kInvalidArgument, {"tuple"}));
  EXPECT_EQ(Printed(FromHex("0803180220012000120058017801")),
            "{devices=[2]1,0}")
      << "unpacked, with fields that mean nothing here";
  EXPECT_EQ(Printed(FromHex("1a010222020001")), "{replicated}");
  EXPECT_EQ(Printed(FromHex("0803220105")), "{maximal device=5}");
  EXPECT_EQ(Printed(FromHex("08031a020202220400010203420100")),
            "{devices=[2,2]0,1,2,3 last_tile_dim_replicate}");
  for (const std::string hex :
       {"080322020001", "08031a0102", "08031a010022020001",
        "08031a0102220200014a0102520100", "08031a01024a0102",
        "08091a010222020001", "0804", "08022a020802"}) {
    EXPECT_TRUE(Fails(FromHex(hex), absl::StatusCode::kInvalidArgument)) << hex;
  }
}

}  // namespace
}  // namespace mirrorfeed::test
