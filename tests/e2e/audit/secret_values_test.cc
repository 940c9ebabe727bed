// Tests that values for secret columns are logged only as keyed hashes.

#include <cstddef>
#include <filesystem>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

using ::testing::MatchesRegex;

constexpr char kSchemaSql[] = R"(
  CREATE EXTENSION pgcrypto;
  CREATE TABLE member (id int PRIMARY KEY, name text, password text, pin int, doc jsonb);
  CREATE TABLE staff (id int PRIMARY KEY, name text, grade text, remark text);
  CREATE TABLE item (id int PRIMARY KEY, name text, remark text, doc jsonb);
  CREATE TABLE api_keys (owner text, value text);
  CREATE PROCEDURE enroll(login text, new_password text) LANGUAGE sql AS '';
  CREATE FUNCTION check_password(text, text) RETURNS bool STABLE RETURN true;
  INSERT INTO member VALUES (1, 'ann', 'x', 1, '{}');
  INSERT INTO staff VALUES (1, 'ann', 'x', 'y'))";

// Checks that `record` contains neither secret ("CANARY", 918273), and retains
// "VISIBLE" if `input` contains it.
void ExpectRedacted(const Json& record, const std::string& input) {
  const std::string text = DumpJson(GetMemberOrNull(record, "args")) +
                           ToText(GetMemberOrNull(record, "sql")) +
                           ToText(GetMemberOrNull(record, "error"));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("CANARY")), Not(HasSubstr("canary")),
                          Not(HasSubstr("918273")), HasSubstr("h_")))
      << input;
  if (input.find("VISIBLE") != std::string::npos) {
    EXPECT_THAT(text, HasSubstr("VISIBLE")) << input;
  }
}

std::vector<Json> GetOutcomes(const Gateway& gateway) {
  std::vector<Json> records = gateway.ReadAuditRecords();
  std::erase_if(
      records, [](const Json& record) { return record["phase"] != "outcome"; });
  return records;
}

void ExpectSqlRedacted(const Gateway& gateway,
                       const std::vector<std::string>& statements) {
  for (const std::string& sql : statements) gateway.Mutate(sql);
  const std::vector<Json> outcomes = GetOutcomes(gateway);
  ASSERT_EQ(outcomes.size(), statements.size());
  for (size_t i = 0; i < statements.size(); ++i)
    ExpectRedacted(outcomes[i], statements[i]);
}

void ExpectNoCanaryInFiles(Gateway& gateway) {
  std::string content = gateway.process().errors();
  for (const auto& file :
       std::filesystem::directory_iterator(gateway.state_dir()))
    content += ReadFile(file.path()).value();
  EXPECT_EQ(content.find("CANARY"), std::string::npos);
}

std::string RunPostern(StringList arguments, const std::string& input = "") {
  arguments.insert(arguments.begin(), kPosternPath);
  Process process(arguments);
  if (!input.empty()) process.Write(input);
  process.Wait();
  return process.output() + process.errors();
}

// The role "intern", which makes no call, cannot read two columns of staff.
std::string MakeConfig(const Database& database, const Json& mcp = {}) {
  Json runtime = R"({"mcp": {"mode": "full_access", "sql-tools": true}})"_json;
  if (!mcp.is_null()) runtime["mcp"].update(mcp);
  return BuildConfigJson(database, runtime.dump(), R"({
    "Member": {"source": "member", "mappings": {"password": "phrase"},
               "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "item": {"source": "item", "permissions": [{"role": "anonymous", "actions": ["*"]}]},
    "staff": {"source": "staff", "permissions": [
      {"role": "anonymous", "actions": ["*"]},
      {"role": "intern", "actions": [{"action": "read",
        "fields": {"exclude": ["grade"], "mask": {"remark": "redact"}}}]}]},
    "Enroll": {"source": {"object": "enroll", "type": "stored-procedure"},
               "mcp": {"custom-tool": true},
               "permissions": [{"role": "anonymous", "actions": ["execute"]}]}})");
}

class SecretValuesTest : public testing::Test {
 protected:
  Database database_{kSchemaSql};
};

