// Tests that database objects do not expose data that the config's policies
// hide.

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/e2e/config/config_fixture.h"
#include "tests/support/database.h"
#include "tests/support/gateway.h"
#include "tests/support/matchers.h"
#include "tests/support/mcp_client.h"
#include "tests/support/process.h"

namespace postern::test {
namespace {

class SchemaTest : public ConfigFixture {
 protected:
  static std::string GetColumns(const McpClient& client,
                                const std::string& entity) {
    const Json rows = client.Call("read_records", {{"entity", entity}}).rows();
    std::string names;
    for (const auto& member : rows.at(0).items())
      absl::StrAppend(&names, names.empty() ? "" : " ", member.key());
    return names;
  }

  // Enables row-level security on "people" for tenant 1 and transfers the table
  // to a new login role. Returns the "data-source" config member for that role.
  std::string EnableRowSecurity() {
    const std::string owner = database_.name() + "_owner";
    database_.Run(absl::StrCat("CREATE ROLE ", owner, " LOGIN PASSWORD '",
                               kPassword, "'; ALTER TABLE people OWNER TO ",
                               owner,
                               R"(, ENABLE ROW LEVEL SECURITY;
                               CREATE POLICY own ON people USING (tenant = 1))"));
    return absl::StrCat(R"("data-source": {"connection-string": ")",
                        database_.GetDsn(owner), R"("}, )");
  }
};

TEST_F(SchemaTest, PreventsRowSecurityBypassByFunction) {
  const std::string data_source_json = EnableRowSecurity();
  database_.Run(R"(
      CREATE FUNCTION list_ids() RETURNS TABLE (id int) STABLE LANGUAGE sql AS 'SELECT id FROM people';
      CREATE FUNCTION list_atomically() RETURNS TABLE (id int) STABLE BEGIN ATOMIC SELECT id FROM people; END;
      CREATE VIEW ids AS SELECT * FROM list_atomically(); GRANT SELECT ON ids TO PUBLIC)");
  const McpClient client = StartGateway(absl::StrCat(
      data_source_json, R"("entities": {)",
      MakeEntity("ids", R"({"role": "authenticated", "actions": ["read"]})"),
      R"(, "list_ids": {"source": {"object": "list_ids", "type": "stored-procedure"},
            "permissions": [{"role": "authenticated", "actions": ["execute"]}]}})"));
  for (const char* sql : {"TABLE ids", "SELECT list_ids()"})
    EXPECT_THAT(client.Select(sql), FailsWith("does not exist")) << sql;
  database_.Run("ALTER TABLE people FORCE ROW LEVEL SECURITY");
  EXPECT_TRUE(WaitUntil([&] { return ReadIds(client, "ids") == "1"; }));
}

