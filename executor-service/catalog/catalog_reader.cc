#include "executor-service/catalog/catalog_reader.h"

#include <postgresql/libpq-fe.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "common/crypto/crypto.h"
#include "executor-service/catalog/catalog_step.h"
#include "executor-service/catalog/relation_steps.h"
#include "executor-service/driver/connection.h"

namespace postern::executor {
namespace {

std::vector<CatalogStep> ListSessionSteps() {
  return {
      {"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"},
      // Appends extension schemas to the search path; otherwise citext would
      // compare as text.
      {R"(SELECT name, pg_catalog.current_database(),
               pg_catalog.current_setting('server_version_num'),
               pg_catalog.min(place) < 1000 FROM (
          SELECT * FROM pg_catalog.unnest(pg_catalog.current_schemas(true))
            WITH ORDINALITY
          UNION ALL
          SELECT nspname, 1000 FROM pg_catalog.pg_extension
            JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace
            WHERE pg_catalog.has_schema_privilege(n.oid, 'USAGE')
        ) AS path (name, place) WHERE name !~ '^pg_temp'
        GROUP BY name ORDER BY pg_catalog.min(place), name)",
       [](CatalogRow& row, CatalogTarget& target) {
         target.catalog.add_search_path(row.ReadText());
         target.catalog.set_database(row.ReadText());
         target.catalog.set_server_version(row.ReadUint32());
         if (row.ReadBool())
           target.catalog.set_login_path_size(
               target.catalog.search_path_size());
       }},
      {R"(SELECT pg_catalog.current_setting('TimeZone'),
               pg_catalog.current_setting('DateStyle') LIKE 'ISO%',
               (SELECT setting FROM pg_catalog.pg_settings
                WHERE name = 'statement_timeout'),
               pg_catalog.current_setting('standard_conforming_strings')::bool,
               pg_catalog.current_setting('extra_float_digits')::int > 0,
               (SELECT pg_catalog.sum(pg_catalog.hashtext(s::text))
                FROM pg_catalog.pg_db_role_setting s
                WHERE setdatabase IN (0, (SELECT oid FROM pg_catalog.pg_database
                                          WHERE datname = pg_catalog.current_database()))
                  AND setrole IN (0, (SELECT oid FROM pg_catalog.pg_roles
                                      WHERE rolname = session_user))))",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::SessionSettings& session = *target.catalog.mutable_session();
         session.set_time_zone(row.ReadText());
         session.set_has_iso_date_style(row.ReadBool());
         session.set_statement_timeout_ms(row.ReadUint32());
         session.set_has_standard_strings(row.ReadBool());
         session.set_has_exact_float_output(row.ReadBool());
         session.set_defaults_checksum(row.ReadText());
       }},
      {R"(SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
               pg_catalog.set_config('standard_conforming_strings', 'on', true),
               pg_catalog.set_config('statement_timeout', '0', true),
               pg_catalog.set_config('jit', 'off', true))"},
  };
}