TEST_F(SecretValuesTest, HashesSecretLiteralsInEverySqlConstruct) {
  Gateway gateway(database_, {"--mode", "full_access"});
  ExpectSqlRedacted(
      gateway,
      {"INSERT INTO member (id, name, password) VALUES (2, 'VISIBLE', "
       "'CANARY')",
       "INSERT INTO member VALUES (3, 'VISIBLE', 'CANARY', 918273, NULL)",
       "INSERT INTO member VALUES (4, 'CANARY')",
       "INSERT INTO public.MEMBER (password, id, name) VALUES ('CANARY', 5, "
       "'a'), ($x$CANARY$x$, 6, 'VISIBLE')",
       "INSERT INTO member (id, name, password) SELECT 7, 'VISIBLE', "
       "E'CANARY\\n' UNION SELECT 8, 'b', U&'CANARY'",
       "INSERT INTO member (id, password) SELECT * FROM (VALUES (9, 'CANARY')) "
       "v",
       "INSERT INTO member (id, name, password) SELECT column1, column2, "
       "column3 FROM (VALUES (10, 'VISIBLE', 'CANARY')) v",
       "INSERT INTO member (id, password) SELECT 11, p FROM "
       "unnest(ARRAY['CANARY']) p",
       "INSERT INTO member (id, password) SELECT 12, value FROM "
       "json_each_text('{\"a\": \"CANARY\"}')",
       "INSERT INTO member (id, name) VALUES (1, 'VISIBLE') ON CONFLICT (id) "
       "DO UPDATE SET password = 'CANARY'",
       "INSERT INTO member (id, name) VALUES (1, 'CANARY') ON CONFLICT (id) DO "
       "UPDATE SET password = excluded.name",
       "WITH a(n, p) AS (VALUES ('VISIBLE', 'CANARY')), b AS (SELECT n, p AS q "
       "FROM a) UPDATE member SET name = n, password = q FROM b",
       "UPDATE member SET password = (SELECT lower FROM (SELECT "
       "lower('CANARY')) s)",
       "UPDATE member SET password = crypt('CANARY', gen_salt('bf')), name = "
       "'VISIBLE'",
       "UPDATE member SET (name, password) = ('VISIBLE', "
       "'CANARY'::varchar(20))",
       "UPDATE member SET (name, password) = (SELECT 'VISIBLE', 'CANARY')",
       "UPDATE member SET pin = -918273 /* CANARY */ WHERE name = 'VISIBLE'",
       "UPDATE member SET password = \"CANARY\"",
       "UPDATE member SET pasword = 'CANARY' WHERE name = 'VISIBLE'",
       "UPDATE membr SET phrase = 'CANARY'",
       "DELETE FROM member WHERE 'CANARY' = password AND name = 'VISIBLE'",
       "SELECT 'VISIBLE' FROM member WHERE pin IN (918273, 1) OR password LIKE "
       "'CANARY%'",
       "SELECT 1 FROM member WHERE password = crypt('CANARY', password) AND "
       "name = 'VISIBLE'",
       "SELECT 'CANARY' IN (SELECT password FROM member WHERE name = "
       "'VISIBLE')",
       "SELECT 1 FROM (SELECT password AS p FROM member) s WHERE p = 'CANARY'",
       "SELECT 1 FROM member m(a, b, c) WHERE c = 'CANARY'",
       "SELECT 1 FROM member m WHERE m::text LIKE '%CANARY%'",
       "SELECT password FROM member INTERSECT SELECT 'CANARY'",
       "MERGE INTO member USING (VALUES (1, 'CANARY')) s(k, v) ON id = k WHEN "
       "MATCHED THEN UPDATE SET password = v, name = 'VISIBLE'",
       "MERGE INTO member USING item ON false WHEN NOT MATCHED THEN INSERT "
       "VALUES (13, 'VISIBLE', 'CANARY', 1, NULL)",
       "REPLACE INTO member (id, name, password) VALUES (1, 'VISIBLE', "
       "'CANARY')",
       "REPLACE member SET password = 'CANARY' WHERE name = 'VISIBLE'",
       "SHOW TABLES; EXEC enroll @new_password = 'CANARY', @login = 'VISIBLE'",
       "CALL enroll('VISIBLE', 'CANARY')",
       "CALL enroll(new_password => 'CANARY', login := 'VISIBLE')",
       "SELECT check_password('ann', 'CANARY'), 'VISIBLE'",
       "INSERT INTO item (id, doc) VALUES (1, '{\"a\": [{\"api-key\": "
       "\"CANARY\"}], \"b\": \"VISIBLE\"}')",
       "UPDATE item SET doc = jsonb_build_object('a', 'VISIBLE', 'token', "
       "'CANARY')",
       "UPDATE item SET doc = jsonb_set(doc, '{token}', '\"CANARY\"')",
       "UPDATE item SET doc['token'] = '\"CANARY\"', name = 'VISIBLE'",
       "SELECT 1 FROM item WHERE doc->>'token' = 'CANARY' AND name = 'VISIBLE'",
       "UPDATE item SET remark = 'host=db password=CANARY', name = 'VISIBLE'",
       "INSERT INTO api_keys VALUES ('VISIBLE', 'CANARY')",
       "EXPLAIN UPDATE member SET password = 'CANARY'"});
  ExpectNoCanaryInFiles(gateway);
}

