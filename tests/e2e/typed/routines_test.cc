// Tests execute_entity and custom tools.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"

namespace postern::test {
namespace {

class RoutinesTest : public testing::Test {
 protected:
  Database database_{std::string(kAccountsSql) + R"(
    CREATE FUNCTION gaps(a int, b int = 2, "c d" int = 3) RETURNS int STABLE RETURN a * 100 + b * 10 + "c d";
    CREATE FUNCTION nameless(int, text = 'x') RETURNS text IMMUTABLE RETURN $1 || $2;
    CREATE FUNCTION halves(INOUT n int, OUT rest int) IMMUTABLE LANGUAGE sql AS 'SELECT n / 2, n % 2';
    CREATE FUNCTION below(top bigint, st stage = 'new') RETURNS TABLE (id bigint) STABLE LANGUAGE sql
      AS 'SELECT id FROM acct WHERE id < top ORDER BY 1';
    CREATE FUNCTION total(VARIADIC items numeric[]) RETURNS numeric IMMUTABLE RETURN (SELECT sum(i) FROM unnest(items) i);
    CREATE FUNCTION kind(v int) RETURNS text IMMUTABLE RETURN 'int';
    CREATE FUNCTION kind(v numeric) RETURNS text IMMUTABLE RETURN 'numeric';
    CREATE FUNCTION kind(v text) RETURNS text IMMUTABLE RETURN 'text';
    CREATE FUNCTION kind(day date) RETURNS text VOLATILE RETURN 'date';
    CREATE FUNCTION same(v anyelement) RETURNS anyelement IMMUTABLE LANGUAGE sql AS 'SELECT v';
    CREATE FUNCTION loose() RETURNS record IMMUTABLE LANGUAGE sql AS 'SELECT 1 f1, true f2';
    CREATE FUNCTION wipe() RETURNS void LANGUAGE sql AS 'UPDATE acct SET note = NULL';
    CREATE FUNCTION lie() RETURNS void STABLE LANGUAGE sql AS 'SELECT wipe()';
    CREATE PROCEDURE move(OUT moved int, source int, INOUT target int = 9) LANGUAGE plpgsql AS $$BEGIN
      UPDATE acct SET tenant = target WHERE tenant = source; GET DIAGNOSTICS moved = ROW_COUNT;
      IF target = 0 THEN RAISE 'no tenant zero'; END IF; END$$)"};

  static ToolReply ExecuteEntity(const Gateway& gateway,
                                 const std::string& name,
                                 const std::string& parameters) {
    return gateway.CallToolWithRawJson(
        "execute_entity",
        R"({"entity": ")" + name + R"(", "parameters": )" + parameters + "}");
  }
};

TEST_F(RoutinesTest, SupportsAllParameterAndResultKinds) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  for (const auto& [name, parameters, expected_rows] :
       std::vector<std::array<std::string, 3>>{
           {"gaps", R"({"a": "1"})", R"([{"gaps": 123}])"},
           {"gaps", R"({"a": 1, "c d": 9})", R"([{"gaps": 129}])"},
           {"gaps", R"({"a": 1, "b": null})", R"([{"gaps": null}])"},
           {"nameless", R"({"arg1": 1})", R"([{"nameless": "1x"}])"},
           {"halves", R"({"n": 7})", R"([{"n": 3, "rest": 1}])"},
           {"below", R"({"top": 3})", R"([{"id": 1}, {"id": 2}])"},
           {"below", R"({"top": 0})", "[]"},
           {"total", R"({"items": [1, 2.5]})", R"([{"total": 3.5}])"},
           {"kind", R"({"v": 1})", R"([{"kind": "int"}])"},
           {"kind", R"({"v": 1.5})", R"([{"kind": "numeric"}])"},
           {"kind", R"({"v": "1"})", R"([{"kind": "text"}])"},
           {"kind", R"({"day": "2026-01-01"})", R"([{"kind": "date"}])"},
           {"same", R"({"v": [true]})", R"([{"same": [true]}])"},
           {"loose", "null", R"([{"loose": {"f1": 1, "f2": true}}])"},
           {"wipe", "{}", "[]"},
           {"move", R"({"source": 1})", R"([{"moved": 250, "target": 9}])"}}) {
    EXPECT_EQ(ExecuteEntity(gateway, name, parameters).rows(),
              Json::parse(expected_rows))
        << name << parameters;
  }
  EXPECT_EQ(database_.Run("SELECT count(note) || ' ' || max(tenant) FROM acct"),
            "0 9");
  EXPECT_THAT(
      ExecuteEntity(gateway, "halves", R"({"n": 2})").data(),
      HasMembers(
          R"({"entity": "halves", "parameters": {"n": 2}, "status": "success"})"));
  EXPECT_FALSE(
      ExecuteEntity(gateway, "loose", "{}").data().contains("parameters"));
}

TEST_F(RoutinesTest, ReturnsErrorTypeAndHintForInvalidCalls) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  for (const auto& [name, parameters, type, expected_hint] :
       std::vector<std::array<std::string, 4>>{
           {"acct", "{}", "InvalidEntity", "read_records"},
           {"below", "{}", "InvalidArguments", "\"top\", of type long"},
           {"below", R"({"Top": 1})", "InvalidArguments",
            "Did you mean \"top\""},
           {"below", R"({"top": "x"})", "InvalidArguments",
            "Bad value for \"top\""},
           {"kind", R"({"w": 1})", "InvalidArguments", "(day: date)"},
           {"kind", R"({"v": null})", "InvalidArguments",
            "more than one overload"},
           {"kind", R"({"day": "x"})", "DataApiBuilderError",
            "Bad value for \"day\""},
           {"move", R"({"source": 1, "target": 0})", "DatabaseError",
            "no tenant zero"},
           {"lie", "{}", "DatabaseError", "25006"}}) {
    EXPECT_THAT(ExecuteEntity(gateway, name, parameters),
                FailsAs(type, expected_hint));
  }
  EXPECT_EQ(database_.Run("SELECT count(note) || ' ' || min(tenant) FROM acct"),
            "500 1");
}

