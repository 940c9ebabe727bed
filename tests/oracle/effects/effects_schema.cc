#include "tests/oracle/effects/effects_schema.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "common/json/json.h"
#include "tests/oracle/random_generator.h"

namespace postern::test {
namespace {

constexpr int kLinkedTableCount = 4;
constexpr const char* kStoredTables[] = {
    "t0", "t1", "t2", "t3", "docs", "mail", "events", "events_new", "history"};

constexpr char kFunctionsSql[] = R"(
  CREATE TABLE history (tenant int, entry text);
  CREATE FUNCTION log_change() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
    INSERT INTO history VALUES (1, concat(TG_TABLE_NAME, TG_OP, OLD.id, NEW.at::date));
    RETURN NULL; END$$;
  CREATE FUNCTION soft_delete() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
    UPDATE docs SET note = 'deleted' WHERE id = OLD.id; RETURN NULL; END$$;
  CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
    INSERT INTO events_new SELECT NEW.*; RETURN NULL; END$$;
  CREATE FUNCTION write_mail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
    IF TG_OP = 'INSERT' THEN
      INSERT INTO mail (id, tenant, code, at) VALUES (NEW.id, NEW.tenant, NEW.code, NEW.at);
      IF TG_ARGV[0] = 'null' THEN RETURN NULL; END IF;
      RETURN NEW;
    END IF;
    DELETE FROM mail WHERE id = OLD.id; RETURN OLD; END$$;)";

constexpr char kRecorderSql[] = R"(
  CREATE TABLE oracle.changes (name text, operation text, old_tenant int, new_tenant int);
  CREATE FUNCTION oracle.record() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
    INSERT INTO oracle.changes VALUES (TG_TABLE_NAME, TG_OP, OLD.tenant, NEW.tenant);
    RETURN NULL; END$$;)";

}  // namespace

EffectsSchema::EffectsSchema(uint32_t seed) {
  RandomGenerator rng(seed);
  time_zone_ = rng.PickString({"UTC", "America/Los_Angeles", "Asia/Kolkata",
                               "Pacific/Kiritimati", "Europe/Berlin"});
  max_affected_rows_ = rng.SampleBernoulli(50) ? 6 + rng.NextInt(10) : 10000;
  sql_ = kFunctionsSql;
  for (int i = 0; i < kLinkedTableCount; ++i) {
    const auto pick_action = [&] {
      return rng.PickString({"CASCADE", "CASCADE", "CASCADE", "SET NULL",
                             "SET NULL", "NO ACTION"});
    };
    // The parent may be the table itself.
    std::string foreign_key_columns =
        absl::StrCat(", parent_id int REFERENCES t", rng.NextInt(i + 1));
    absl::StrAppend(&foreign_key_columns, " ON DELETE ", pick_action());
    absl::StrAppend(&foreign_key_columns, ", parent_code int REFERENCES t",
                    rng.NextInt(i + 1), " (code)");
    absl::StrAppend(&foreign_key_columns, " ON DELETE ", pick_action());
    absl::StrAppend(&foreign_key_columns, " ON UPDATE ", pick_action());
    AddTable(absl::StrCat("t", i), foreign_key_columns, rng);
  }
  for (const char* name : {"docs", "events", "mail"})
    AddTable(name, ", parent_id int, parent_code int", rng);
  tables_.back().name = "inbox";
  AddTriggers(rng);
}

void EffectsSchema::AddTable(const std::string& name,
                             const std::string& extra_columns,
                             RandomGenerator& rng) {
  const auto rule = rng.PickElement<Rule>(
      {Rule::kNoEntity, Rule::kReadOnly, Rule::kOwnTenant, Rule::kOwnTenant,
       Rule::kOwnTenant, Rule::kAllRows, Rule::kAllRows});
  tables_.push_back(
      {name, name == "t0" && rule < Rule::kOwnTenant ? Rule::kOwnTenant : rule,
       rng.SampleBernoulli(15)});
  std::vector<std::string> rows;
  for (int id = 1; id <= kRowCount; ++id) {
    const auto pick_parent = [&](int probability_percent) {
      return rng.SampleBernoulli(probability_percent)
                 ? absl::StrCat(1 + rng.NextInt(kRowCount))
                 : "NULL";
    };
    std::string row =
        absl::StrCat("(", id, ", ", rng.SampleBernoulli(85) ? 1 : 2, ", ", id);
    absl::StrAppend(&row, ", timestamptz '2026-03-07 00:00+00' + interval '",
                    rng.NextInt(72), " hours', NULL, NULL, ");
    absl::StrAppend(&row, pick_parent(50), ", ");
    rows.push_back(absl::StrCat(row, pick_parent(30), ")"));
  }
  absl::StrAppend(
      &sql_, "CREATE TABLE ", name,
      " (id int PRIMARY KEY, tenant int, code int UNIQUE, at timestamptz, "
      "local_time timestamp DEFAULT timestamptz '2026-03-08 09:30+00', note "
      "text",
      extra_columns, "); INSERT INTO ", name, " VALUES ",
      absl::StrJoin(rows, ", "), ";");
}