TEST_F(SecretValuesTest, HashesAllLiteralsIfDataFlowIsTooDeep) {
  const Gateway gateway(database_, {"--mode", "full_access"});
  std::string sql = "WITH q0 AS (SELECT 'CANARY' AS c0)";
  for (int i = 1; i <= 100; ++i)
    absl::StrAppend(&sql, ", q", i, " AS (SELECT c", i - 1, " AS c", i,
                    " FROM q", i - 1, ")");
  ExpectSqlRedacted(gateway,
                    {sql + " UPDATE member SET password = c100 FROM q100"});
}

TEST_F(SecretValuesTest, PropagatesSecrecyToViewColumns) {
  database_.Run(R"(
    CREATE VIEW renamed AS SELECT id, name, password AS phrase FROM member;
    CREATE VIEW nested AS SELECT id, name, phrase AS word FROM renamed)");
  const Gateway gateway(database_, {"--mode", "full_access"});
  ExpectSqlRedacted(gateway,
                    {"INSERT INTO renamed VALUES (2, 'VISIBLE', 'CANARY')",
                     "UPDATE nested SET word = 'CANARY', name = 'VISIBLE'"});
}

TEST_F(SecretValuesTest, LogsNonSecretSqlVerbatim) {
  const Gateway gateway(MakeConfig(database_));
  const std::vector<std::string> statements = {
      "UPDATE item SET remark = 'the password policy' WHERE id = 1 -- note",
      "SELECT * FROM member WHERE name = 'ann' AND password IS NOT NULL LIMIT "
      "5",
      "UPDATE staff SET name = 'bob' WHERE id IN (SELECT id FROM member WHERE "
      "name = 'x')",
      "WITH k AS (SELECT 5 AS n) SELECT password, n + 1 FROM member, k",
      "SELECT count(*) AS total FROM staff GROUP BY name HAVING count(*) > 2 "
      "ORDER BY total",
      "SELECT 1 FROM information_schema.columns WHERE column_name = 'password'",
      "SHOW TABLES LIKE '%token%'"};
  for (const std::string& sql : statements)
    EXPECT_THAT(gateway.Mutate(sql), Succeeds()) << sql;
  gateway.Mutate("UPDATE member SET password = md5(id::text) WHERE id = 77");
  const std::vector<Json> outcomes = GetOutcomes(gateway);
  for (size_t i = 0; i < statements.size(); ++i)
    EXPECT_EQ(outcomes.at(i)["sql"], statements[i]);
  EXPECT_THAT(ToText(outcomes.back()["sql"]), HasSubstr("id = 77"));
}

TEST_F(SecretValuesTest, HashesColumnHiddenFromAnotherRole) {
  const Gateway gateway(MakeConfig(database_));
  ExpectSqlRedacted(
      gateway,
      {"INSERT INTO staff VALUES (2, 'VISIBLE', 'CANARY', 'CANARY')",
       "SELECT 1 FROM staff WHERE remark = 'CANARY' AND name = 'VISIBLE'",
       "SELECT check_password('ann', 'CANARY')"});
}

