// Tests create_record, update_record and delete_record.

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

class TypedWritesTest : public testing::Test {
 protected:
  Database database_{std::string(kAccountsSql) + R"(
    CREATE EXTENSION hstore; CREATE TYPE spot AS (x int, "a b" text[]);
    CREATE TABLE item (id serial PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY,
      name varchar(5) NOT NULL UNIQUE, price numeric CHECK (price > 0),
      twice numeric GENERATED ALWAYS AS (2 * price) STORED, acct_id bigint REFERENCES acct);
    CREATE TABLE "Odd ""pair""" ("a b" int, b text, "c.d" text, PRIMARY KEY (b, "a b"));
    CREATE TABLE rich (id int PRIMARY KEY, big bigint, exact numeric, raw bytea, grid int[], docs jsonb[],
      doc json, at timestamptz, place spot, places spot[], pairs hstore, span int4range, ok bool, stages stage[]);
    CREATE VIEW notes AS SELECT tenant, note FROM acct)"};
  Gateway gateway_{database_, {"--mode", "full_access"}};
};

TEST_F(TypedWritesTest, CreatesUpdatesAndDeletesRecord) {
  EXPECT_THAT(
      gateway_
          .CallToolWithRawJson("create_record", R"({"entity": "acct",
      "data": {"id": "901", "st": "paid", "tags": ["a"], "doc": {"k": 1}, "note": null}})")
          .data(),
      HasMembers(
          R"({"entity": "acct", "status": "success", "result": {"value": [
        {"id": 901, "tenant": 1, "note": null, "due": null, "st": "paid", "tags": ["a"], "doc": {"k": 1}}]}})"));
  EXPECT_THAT(
      gateway_
          .CallToolWithRawJson("update_record",
                               R"({"entity": "acct", "keys": {"id": 901.0},
                                                "fields": {"due": "2026-02-01", "st": null}})")
          .data()["result"],
      HasMembers(
          R"({"id": 901, "due": "2026-02-01", "st": null, "tags": ["a"], "value": null})"));
  EXPECT_THAT(gateway_.ReadAuditRecords().back(),
              HasMembers(R"({"query_class": "mutation_create", "row_count": 1,
      "tables": [{"name": "public.acct", "operation": "update", "reach": "direct"}]})"));

  const std::string entity_prefix = R"({"entity": "Odd \"pair\"", )";
  EXPECT_THAT(
      gateway_.CallToolWithRawJson(
          "create_record",
          entity_prefix + R"("data": {"a b": 1, "b": "x'", "c.d": 5}})"),
      Succeeds());
  EXPECT_THAT(
      gateway_
          .CallToolWithRawJson(
              "delete_record",
              entity_prefix + R"("keys": {"a b": 1, "b": "x'"}})")
          .data(),
      HasMembers(R"({"keyDetails": "b=x', a b=1", "status": "success"})"));
  EXPECT_EQ(database_.Run(R"(SELECT count(*) FROM "Odd ""pair""")"), "0");
}

TEST_F(TypedWritesTest, StoresValuesLosslessly) {
  const ToolReply create_reply = gateway_.CallToolWithRawJson(
      "create_record", R"j({"entity": "rich", "data": {
    "id": 1, "big": 9007199254740993, "exact": 12345678901234567.8900, "raw": "AP8=", "grid": [[1, null], [3, 4]],
    "docs": [[1], {"a": "\""}, "s"], "doc": {"n": 1.10000000000000000001}, "at": "2026-03-01T00:30:00.123456",
    "place": {"x": 1, "a b": ["a,\\b", "NULL", null]}, "places": [{"x": null, "a b": [""]}],
    "pairs": {"k\"": "=>", "n": null}, "span": "[1,3)", "ok": "true", "stages": ["new"]}})j");
  ASSERT_THAT(create_reply, Succeeds());
  EXPECT_THAT(create_reply.rows()[0], HasMembers(R"j({
    "big": "9007199254740993", "exact": "12345678901234567.8900", "raw": "AP8=", "grid": [[1, null], [3, 4]],
    "docs": [[1], {"a": "\""}, "s"], "at": "2026-03-01T00:30:00.123456+00:00",
    "place": {"x": 1, "a b": ["a,\\b", "NULL", null]}, "places": [{"x": null, "a b": [""]}],
    "pairs": {"k\"": "=>", "n": null}, "span": "[1,3)", "ok": true, "stages": ["new"]})j"));
  EXPECT_EQ(database_.Run("SELECT doc->>'n' FROM rich"),
            "1.10000000000000000001");
}

TEST_F(TypedWritesTest, RejectsInvalidWritesWithDabErrorTypeAndHint) {
  ASSERT_THAT(gateway_.CallToolWithRawJson(
                  "create_record",
                  R"({"entity": "item", "data": {"name": "a", "acct_id": 1}})"),
              Succeeds());
  const char* const snapshot_sql =
      "SELECT (SELECT array_agg(i) FROM item i)::text || count(*) FROM acct";
  const std::string original_snapshot = database_.Run(snapshot_sql);
  for (const auto& [tool, arguments, type, expected_hint] :
       std::vector<std::array<std::string, 4>>{
           {"create", R"("item")", "InvalidArguments", "\"data\" is required"},
           {"create", R"("item", "data": {})", "ValidationFailed",
            "a value for \"name\""},
           {"create", R"("item", "data": {"name": null})", "ValidationFailed",
            "cannot be null"},
           {"create", R"("item", "data": {"nme": "b"})", "ValidationFailed",
            "Did you mean \"name\""},
           {"create", R"("item", "data": {"name": "b", "n": 5})", "Error",
            "428C9"},
           {"create", R"("item", "data": {"name": "b", "twice": 5})",
            "ValidationFailed", "read-only"},
           {"create", R"("item", "data": {"name": "éééééé"})", "Error",
            "\"name\": expected at most 5"},
           {"create", R"("item", "data": {"name": ["b"]})", "Error",
            "not an array"},
           {"create", R"("item", "data": {"name": "b\u0000c"})",
            "InvalidArguments", "NUL"},
           {"create", R"("item", "data": {"name": "b", "price": "x"})", "Error",
            "Bad value for \"price\""},
           {"create", R"("item", "data": {"name": "b", "price": 0})", "Error",
            "23514"},
           {"create", R"("item", "data": {"name": "a"})", "Error", "23505"},
           {"create", R"("acct", "data": {"id": 1.5})", "Error",
            "a whole number"},
           {"create", R"("acct", "data": {"id": 0, "st": "payd"})", "Error",
            "Did you mean \"paid\""},
           {"create", R"("rich", "data": {"id": 0, "raw": "!"})", "Error",
            "base64"},
           {"update", R"("item", "keys": {"id": 9}, "fields": {"name": "b"})",
            "InvalidArguments", "No record"},
           {"update", R"("item", "keys": {}, "fields": {"name": "b"})",
            "InvalidArguments", "exactly the key"},
           {"update",
            R"("item", "keys": {"id": null}, "fields": {"name": "b"})",
            "InvalidArguments", "not null"},
           {"update", R"("item", "keys": {"id": 1}, "fields": {})",
            "InvalidArguments", "at least one"},
           {"update",
            R"("item", "keys": {"name": "a"}, "fields": {"price": 1})",
            "UnexpectedError", "\"id\""},
           {"update", R"("acct", "keys": {"id": 1}, "fields": {"due": "soon"})",
            "UnexpectedError", "\"due\""},
           {"update", R"("item", "keys": {"id": 1}, "fields": {"acct_id": 0})",
            "UnexpectedError", "23503"},
           {"update",
            R"("notes", "keys": {"tenant": 1}, "fields": {"note": ""})",
            "InvalidEntity", "key-fields"},
           {"delete", R"("item", "keys": {"id": 9})", "RecordNotFound", "id=9"},
           {"delete", R"("item", "keys": {"id": 1, "n": 1})", "UnexpectedError",
            "exactly the key"},
           {"delete", R"("item", "keys": {"id": "x"})", "DataApiBuilderError",
            "whole number"},
           {"delete", R"("acct", "keys": {"id": 1})", "ConstraintViolation",
            "23503"}}) {
    EXPECT_THAT(gateway_.CallToolWithRawJson(
                    tool + "_record", R"({"entity": )" + arguments + "}"),
                FailsAs(type, expected_hint))
        << arguments;
  }
  EXPECT_EQ(database_.Run(snapshot_sql), original_snapshot);
}

TEST_F(TypedWritesTest, AppliesConfiguredStrictnessKeysAndErrorDetail) {
  const auto make_config = [&](const std::string& host_mode) {
    return BuildConfigJson(
        database_,
        R"({"mcp": {"mode": "full_access"}, "rest": {"request-body-strict": false},
        "host": {"mode": ")" +
            host_mode + "\"}}",
        R"({
      "item": {"source": "item", "fields": [{"name": "name", "alias": "title", "primary-key": true}],
               "permissions": [{"role": "anonymous", "actions": ["*"]}]},
      "notes": {"source": {"object": "notes", "type": "view", "key-fields": ["tenant"]},
                "permissions": [{"role": "anonymous", "actions": ["*"]}]}})");
  };
  const Gateway gateway(make_config("production"));
  const std::string create_arguments =
      R"({"entity": "item", "data": {"title": "a", "id": 77, "name": "b"}})";
  const ToolReply create_reply =
      gateway.CallToolWithRawJson("create_record", create_arguments);
  EXPECT_THAT(create_reply.rows()[0], HasMembers(R"({"id": 1, "title": "a"})"));
  EXPECT_THAT(create_reply.text(), HasSubstr("were ignored: id, name"));
  EXPECT_THAT(
      gateway
          .CallToolWithRawJson("update_record",
                               R"({"entity": "item", "keys": {"title": "a"},
                                               "fields": {"title": "b", "price": 2}})")
          .data()["result"],
      HasMembers(R"({"title": "a", "twice": 4})"));
  EXPECT_THAT(
      gateway.CallToolWithRawJson("create_record", create_arguments).text(),
      Not(HasSubstr("item_name_key")));
  EXPECT_THAT(Gateway(make_config("development"))
                  .CallToolWithRawJson("create_record", create_arguments),
              FailsWith("item_name_key"));
  EXPECT_THAT(
      gateway.CallToolWithRawJson(
          "delete_record", R"({"entity": "notes", "keys": {"tenant": 1}})"),
      FailsWith("Several records"));
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "500");
}

TEST_F(TypedWritesTest, EnforcesModesAndApprovals) {
  const Json update_arguments =
      R"({"entity": "acct", "keys": {"id": 1}, "fields": {"note": "x"}})"_json;
  const Json delete_arguments = R"({"entity": "acct", "keys": {"id": 2}})"_json;
  const Json create_arguments =
      R"({"entity": "item", "data": {"name": "a"}})"_json;
  const Gateway read_only_gateway(database_, {"--mode", "read_only"});
  const Gateway delete_safe_gateway(database_, {"--mode", "delete_safe"});
  const Gateway safe_gateway(database_);
  for (const auto& [tool, arguments] :
       std::map<std::string, Json>{{"create_record", create_arguments},
                                   {"update_record", update_arguments},
                                   {"delete_record", delete_arguments}}) {
    EXPECT_THAT(read_only_gateway.Call(tool, arguments),
                FailsAs("PermissionDenied", "read_only"));
    const ToolReply approval_prompt = safe_gateway.Call(tool, arguments);
    EXPECT_THAT(approval_prompt.text(),
                HasSubstr("Arguments: " + arguments.dump()));
    EXPECT_THAT(safe_gateway.RespondToApproval(tool, arguments, approval_prompt,
                                               "decline"),
                FailsWith("declined"));
  }
  EXPECT_EQ(database_.Run("SELECT is_called FROM item_id_seq"), "f");
  EXPECT_THAT(delete_safe_gateway.Call("update_record", update_arguments),
              Succeeds());
  const ToolReply approval_prompt =
      delete_safe_gateway.Call("delete_record", delete_arguments);
  ASSERT_THAT(approval_prompt, RequestsApproval());
  EXPECT_THAT(
      delete_safe_gateway.RespondToApproval(
          "delete_record", R"({"entity": "acct", "keys": {"id": 3}})"_json,
          approval_prompt),
      FailsWith("not valid"));
  EXPECT_THAT(delete_safe_gateway.RespondToApproval(
                  "delete_record", delete_arguments, approval_prompt),
              Succeeds());
  EXPECT_EQ(database_.Run("SELECT count(*) FROM acct"), "499");
  const std::vector<Json> audit_records =
      delete_safe_gateway.ReadAuditRecords();
  EXPECT_THAT(
      audit_records.end()[-2],
      HasMembers(R"({"phase": "intent", "decision": "needs_approval_accepted",
                                           "args": {"entity": "acct", "keys": {"id": 2}}})"));
}

}  // namespace
}  // namespace postern::test