// Types, functions, operators, casts and roles.
std::vector<CatalogStep> ListObjectSteps() {
  return {
      {R"(SELECT nspname, typname, t.oid,
               t.oid IN (SELECT objid FROM pg_depend
                         WHERE classid = 'pg_type'::regclass AND deptype = 'e'),
               typtype, typcategory,
               CASE WHEN typsubscript = 'array_subscript_handler'::regproc
                    THEN typelem END,
               coalesce(r.rngsubtype, m.rngtypid, typbasetype), typrelid,
               typdelim,
               t.oid >= 16384 AND t.oid IN (
                 SELECT castsource FROM pg_cast
                 WHERE casttarget = 'json'::regtype AND castmethod = 'f'),
               CASE WHEN typtype = 'e' THEN (
                 SELECT string_agg(enumlabel::text, chr(31) ORDER BY enumsortorder)
                 FROM pg_enum WHERE enumtypid = t.oid) END
        FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace
          LEFT JOIN pg_range r ON r.rngtypid = t.oid
          LEFT JOIN pg_range m ON m.rngmultitypid = t.oid
        WHERE nspname !~ '^pg_temp' ORDER BY t.oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Type& type = *target.catalog.add_types();
         type.set_oid(row.ReadIdentity(type));
         type.set_kind(row.ReadText());
         type.set_category(row.ReadText());
         type.set_element_oid(row.ReadUint32());
         type.set_base_oid(row.ReadUint32());
         type.set_relation_oid(row.ReadUint32());
         type.set_delimiter(row.ReadText());
         type.set_casts_to_json(row.ReadBool());
         for (std::string& label : row.ReadList('\x1f'))
           type.add_labels(std::move(label));
       }},
      {R"(SELECT nspname, proname, p.oid,
               p.oid IN (SELECT objid FROM pg_depend
                         WHERE classid = 'pg_proc'::regclass AND deptype = 'e'),
               prokind,
               CASE WHEN prokind <> 'a' THEN provolatile::text ELSE (
                 SELECT max(s.provolatile::text) FROM pg_aggregate, pg_proc s
                 WHERE aggfnoid = p.oid AND s.oid = ANY (ARRAY[aggtransfn,
                   aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn,
                   aggmtransfn, aggminvtransfn, aggmfinalfn]::oid[])) END,
               CASE WHEN prokind = 'p' AND proallargtypes IS NOT NULL
                    THEN array_to_string(proallargtypes, ' ')
                    ELSE proargtypes::text END,
               prorettype, pronargdefaults, provariadic <> 0,
               p.oid >= 16384 AND has_schema_privilege(n.oid, 'USAGE')
                 AND has_function_privilege(p.oid, 'EXECUTE'),
               CASE WHEN p.oid >= 16384
                    THEN obj_description(p.oid, 'pg_proc') END,
               CASE WHEN p.oid >= 16384 THEN (
                 SELECT string_agg(concat(coalesce(mode, 'i'), name), chr(31)
                                   ORDER BY place)
                 FROM unnest(proargnames, proargmodes)
                   WITH ORDINALITY AS argument (name, mode, place)
                 WHERE prokind = 'p' OR coalesce(mode, 'i') IN ('i', 'b', 'v'))
               END,
               proargmodes && '{o,b,t}', proleakproof, proretset,
               (SELECT string_agg(name, chr(31))
                FROM unnest(proargnames, proargmodes) AS argument (name, mode)
                WHERE mode IN ('o', 'b', 't')),
               CASE WHEN p.oid >= 16384 AND prosrc ~* 'truncate|drop' THEN (
                 SELECT string_agg(DISTINCT coalesce(word[1], lower(word[2])), chr(31))
                 FROM regexp_matches(prosrc, '\m(?:truncate|drop\s+table)\M([^;]*)', 'gi') AS clause,
                   regexp_matches(clause[1], '"([^"]+)\"|(\w+)', 'g') AS word)
               END,
               CASE WHEN words IS NOT NULL THEN (
                 SELECT string_agg(t.oid::text, ' ' ORDER BY t.oid) FROM pg_class t
                 WHERE t.oid >= 16384
                   AND (relrowsecurity OR relkind IN ('v', 'm') OR relhassubclass
                        OR t.oid IN (SELECT inhrelid FROM pg_inherits))
                   AND (relname = ANY (words) OR t.oid = ANY (dependencies)))
               END,
               CASE WHEN words IS NOT NULL THEN (
                 SELECT string_agg(f.oid::text, ' ' ORDER BY f.oid) FROM pg_proc f
                 WHERE f.oid >= 16384
                   AND (f.proname = ANY (words) OR f.oid = ANY (dependencies)))
               END
        FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
          LEFT JOIN LATERAL (
            SELECT ARRAY(SELECT regexp_split_to_table(prosrc || ' ' || lower(prosrc), '[^\w$]+')::name
                         UNION SELECT quoted[1]::name
                         FROM regexp_matches(prosrc, '"([^"]+)\"', 'g') AS quoted),
                   ARRAY(SELECT refobjid FROM pg_depend
                         WHERE (classid, objid) = ('pg_proc'::regclass, p.oid)
                         UNION ALL SELECT oprcode::oid FROM pg_operator o
                         WHERE o.oid >= 16384 AND (strpos(prosrc, oprname) > 0 OR o.oid IN (
                           SELECT refobjid FROM pg_depend
                           WHERE (classid, objid) = ('pg_proc'::regclass, p.oid))))
            WHERE p.oid >= 16384 AND NOT prosecdef AND probin IS NULL
              AND EXISTS (SELECT FROM pg_class WHERE relrowsecurity) OFFSET 0
          ) AS source (words, dependencies) ON true
        WHERE nspname !~ '^pg_temp' ORDER BY p.oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Function& function = *target.catalog.add_functions();
         function.set_oid(row.ReadIdentity(function));
         function.set_kind(row.ReadText());
         function.set_volatility(row.ReadText());
         for (const std::string& oid : row.ReadList(' ')) {
           function.add_argument_oids(std::strtoul(oid.c_str(), nullptr, 10));
         }
         function.set_return_oid(row.ReadUint32());
         function.set_default_count(row.ReadUint32());
         function.set_is_variadic(row.ReadBool());
         function.set_may_execute(row.ReadBool());
         function.set_comment(row.ReadText());
         for (const std::string& mode_and_name : row.ReadList('\x1f')) {
           function.add_argument_is_output(mode_and_name.starts_with('o'));
           function.add_argument_names(mode_and_name.substr(1));
         }
         function.mutable_argument_is_output()->Resize(
             function.argument_oids_size(), false);
         while (function.argument_names_size() <
                function.argument_oids_size()) {
           function.add_argument_names();
         }
         function.set_has_outputs(row.ReadBool());
         function.set_is_leakproof(row.ReadBool());
         function.set_returns_set(row.ReadBool());
         for (std::string& name : row.ReadList('\x1f'))
           function.add_output_names(std::move(name));
         for (std::string& name : row.ReadList('\x1f'))
           function.add_truncated_names(std::move(name));
         for (const std::string& oid : row.ReadList(' '))
           function.add_referenced_relation_oids(
               std::strtoul(oid.c_str(), nullptr, 10));
         for (const std::string& oid : row.ReadList(' '))
           function.add_referenced_function_oids(
               std::strtoul(oid.c_str(), nullptr, 10));
       }},
      {R"(SELECT nspname, oprname, o.oid,
               o.oid IN (SELECT objid FROM pg_depend
                         WHERE classid = 'pg_operator'::regclass
                           AND deptype = 'e'),
               oprleft, oprright, oprcode::oid
        FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace
        ORDER BY o.oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Operator& operator_entry = *target.catalog.add_operators();
         row.ReadIdentity(operator_entry);
         operator_entry.set_left_oid(row.ReadUint32());
         operator_entry.set_right_oid(row.ReadUint32());
         operator_entry.set_function_oid(row.ReadUint32());
       }},
      // Excludes multirange casts (deptype 'i') and extension casts (deptype
      // 'e').
      {R"(SELECT castsource, casttarget, castfunc, castcontext = 'e' FROM pg_cast
        WHERE oid >= 16384 AND castfunc <> 0 AND oid NOT IN (
          SELECT objid FROM pg_depend
          WHERE classid = 'pg_cast'::regclass AND deptype IN ('e', 'i'))
        ORDER BY oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Cast& cast = *target.catalog.add_casts();
         cast.set_source_oid(row.ReadUint32());
         cast.set_target_oid(row.ReadUint32());
         cast.set_function_oid(row.ReadUint32());
         cast.set_is_explicit(row.ReadBool());
       }},
      {R"(WITH guarded AS MATERIALIZED (
          SELECT min(oid) AS table_oid, relowner, relforcerowsecurity AS forced
          FROM pg_class WHERE relrowsecurity GROUP BY 2, 3)
        SELECT rolname, rolname = current_user,
               (SELECT min(table_oid) FROM guarded
                WHERE rolsuper OR rolbypassrls
                  OR (NOT forced AND pg_has_role(r.oid, relowner, 'USAGE'))),
               r.oid, rolsuper OR rolbypassrls,
               (SELECT string_agg(DISTINCT relowner::text, ' ') FROM guarded
                WHERE pg_has_role(r.oid, relowner, 'USAGE')),
               pg_has_role(r.oid, 'MEMBER'),
               r.oid IN (SELECT relowner FROM pg_class WHERE relkind = 'v')
        FROM pg_roles r
        WHERE pg_has_role(r.oid, 'MEMBER')
          OR r.oid IN (SELECT relowner FROM pg_class WHERE relkind = 'v')
        ORDER BY r.oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::DatabaseRole role;
         role.set_name(row.ReadText());
         role.set_is_login(row.ReadBool());
         role.set_bypassed_relation_oid(row.ReadUint32());
         role.set_oid(row.ReadUint32());
         role.set_bypasses_row_security(row.ReadBool());
         for (const std::string& oid : row.ReadList(' '))
           role.add_owner_oids(std::strtoul(oid.c_str(), nullptr, 10));
         if (row.ReadBool()) *target.catalog.add_roles() = role;
         if (row.ReadBool()) *target.catalog.add_view_owners() = role;
       }},
      {"COMMIT"},
  };
}

const std::vector<CatalogStep>& GetSteps() {
  static const auto& kSteps = *new std::vector<CatalogStep>([] {
    std::vector<CatalogStep> steps;
    for (const std::vector<CatalogStep>& part :
         {ListSessionSteps(), ListRelationSteps(), ListObjectSteps()})
      steps.insert(steps.end(), part.begin(), part.end());
    return steps;
  }());
  return kSteps;
}

}  // namespace

std::vector<Command> CatalogReader::BuildCommands() {
  std::vector<Command> commands;
  for (const CatalogStep& step : GetSteps())
    commands.push_back({step.sql.c_str()});
  return commands;
}

void CatalogReader::AddResult(size_t index, const PGresult* result) {
  if (GetSteps()[index].read_row == nullptr) return;
  CatalogTarget target{catalog_, relations_, columns_};
  for (int i = 0; i < PQntuples(result); ++i) {
    CatalogRow row(result, i);
    GetSteps()[index].read_row(row, target);
  }
}

v1::Catalog CatalogReader::Finish() && {
  catalog_.set_fingerprint(Sha256Hex(catalog_.SerializeAsString()));
  return std::move(catalog_);
}

}  // namespace postern::executor