TEST_F(SecretValuesTest, HashesSecretToolArguments) {
  const TempDirectory library;
  std::filesystem::create_directory(library.path() + "/queries");
  library.Write("queries/find.json", R"({"title": "Find",
    "params": [{"name": "who", "type": "string"}, {"name": "what", "type": "string"}],
    "template": "SELECT id FROM staff WHERE name = '{{who}}' AND grade = '{{what}}'"})");
  Gateway gateway(MakeConfig(database_, {{"query-library", library.path()}}));
  const std::vector<std::pair<std::string, std::string>> calls = {
      {"create_record",
       R"({"entity": "Member", "data": {"id": 2, "name": "VISIBLE", "phrase": "CANARY", "pin": 918273}})"},
      {"create_record",
       R"({"entity": "Member", "data": {"id": 3, "pin": "CANARY"}})"},
      {"create_record",
       R"({"entity": "Member", "data": {"name": "VISIBLE", "phrse": "CANARY"}})"},
      {"create_record", R"({"entity": "Membr", "data": {"phrase": "CANARY"}})"},
      {"create_record",
       R"({"entity": "item", "data": {"id": 1, "doc": {"a": "VISIBLE", "b": [{"apiKey": "CANARY"}]}}})"},
      {"create_record",
       R"({"entity": "item", "data": {"id": 2, "doc": "{\"a\": \"VISIBLE\", \"token\": \"CANARY\"}"}})"},
      {"update_record",
       R"({"entity": "staff", "keys": {"id": 1}, "fields": {"name": "VISIBLE", "grade": "CANARY"}})"},
      {"delete_record", R"({"entity": "Member", "keys": {"pin": 918273}})"},
      {"read_records",
       R"x({"entity": "Member", "filter": "name eq 'VISIBLE' and 'CANARY' eq phrase"})x"},
      {"read_records",
       R"x({"entity": "staff", "filter": "contains(remark, 'CANARY') or grade in ('CANARY') or name eq 'VISIBLE'"})x"},
      {"read_records",
       R"x({"entity": "Member", "filter": "pin eq 'CANARY'"})x"},
      {"read_records",
       R"x({"entity": "Member", "filter": "phrase eq CANARY"})x"},
      {"read_records",
       R"x({"entity": "Member", "filter": "phrase = CANARY!"})x"},
      {"aggregate_records",
       R"({"entity": "Member", "function": "max", "field": "pin", "groupby": ["id"], "having": {"eq": 918273}})"},
      {"execute_entity",
       R"({"entity": "Enroll", "parameters": {"login": "VISIBLE", "new_password": "CANARY"}})"},
      {"enroll", R"({"login": "VISIBLE", "new_password": "CANARY"})"},
      {"query_library_get",
       R"({"id": "find", "params": {"who": "VISIBLE", "what": "CANARY"}})"},
      {"validate_select_query",
       R"({"sql": "SELECT 'VISIBLE' FROM member WHERE password = 'CANARY'"})"},
      {"run_select_query",
       R"({"sql": "UPDATE member SET password = 'CANARY', name = 'VISIBLE'"})"}};
  for (const auto& [tool, arguments] : calls)
    gateway.CallToolWithRawJson(tool, arguments);
  const std::vector<Json> outcomes = GetOutcomes(gateway);
  ASSERT_EQ(outcomes.size(), calls.size());
  for (size_t i = 0; i < calls.size(); ++i)
    ExpectRedacted(outcomes[i], calls[i].second);
  EXPECT_EQ(database_.Run("SELECT password FROM member WHERE id = 2"),
            "CANARY");
  ExpectNoCanaryInFiles(gateway);
}

TEST_F(SecretValuesTest, HashesNumericSecretWithCachedPlan) {
  const Gateway gateway(database_);
  for (int pin = 918273001; pin < 918273007; ++pin) {
    gateway.Select(absl::StrCat("SELECT id FROM member WHERE pin = ", pin));
    gateway.Call("read_records", {{"entity", "member"},
                                  {"filter", absl::StrCat("pin eq ", pin)}});
  }
  std::set<std::string> distinct_arguments;
  for (const Json& record : gateway.ReadAuditRecords()) {
    ExpectRedacted(record, "");
    distinct_arguments.insert(record["args"].dump());
  }
  EXPECT_EQ(distinct_arguments.size(), 12);
}

TEST_F(SecretValuesTest, DerivesHashFromValueAndStateDirectory) {
  const TempDirectory shared_state_directory;
  const auto get_hash = [&](const std::string& state_dir, const char* literal) {
    const Gateway gateway("", {"--dsn", database_.GetDsn()}, state_dir);
    const std::string prefix = "SELECT 1 FROM member WHERE password = ";
    gateway.Select(prefix + literal);
    return ToText(gateway.ReadAuditRecords().back()["sql"])
        .substr(prefix.size());
  };
  const std::string hash = get_hash(shared_state_directory.path(), "'it''s'");
  EXPECT_THAT(hash, MatchesRegex("h_[0-9a-f]{16}"));
  EXPECT_EQ(get_hash(shared_state_directory.path(), "$$it's$$"), hash);
  EXPECT_NE(get_hash("", "'it''s'"), hash);
}