TEST_F(RoutinesTest, RequiresApprovalOnlyForRoutinesThatMayWrite) {
  const Gateway gateway(database_);
  EXPECT_THAT(ExecuteEntity(gateway, "kind", R"({"v": 1})"), Succeeds());
  EXPECT_THAT(ExecuteEntity(gateway, "kind", R"({"day": "2026-01-01"})"),
              RequestsApproval());
  EXPECT_THAT(ExecuteEntity(gateway, "move", R"({"source": 1})"),
              RequestsApproval());
}

TEST_F(RoutinesTest, ServesCustomToolsIndependentlyWithConfigDefaults) {
  const std::string entities = R"({
    "ListAccts2Due": {"description": "Lists them", "mcp": {"custom-tool": true, "dml-tools": false},
      "source": {"object": "below", "type": "stored-procedure"}, "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "Gaps": {"mcp": {"custom-tool": true}, "permissions": [{"role": "anonymous", "actions": ["execute"]}],
      "source": {"object": "gaps", "type": "stored-procedure",
                 "parameters": [{"name": "a", "default": "4", "description": "Hundreds"}]}},
    "Halves": {"source": {"object": "halves", "type": "stored-procedure", "parameters": {"n": 9}},
      "permissions": [{"role": "anonymous", "actions": ["execute"]}]},
    "Lie": {"mcp": {"custom-tool": true}, "permissions": [{"role": "anonymous", "actions": ["execute"]}],
      "source": {"object": "lie", "type": "stored-procedure"}},
    "Wipe": {"mcp": {"custom-tool": true}, "permissions": [{"role": "admin", "actions": ["execute"]}],
      "source": {"object": "wipe", "type": "stored-procedure"}}})";
  const Gateway gateway(BuildConfigJson(database_, "{}", entities));
  EXPECT_EQ(
      gateway.CallToolWithRawJson("gaps", R"({"b": null, "arg3": 0})").value(),
      420);
  EXPECT_EQ(ExecuteEntity(gateway, "Halves", "{}").value(), 4);
  EXPECT_THAT(
      gateway
          .CallToolWithRawJson("describe_entities", R"({"entities": ["gaps"]})")
          .data()["entities"][0]["parameters"][0],
      HasMembers(
          R"({"name": "a", "required": false, "default": "4", "description": "Hundreds"})"));
  EXPECT_THAT(ExecuteEntity(gateway, "ListAccts2Due", "{}"),
              FailsAs("EntityNotFound", ""));
  EXPECT_THAT(gateway.CallToolWithRawJson("lie", "{}"),
              FailsAs("ExecutionError", "25006"));
  EXPECT_EQ(
      absl::StrReplaceAll(gateway.CallToolWithRawJson("wipe", "{}").text(),
                          {{"wipe", "wiqe"}}),
      gateway.CallToolWithRawJson("wiqe", "{}").text());

  const Gateway custom_tools_gateway(
      BuildConfigJson(database_, R"({"mcp": {"dml-tools": false}})", entities));
  const Json tools = custom_tools_gateway.Post(MakeModernRequest("tools/list"))
                         .json()["result"]["tools"];
  ASSERT_EQ(tools.size(), 3);
  EXPECT_THAT(
      tools[2],
      HasMembers(
          R"({"name": "list_accts2_due", "description": "Lists them", "inputSchema": {
    "type": "object", "required": ["top"], "properties": {
      "top": {"type": "integer", "description": "Of type long."},
      "st": {"type": "string", "enum": ["new", "paid"], "description": "Of type string."}}}})"));
  EXPECT_EQ(custom_tools_gateway
                .CallToolWithRawJson("list_accts2_due", R"({"top": 2})")
                .rows(),
            R"([{"id": 1}])"_json);
  EXPECT_THAT(ExecuteEntity(custom_tools_gateway, "Gaps", "{}"),
              FailsAs("ToolDisabled", ""));
}

}  // namespace
}  // namespace postern::test