TEST_F(SchemaTest, FollowsNestedFunctionsAndViewsToRowSecurity) {
  const std::string data_source_json = EnableRowSecurity();
  database_.Run(R"sql(
      CREATE VIEW "All People" AS TABLE people; GRANT SELECT ON "All People" TO PUBLIC;
      CREATE FUNCTION count_people() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM People';
      CREATE FUNCTION via_function() RETURNS bigint STABLE LANGUAGE plpgsql AS 'BEGIN RETURN count_people(); END';
      CREATE FUNCTION via_view() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM "All People"';
      CREATE FUNCTION recurse(n int DEFAULT 2) RETURNS int STABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN CASE n WHEN 0 THEN 7 ELSE recurse(n - 1) END; END')sql");
  std::string entities;
  for (const char* name : {"via_function", "via_view", "recurse"}) {
    absl::StrAppend(&entities, entities.empty() ? "\"" : ",\"", name,
                    R"(": {"source": {"object": ")", name,
                    R"(", "type": "stored-procedure"}, "permissions": [
                       {"role": "authenticated", "actions": ["execute"]}]})");
  }
  const McpClient client = StartGateway(
      absl::StrCat(data_source_json, R"("entities": {)", entities, "}"));
  for (const char* sql : {"SELECT via_function()", "SELECT via_view()"})
    EXPECT_THAT(client.Select(sql), FailsWith("does not exist")) << sql;
  EXPECT_EQ(client.Select("SELECT recurse()").value(), 7);
}

TEST_F(SchemaTest, FollowsOperatorsAndChildTablesToRowSecurity) {
  const std::string data_source_json = EnableRowSecurity();
  database_.Run(R"sql(
      CREATE TABLE staff () INHERITS (people);
      CREATE FUNCTION count_people(int, int) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM people';
      CREATE OPERATOR ### (FUNCTION = count_people, LEFTARG = int, RIGHTARG = int);
      CREATE FUNCTION apply_operator() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT 1 ### 1';
      CREATE FUNCTION count_staff() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT count(*) FROM staff';
      CREATE VIEW via_operator AS SELECT 1 ### 1 AS id;
      CREATE VIEW via_function AS SELECT apply_operator() AS id;
      CREATE VIEW via_child AS SELECT count_staff() AS id;
      CREATE VIEW unrelated AS SELECT 7 AS id;
      GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC)sql");
  std::string entities = MakeEntityWithActions("unrelated", R"("read")");
  const auto names = {"via_operator", "via_function", "via_child"};
  for (const char* name : names)
    absl::StrAppend(&entities, ",", MakeEntityWithActions(name, R"("read")"));
  const McpClient client = StartGateway(
      absl::StrCat(data_source_json, R"("entities": {)", entities, "}"));
  for (const char* name : names)
    EXPECT_EQ(ReadIds(client, name), "EntityNotFound") << name;
  EXPECT_EQ(ReadIds(client, "unrelated"), "7");
}

TEST_F(SchemaTest, PreventsRowSecurityBypassByOwner) {
  const std::string data_source_json = EnableRowSecurity();
  const std::string config = absl::StrCat(
      data_source_json, R"("entities": {)", MakeEntity("people", R"(
      {"role": "authenticated", "actions": ["*"]},
      {"role": "ruled", "actions": ["delete", {"action": "read", "policy": {"database": "tenant eq 2"}}]})"),
      R"(}, "runtime": {"roles": {"ruled": {}}})");
  const McpClient client = StartGateway(config);
  EXPECT_EQ(ReadIds(client, "people"), "EntityNotFound");
  EXPECT_THAT(client.Select("TABLE people"), Not(Succeeds()));
  const McpClient row_policy_client = MakeClient(R"({"roles": ["ruled"]})");
  EXPECT_EQ(ReadIds(row_policy_client, "people"), "2");
  EXPECT_THAT(row_policy_client.Call("delete_record", {{"entity", "people"},
                                                       {"keys", {{"id", 1}}}}),
              Not(Succeeds()));
  EXPECT_THAT(RunValidateCommand(config, 1), HasSubstr("bypass-row-security"));
  database_.Run("ALTER TABLE people FORCE ROW LEVEL SECURITY");
  EXPECT_TRUE(WaitUntil([&] { return ReadIds(client, "people") == "1"; }));
}

TEST_F(SchemaTest, PreventsRowSecurityBypassByViewOrPartition) {
  const std::string data_source_json = EnableRowSecurity();
  database_.Run(R"(ALTER TABLE people FORCE ROW LEVEL SECURITY;
      CREATE VIEW definer AS TABLE people;
      CREATE VIEW nested WITH (security_invoker) AS TABLE definer;
      CREATE VIEW invoker WITH (security_invoker) AS TABLE people;
      CREATE VIEW over_invoker AS TABLE invoker;
      CREATE MATERIALIZED VIEW snapshot AS TABLE invoker;
      CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
      CREATE TABLE part PARTITION OF whole DEFAULT;
      ALTER TABLE whole ENABLE ROW LEVEL SECURITY;
      GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC)");
  std::string entities;
  for (const char* name :
       {"definer", "nested", "invoker", "over_invoker", "snapshot", "part"})
    absl::StrAppend(&entities, entities.empty() ? "" : ",",
                    MakeEntityWithActions(name, R"("read")"));
  const McpClient client = StartGateway(
      absl::StrCat(data_source_json, R"("entities": {)", entities, "}"));
  for (const char* name : {"definer", "nested", "snapshot", "part"})
    EXPECT_EQ(ReadIds(client, name), "EntityNotFound") << name;
  for (const char* name : {"invoker", "over_invoker"})
    EXPECT_EQ(ReadIds(client, name), "1") << name;
}

TEST_F(SchemaTest, AllowsExplicitBypassAndInheritanceWithDatabaseRole) {
  EnableRowSecurity();
  const std::string clerk_role = database_.name() + "_clerk";
  database_.Run(absl::StrCat("CREATE ROLE ", clerk_role,
                             "; GRANT SELECT ON people TO ", clerk_role));
  const McpClient client = StartGateway(absl::StrCat(
      R"("entities": {)", MakeEntityWithActions("people", R"("read")"),
      R"(}, "runtime": {"roles": {"clerk": {"database-role": ")", clerk_role,
      R"("}}})"));
  EXPECT_EQ(ReadIds(client, "people"), "EntityNotFound");
  EXPECT_EQ(ReadIds(MakeClient(R"({"roles": ["clerk"]})"), "people"), "1");
  EXPECT_EQ(ReadIds(StartGateway(R"("autoentities": {"all": {
      "template": {"bypass-row-security": true, "allow-cascade": true},
      "permissions": [{"role": "authenticated", "actions": ["read"]}]}})"),
                    "public_people"),
            "1,2");
}