void EffectsSchema::AddTriggers(RandomGenerator& rng) {
  const bool does_view_return_null = rng.SampleBernoulli(50);
  for (Table& table : tables_) {
    table.routes_inserts = table.name == "events" ||
                           (table.name == "inbox" && does_view_return_null);
  }
  absl::SubstituteAndAppend(&sql_, R"(
    CREATE TABLE events_new () INHERITS (events);
    CREATE TRIGGER route BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION route();
    CREATE TRIGGER soft BEFORE DELETE ON docs FOR EACH ROW EXECUTE FUNCTION soft_delete();
    CREATE VIEW inbox AS SELECT * FROM mail WHERE at::date <> '2026-03-09' OR id > 50;
    CREATE TRIGGER write INSTEAD OF INSERT OR DELETE ON inbox
      FOR EACH ROW EXECUTE FUNCTION write_mail('$0');)",
                            does_view_return_null ? "null" : "row");
  for (const char* table : {"t0", "t1", "t2", "t3", "docs", "mail"}) {
    if (!rng.SampleBernoulli(15)) continue;
    absl::SubstituteAndAppend(&sql_,
                              "CREATE CONSTRAINT TRIGGER log AFTER INSERT OR "
                              "UPDATE OR DELETE ON $0 $1 "
                              "FOR EACH ROW EXECUTE FUNCTION log_change();",
                              table,
                              rng.PickString({"", "INITIALLY DEFERRED"}));
  }
}

std::string EffectsSchema::BuildSetupSql(bool records_changes) const {
  std::string sql = absl::StrCat(
      "DROP SCHEMA IF EXISTS oracle, public CASCADE; CREATE SCHEMA oracle; "
      "CREATE SCHEMA public;",
      sql_, records_changes ? kRecorderSql : "");
  std::vector<std::string> contents;
  std::string restore_sql;
  std::string reorder_sql;
  for (const char* table : kStoredTables) {
    absl::SubstituteAndAppend(&sql, "CREATE TABLE oracle.$0 AS TABLE ONLY $0;",
                              table);
    contents.push_back(absl::Substitute(
        "(SELECT string_agg(t::text, ' ' ORDER BY t::text) FROM ONLY $0 t)",
        table));
    absl::SubstituteAndAppend(
        &restore_sql, "DELETE FROM ONLY $0; INSERT INTO $0 TABLE oracle.$0;",
        table);
    // Only the tables t0 to t3 have foreign keys.
    if (table[0] == 't')
      absl::SubstituteAndAppend(
          &reorder_sql,
          "IF (SELECT array_agg(id) <> array_agg(id ORDER BY id) FROM ONLY $0) "
          "THEN CLUSTER $0 USING $0_pkey; END IF;",
          table);
    if (!records_changes) continue;
    absl::SubstituteAndAppend(
        &sql,
        "CREATE TRIGGER record AFTER INSERT OR UPDATE OR DELETE "
        "ON $0 FOR EACH ROW EXECUTE FUNCTION oracle.record();",
        table);
  }
  return absl::StrCat(
      sql,
      "CREATE FUNCTION oracle.contents() RETURNS text LANGUAGE plpgsql SET "
      "TimeZone = 'UTC' "
      "AS $$BEGIN RETURN concat_ws(' | ', ",
      absl::StrJoin(contents, ", "),
      "); END$$; CREATE PROCEDURE oracle.restore() LANGUAGE sql SET "
      "session_replication_role = replica AS $$",
      restore_sql,
      "$$; CREATE PROCEDURE oracle.reorder() LANGUAGE plpgsql AS $$BEGIN ",
      reorder_sql, "END$$");
}

Json EffectsSchema::BuildEntities() const {
  Json entities;
  for (const Table& table : tables_) {
    if (table.rule == Rule::kNoEntity) continue;
    Json action = {{"action", table.rule == Rule::kReadOnly ? "read" : "*"}};
    if (table.rule == Rule::kOwnTenant)
      action["policy"]["database"] = "tenant eq @claims.tenant";
    Json& entity = entities[table.name];
    entity["source"] = {{"object", table.name}, {"key-fields", {"id"}}};
    entity["permissions"][0] = {{"role", "authenticated"},
                                {"actions", {action}}};
    if (table.allows_cascade) entity["allow-cascade"] = true;
  }
  return entities;
}

}  // namespace postern::test