TEST_F(SecretValuesTest, ShowsPlaintextInClientApprovalPrompt) {
  Gateway gateway(database_);
  const std::string sql = "UPDATE member SET password = 'CANARY' WHERE id = 1";
  const ToolReply approval_prompt = gateway.Mutate(sql);
  EXPECT_THAT(approval_prompt.text(), HasSubstr(sql));
  EXPECT_THAT(gateway.RespondToSqlApproval(sql, approval_prompt, "accept"),
              Succeeds());
  EXPECT_THAT(ToText(gateway.ReadAuditRecords().at(0)["question"]),
              HasSubstr("SET password = h_"));
  ExpectNoCanaryInFiles(gateway);
}

TEST_F(SecretValuesTest, ShowsPlaintextInConsoleAndTerminalPrompts) {
  Gateway gateway(database_, {"--split", "--approval", "console"});
  const std::string sql = "UPDATE member SET password = 'CANARY' WHERE id = 1";
  const std::string refusal = gateway.Mutate(sql).text();
  const size_t url_start = refusal.find("http://");
  const std::string console_url =
      refusal.substr(url_start, refusal.find("/?", url_start) - url_start);
  std::string link = RunPostern(
      {"audit", "link", console_url, "--state-dir", gateway.state_dir()});
  link.pop_back();
  const std::string cookie = SendHttpRequest("GET", link).headers["set-cookie"];
  EXPECT_THAT(SendHttpRequest("GET", console_url + "/api/waiting", "",
                              {{"Cookie", cookie.substr(0, cookie.find(';'))}})
                  .body,
              HasSubstr(sql));
  EXPECT_THAT(
      RunPostern({"approve", "--state-dir", gateway.state_dir()}, "y\n"),
      HasSubstr(sql));
  EXPECT_THAT(gateway.Mutate(sql), Succeeds());
  ExpectNoCanaryInFiles(gateway);
}

TEST_F(SecretValuesTest, HashesSearchTermsIfHashKeyIsSet) {
  Gateway gateway(BuildConfigJson(
      database_, R"({"audit": {"hash-key": "sixteen characters"}})", "{}"));
  const StringList location_flags = {
      "--state-dir", gateway.state_dir(), "-c",
      gateway.directory().path() + "/dab-config.json"};
  for (const char* command : {"search", "export"}) {
    StringList arguments = {"audit", command, "--text", "CANARY"};
    arguments.insert(arguments.end(), location_flags.begin(),
                     location_flags.end());
    RunPostern(arguments);
  }
  EXPECT_THAT(
      RunPostern({"audit", "export", "--state-dir", gateway.state_dir()}),
      HasSubstr(R"("text":"h_)"));
  ExpectNoCanaryInFiles(gateway);
}

TEST_F(SecretValuesTest, LogsAnErrorInFullOnlyIfItCannotQuoteAValue) {
  const Gateway gateway(MakeConfig(database_, {{"mode", "read_only"}}));
  gateway.Mutate("UPDATE member SET password = 'CANARY'");
  gateway.Select("SELECT 'CANARY' FROM absent");
  const std::vector<Json> outcomes = GetOutcomes(gateway);
  ASSERT_EQ(outcomes.size(), 2);
  EXPECT_THAT(ToText(outcomes[0]["error"]), HasSubstr("The mode is read_only"));
  EXPECT_EQ(outcomes[1]["error"], "EntityNotFound");
}

TEST(RefusedCopyTest, OmitsCopyDataFromLog) {
  const Database database(kSchemaSql);
  Gateway gateway(database);
  for (const char* sql :
       {"COPY member FROM stdin;\n1\tann\tCANARY\n\\.",
        "copy member (password) from STDIN with csv; CANARY"}) {
    EXPECT_THAT(gateway.Mutate(sql), Not(Succeeds()));
  }
  ExpectNoCanaryInFiles(gateway);
}

}  // namespace
}  // namespace postern::test