TEST_F(SchemaTest, HidesProtectedDataAfterMigration) {
  const std::string config =
      absl::StrCat(R"("entities": {)", MakeEntity("people", R"(
      {"role": "authenticated", "actions": [{"action": "read", "fields": {"exclude": ["email"]}}]},
      {"role": "masked", "actions": [{"action": "*", "fields": {"mask": {"email": "email", "ssn": "last4"}}}]})"),
                   R"(}, "runtime": {"roles": {"masked": {}}})");
  const McpClient client = StartGateway(config);
  database_.Run(R"(CREATE TABLE taxes (tax_id int PRIMARY KEY);
      ALTER TABLE people RENAME email TO email_legacy;
      ALTER TABLE people ADD email text, ADD "passwordHash" text, ADD token_count int,
        ADD contact text GENERATED ALWAYS AS (upper(email_legacy)) STORED,
        ADD initial text GENERATED ALWAYS AS (left(name, 1)) STORED,
        ADD tax_id int REFERENCES taxes, ADD backupEmail text, ADD emailAddress text)");
  ASSERT_TRUE(WaitUntil(
      [&] { return client.Select("SELECT initial FROM people").ok(); }));
  EXPECT_EQ(GetColumns(client, "people"),
            "id initial name tax_id tenant token_count");
  const McpClient masked_client = MakeClient(R"({"roles": ["masked"]})");
  EXPECT_EQ(GetColumns(masked_client, "people"),
            "email id initial name ssn tax_id tenant token_count");
  EXPECT_THAT(masked_client.Mutate(R"(UPDATE people SET "passwordHash" = 'x')"),
              Not(Succeeds()));
  EXPECT_THAT(masked_client.Call("describe_entities", Json::object()).text(),
              Not(HasSubstr("legacy")));
  EXPECT_THAT(RunValidateCommand(config, 0),
              HasSubstr("also hides backupemail, contact, email_legacy, "
                        "emailaddress, passwordHash, ssn"));
  EXPECT_THAT(gateway_->process().errors(),
              HasSubstr("also hides backupemail"));
}

TEST_F(SchemaTest, HidesOnlyViewColumnsDerivedFromProtectedColumn) {
  database_.Run(
      R"(CREATE VIEW v AS WITH c AS (SELECT id, lower(email) AS x, name || '}' AS y FROM people)
      SELECT p.id, email, email AS copy, x || '' AS via_cte, y AS label, to_jsonb(p) AS whole,
             (SELECT max(q.email) FROM people q) AS via_subquery, upper(p.name) AS loud,
             u.mixed, u.plain
      FROM people p JOIN c USING (id),
           (SELECT name AS mixed, name AS plain FROM people UNION SELECT email, name FROM people) u
      WHERE email <> '')");
  const McpClient client = StartGateway(absl::StrCat(
      R"("entities": {)",
      MakeEntityWithActions(
          "v", R"({"action": "read", "fields": {"exclude": ["email"]}})"),
      "}"));
  EXPECT_EQ(GetColumns(client, "v"), "id label loud plain");
}

TEST_F(SchemaTest, ExposesExplicitlyIncludedColumn) {
  const McpClient client = StartGateway(absl::StrCat(
      R"("entities": {)",
      MakeEntityWithActions(
          "people",
          R"({"action": "read", "fields": {"include": ["*", "ssn"], "exclude": ["email"]}})"),
      "}"));
  EXPECT_EQ(GetColumns(client, "people"), "id name ssn tenant");
}

TEST_F(SchemaTest, ExcludesInheritanceChildrenOfExcludedTable) {
  database_.Run(R"(CREATE SCHEMA chunks;
      CREATE TABLE chunks.one (PRIMARY KEY (id)) INHERITS (people);
      CREATE TABLE chunks.two (PRIMARY KEY (id)) INHERITS (chunks.one);
      CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE leaf (PRIMARY KEY (id)) INHERITS (base);
      CREATE TABLE other (id int PRIMARY KEY))");
  const McpClient client = StartGateway(R"("autoentities": {"all": {
      "patterns": {"exclude": ["public.people", "public.leaf"]},
      "permissions": [{"role": "authenticated", "actions": ["read"]}]}})");
  for (const char* name : {"chunks_one", "chunks_two", "public_base"})
    EXPECT_EQ(ReadIds(client, name), "EntityNotFound") << name;
  EXPECT_EQ(ReadIds(client, "public_other"), "");
}

TEST_F(SchemaTest, DisablesAParentIfAPatternExcludesSomeOfItsPartitions) {
  for (const char* name : {"sales", "visits"}) {
    database_.Run(absl::Substitute(
        R"(CREATE TABLE $0 (id int PRIMARY KEY) PARTITION BY LIST (id);
           CREATE TABLE $0_eu PARTITION OF $0 FOR VALUES IN (1);
           CREATE TABLE $0_us PARTITION OF $0 DEFAULT;
           INSERT INTO $0 VALUES (1), (2))",
        name));
  }
  const McpClient client = StartGateway(R"("autoentities": {"all": {
      "patterns": {"exclude": ["public.sales_eu", "public.visits_%"]},
      "permissions": [{"role": "authenticated", "actions": ["read"]}]}})");
  EXPECT_EQ(ReadIds(client, "public_sales"), "EntityNotFound");
  EXPECT_EQ(ReadIds(client, "public_visits"), "1,2");
}

TEST_F(SchemaTest, DisablesParentIfChildIsMoreRestricted) {
  database_.Run(
      "CREATE TABLE staff (PRIMARY KEY (id)) INHERITS (people); INSERT INTO "
      "staff VALUES (3, 3)");
  const std::string config = absl::StrCat(
      R"("entities": {)", MakeEntityWithActions("people", R"("*")"), ",",
      MakeEntity("staff", R"(
      {"role": "authenticated", "actions": ["read"]}, {"role": "hr", "actions": ["*"]},
      {"role": "ruled", "actions": [{"action": "*", "policy": {"database": "tenant eq 1"}}]},
      {"role": "partial", "actions": [{"action": "*", "fields": {"exclude": ["ssn"]}}]})"),
      R"(}, "runtime": {"roles": {"hr": {}, "ruled": {}, "partial": {}}})");
  EXPECT_THAT(StartGateway(config).Mutate("TRUNCATE people"), Not(Succeeds()));
  for (const char* claims :
       {"{}", R"({"roles": ["ruled"]})", R"({"roles": ["partial"]})"})
    EXPECT_EQ(ReadIds(MakeClient(claims), "people"), "EntityNotFound")
        << claims;
  EXPECT_EQ(ReadIds(MakeClient(R"({"roles": ["hr"]})"), "people"), "1,2,3");
  EXPECT_THAT(RunValidateCommand(config, 1),
              HasSubstr(R"(includes the rows of "public.staff")"));
}

TEST_F(SchemaTest, HidesExtensionRelationsWithStatementText) {
  database_.Run(R"(CREATE EXTENSION pg_stat_statements;
      CREATE VIEW slowest AS SELECT query AS q FROM pg_stat_statements;
      CREATE TABLE job (id int PRIMARY KEY, command text); CREATE TABLE units (id int PRIMARY KEY, name text);
      ALTER EXTENSION pg_stat_statements ADD TABLE job; ALTER EXTENSION pg_stat_statements ADD TABLE units;
      CREATE TABLE searches (id int PRIMARY KEY, query text))");
  const Gateway gateway(database_);
  for (const char* name : {"pg_stat_statements", "slowest", "job"})
    EXPECT_EQ(ReadIds(gateway, name), "EntityNotFound") << name;
  for (const char* name : {"units", "searches"})
    EXPECT_EQ(ReadIds(gateway, name), "") << name;
  EXPECT_THAT(
      gateway.Select("SELECT query FROM pg_stat_statements(true)"),
      AllOf(Not(Succeeds()), Not(FailsWith("shared_preload_libraries"))));
}

}  // namespace
}  // namespace postern::test
