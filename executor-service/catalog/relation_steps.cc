#include "executor-service/catalog/relation_steps.h"

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/base/audit_schema.h"
#include "executor-service/catalog/catalog_step.h"
#include "executor-service/catalog/schema_check.h"
#include "executor-service/catalog/view_targets.h"

namespace postern::executor {
namespace {

void AddSource(uint32_t relation_oid, const v1::Column& source,
               v1::Column& column) {
  v1::ColumnId& id = *column.add_sources();
  id.set_relation_oid(relation_oid);
  id.set_name(source.name());
}

void ReadViewTargets(CatalogRow& row, CatalogTarget& target) {
  const uint32_t view_oid = row.ReadUint32();
  for (const ViewTarget& output : ParseViewTargets(row.ReadText())) {
    v1::Column* column = target.FindColumn(view_oid, output.column_number);
    if (column == nullptr) continue;
    column->set_is_computed(output.is_computed);
    for (const auto& [oid, column_number] : output.sources) {
      if (column_number == kWholeRow) {
        for (const v1::Column& source : target.GetRelation(oid).columns())
          AddSource(oid, source, *column);
      } else if (const v1::Column* source =
                     target.FindColumn(oid, column_number)) {
        AddSource(oid, *source, *column);
      } else {
        column->set_is_computed(true);
      }
    }
  }
}

}  // namespace

std::vector<CatalogStep> ListRelationSteps() {
  return {
      {R"(SELECT nspname, relname, c.oid,
               c.oid IN (SELECT objid FROM pg_depend
                         WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
               relkind, relispartition, relrowsecurity, reltype, description,
               usable AND has_any_column_privilege(c.oid, 'SELECT'),
               usable AND has_any_column_privilege(c.oid, 'INSERT'),
               usable AND has_any_column_privilege(c.oid, 'UPDATE'),
               usable AND has_table_privilege(c.oid, 'DELETE'),
               c.oid IN (SELECT tgrelid FROM pg_trigger WHERE tgtype & 2 <> 0),
               c.oid IN (SELECT tgrelid FROM pg_trigger WHERE NOT tgisinternal
                         UNION ALL SELECT ev_class FROM pg_rewrite WHERE ev_type <> '1'),
               (SELECT option_value::bool FROM pg_options_to_table(reloptions)
                WHERE option_name = 'security_barrier'),
               (SELECT option_value::bool FROM pg_options_to_table(reloptions)
                WHERE option_name = 'security_invoker'),
               relowner, relforcerowsecurity
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
          CROSS JOIN has_schema_privilege(n.oid, 'USAGE') AS usable
          LEFT JOIN pg_description d
            ON (objoid, classoid, objsubid) = (c.oid, 'pg_class'::regclass, 0)
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 'c')
          AND relpersistence <> 't' ORDER BY c.oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = *target.catalog.add_relations();
         relation.set_oid(row.ReadIdentity(relation));
         if (relation.schema() == kAuditSchema)
           return target.catalog.mutable_relations()->RemoveLast();
         relation.set_kind(row.ReadText());
         relation.set_is_partition(row.ReadBool());
         relation.set_has_row_security(row.ReadBool());
         relation.set_row_type_oid(row.ReadUint32());
         relation.set_comment(row.ReadText());
         relation.set_may_select(row.ReadBool());
         relation.set_may_insert(row.ReadBool());
         relation.set_may_update(row.ReadBool());
         relation.set_may_delete(row.ReadBool());
         relation.set_has_before_trigger(row.ReadBool());
         relation.set_has_trigger(row.ReadBool());
         relation.set_is_security_barrier(row.ReadBool());
         relation.set_is_security_invoker(row.ReadBool());
         relation.set_owner_oid(row.ReadUint32());
         relation.set_forces_row_security(row.ReadBool());
         target.relations[relation.oid()] = &relation;
       }},
      // A BEFORE or INSTEAD OF row trigger cannot skip a row if every RETURN in
      // its source returns a record (NEW or OLD) that is defined for the event.
      // Events are the bits of tgtype.
      {R"(SELECT tgrelid, event FROM pg_trigger JOIN pg_proc f ON f.oid = tgfoid
          JOIN pg_language l ON l.oid = prolang,
          unnest('{4, 8, 16}'::int2[]) AS event,
          regexp_replace(prosrc, '--[^\n]*|/\*([^*]|\*+[^*/])*\*+/', ' ', 'g') AS code
        WHERE tgtype & 1 <> 0 AND tgtype & 66 <> 0 AND tgtype & event <> 0
          AND tgenabled <> 'D' AND CASE WHEN lanname <> 'plpgsql'
            THEN prosrc !~ '^(moddatetime|tsvector_update_trigger_by(id|column))$'
            ELSE code ~* '\m(new|old)\s*:?=\s*null'
              OR code ~* concat('\mreturn\M(?!\s+(coalesce\s*\(\s*new\s*,\s*old\s*\)',
                CASE WHEN event <> 8 OR code ~* '\mtg_op\M' THEN '|new' END,
                CASE WHEN event <> 4 OR code ~* '\mtg_op\M' THEN '|old' END, ')\s*;)') END
        UNION SELECT ev_class, CASE ev_type WHEN '3' THEN 4 WHEN '4' THEN 8 ELSE 16 END
        FROM pg_rewrite WHERE ev_type <> '1' AND is_instead)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         const uint32_t event = row.ReadUint32();
         if (event == 4) relation.set_may_skip_inserts(true);
         if (event == 8) relation.set_may_skip_deletes(true);
         if (event == 16) relation.set_may_skip_updates(true);
       }},
      {R"(SELECT oid FROM pg_class WHERE relkind IN ('r', 'p') AND lower(relname) IN (
          SELECT regexp_split_to_table(lower(prosrc), '\W+') FROM pg_proc
          WHERE oid >= 16384 AND oid IN (SELECT tgfoid FROM pg_trigger)))",
       [](CatalogRow& row, CatalogTarget& target) {
         target.GetRelation(row.ReadUint32())
             .set_is_referenced_by_trigger(true);
       }},
      {absl::StrCat(
           "SELECT oid, ", kDefinitionChecksumSql, ", ", kRuleChecksumSql,
           " FROM pg_class c WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')"),
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         relation.set_definition_checksum(row.ReadInt64());
         relation.set_rule_checksum(row.ReadInt64());
       }},
      {"SELECT tgrelid, oid FROM pg_trigger",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         relation.set_trigger_checksum(relation.trigger_checksum() +
                                       row.ReadUint32());
       }},
      // At least one permissive policy and all restrictive policies must be
      // true.
      {R"(SELECT c.oid, command, format(
               'NOT pg_catalog.row_security_active(%s::pg_catalog.oid) OR (%s) AND %s', c.oid,
               coalesce(string_agg(format('(%s) AND (%s)', applies, qual), ' OR '
                                   ORDER BY p.oid) FILTER (WHERE polpermissive), 'false'),
               coalesce(string_agg(format('(NOT (%s) OR (%s))', applies, qual), ' AND '
                                   ORDER BY p.oid) FILTER (WHERE NOT polpermissive), 'true'))
        FROM pg_class c CROSS JOIN unnest('{w, d}'::"char"[]) AS command
          LEFT JOIN LATERAL (
            SELECT oid, polpermissive, pg_get_expr(polqual, polrelid) AS qual,
                   (SELECT string_agg(CASE WHEN r = 0 THEN 'true' ELSE format(
                      'pg_catalog.pg_has_role(%s::pg_catalog.oid, ''USAGE'')', r) END, ' OR ')
                    FROM unnest(polroles) AS r) AS applies
            FROM pg_policy WHERE polrelid = c.oid AND polcmd IN ('*', command)
              AND polqual IS NOT NULL OFFSET 0) AS p ON true
        WHERE c.oid IN (
          SELECT polrelid FROM pg_policy WHERE polcmd IN ('r', 'w', 'd')
          INTERSECT SELECT conrelid FROM pg_constraint WHERE contype = 'f'
            AND (confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r')))
        GROUP BY c.oid, command)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& table = target.GetRelation(row.ReadUint32());
         std::string& sql = row.ReadText()[0] == 'w'
                                ? *table.mutable_update_policy_sql()
                                : *table.mutable_delete_policy_sql();
         sql = row.ReadText();
       }},
      // The operations 2 and 3 are INTERSECT and EXCEPT.
      {R"(SELECT ev_class, ev_action::text ~ ':(quals|havingQual) \{|:op [23] ',
               (SELECT string_agg(coalesce(f.oid, refobjid)::text, ' ' ORDER BY refobjid)
                FROM pg_depend
                  LEFT JOIN pg_operator o
                    ON (refclassid, refobjid) = ('pg_operator'::regclass, o.oid)
                  LEFT JOIN pg_proc f ON f.oid = oprcode AND probin IS NULL AND f.oid >= 16384
                WHERE (classid, objid) = ('pg_rewrite'::regclass, r.oid) AND refobjid >= 16384
                  AND (refclassid = 'pg_proc'::regclass OR f.oid IS NOT NULL))
        FROM pg_rewrite r WHERE ev_type = '1' AND ev_class >= 16384)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& view = target.GetRelation(row.ReadUint32());
         view.set_has_row_filter(row.ReadBool());
         for (const std::string& oid : row.ReadList(' '))
           view.add_function_oids(std::strtoul(oid.c_str(), nullptr, 10));
       }},
      {R"(SELECT DISTINCT relation_oid FROM (
          SELECT 'pg_attrdef'::regclass, oid, adrelid FROM pg_attrdef
          UNION ALL SELECT 'pg_constraint'::regclass, oid, conrelid
            FROM pg_constraint WHERE contype = 'c'
          UNION ALL SELECT 'pg_policy'::regclass, oid, polrelid FROM pg_policy
          UNION ALL SELECT 'pg_rewrite'::regclass, oid, ev_class FROM pg_rewrite
        ) AS e (class_oid, object_oid, relation_oid)
          JOIN pg_depend ON (classid, objid) = (class_oid, object_oid)
          JOIN pg_proc f ON f.oid = refobjid
          JOIN pg_language l ON l.oid = prolang
        WHERE refclassid = 'pg_proc'::regclass AND f.oid >= 16384
          AND lanname NOT IN ('c', 'internal'))",
       [](CatalogRow& row, CatalogTarget& target) {
         target.GetRelation(row.ReadUint32()).set_calls_user_function(true);
       }},
      {R"(SELECT ftrelid, proname FROM pg_foreign_table
          JOIN pg_foreign_server s ON s.oid = ftserver
          JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw
          JOIN pg_proc f ON f.oid = fdwhandler)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         relation.set_foreign_handler(row.ReadText());
       }},
      {R"(SELECT attrelid, attnum, attname, atttypid, attnotnull,
               has_column_privilege(attrelid, attnum, 'SELECT'), description,
               atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL,
               attidentity <> '' OR attgenerated <> '' OR (atthasdef AND
                 pg_get_expr(adbin, 0) ~ '^nextval\(''.*''::regclass\)$'),
               CASE WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype)
                    THEN greatest(atttypmod - 4, 0) END,
               attgenerated <> '', atttypmod + 1
        FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
          LEFT JOIN pg_attrdef
            ON (adrelid, adnum) = (attrelid, attnum) AND attgenerated = ''
          LEFT JOIN pg_description ON
          (objoid, classoid, objsubid) = (attrelid, 'pg_class'::regclass, attnum)
        WHERE attrelid >= 16384 AND attnum > 0 AND NOT attisdropped
        ORDER BY attrelid, attnum)",
       [](CatalogRow& row, CatalogTarget& target) {
         const uint32_t relation_oid = row.ReadUint32();
         if (!target.relations.contains(relation_oid)) return;
         v1::Column& column = *target.GetRelation(relation_oid).add_columns();
         target.columns[{relation_oid, row.ReadUint32()}] = &column;
         column.set_name(row.ReadText());
         column.set_type_oid(row.ReadUint32());
         column.set_not_null(row.ReadBool());
         column.set_may_select(row.ReadBool());
         column.set_comment(row.ReadText());
         column.set_has_default(row.ReadBool());
         column.set_is_generated(row.ReadBool());
         column.set_max_length(row.ReadUint32());
         column.set_is_computed(row.ReadBool());
         column.set_type_modifier(row.ReadUint32());
       }},
      {R"(SELECT DISTINCT adrelid, adnum, number[1]::int
        FROM pg_attrdef, regexp_matches(adbin::text, ':varattno (\d+)', 'g') AS number
        ORDER BY 1, 2, 3)",
       [](CatalogRow& row, CatalogTarget& target) {
         const uint32_t oid = row.ReadUint32();
         v1::Column* column =
             target.FindColumn(oid, static_cast<int>(row.ReadUint32()));
         const v1::Column* source =
             target.FindColumn(oid, static_cast<int>(row.ReadUint32()));
         if (column != nullptr && source != nullptr)
           AddSource(oid, *source, *column);
       }},
      {R"(SELECT ev_class, ev_action FROM pg_rewrite
        WHERE ev_type = '1' AND ev_class >= 16384)",
       ReadViewTargets},
      {R"(SELECT indrelid, attname
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid
          JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
        WHERE indrelid >= 16384 AND indisvalid AND indpred IS NULL
          AND relam = (SELECT oid FROM pg_am WHERE amname = 'btree'))",
       [](CatalogRow& row, CatalogTarget& target) {
         auto& columns =
             *target.GetRelation(row.ReadUint32()).mutable_columns();
         const absl::string_view name = row.ReadText();
         for (v1::Column& column : columns) {
           if (column.name() == name) column.set_is_leading_index_column(true);
         }
       }},
      {R"(SELECT indrelid, string_agg(attname::text, chr(31) ORDER BY i)
        FROM pg_index, generate_series(0, indnkeyatts - 1) AS i,
          LATERAL (SELECT attname, attcollation FROM pg_attribute
                   WHERE attrelid = indrelid AND attnum = indkey[i] OFFSET 0) AS a
        WHERE indrelid >= 16384 AND indisunique AND indisvalid AND indpred IS NULL
          AND indcollation[i] = attcollation
          AND indclass[i] IN (SELECT oid FROM pg_opclass WHERE opcdefault)
        GROUP BY indrelid, indexrelid, indnkeyatts HAVING count(*) = indnkeyatts
        ORDER BY 1, 2)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::UniqueKey& key =
             *target.GetRelation(row.ReadUint32()).add_unique_keys();
         for (std::string& name : row.ReadList('\x1f'))
           key.add_columns(std::move(name));
       }},
      {R"(SELECT owner FROM (
          SELECT adrelid, adbin::text FROM pg_attrdef
          UNION ALL SELECT conrelid, conbin::text FROM pg_constraint
          UNION ALL SELECT indrelid, concat(indexprs, indpred) FROM pg_index
        ) AS e (owner, tree)
        WHERE owner >= 16384 AND tree <> '' AND (tree ~ 'COERCETODOMAIN|COERCEVIAIO' OR EXISTS (
          SELECT FROM regexp_matches(tree, 'funcid (\d+)', 'g') AS id,
            LATERAL (SELECT * FROM pg_proc WHERE oid = id[1]::oid OFFSET 0) AS f
          WHERE f.oid >= 16384 OR provolatile = 'v' AND proname NOT IN (
            'nextval', 'gen_random_uuid', 'uuidv7', 'clock_timestamp')))
        UNION SELECT attrelid FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
        WHERE attrelid >= 16384 AND atttypid >= 16384 AND typtype <> 'e')",
       [](CatalogRow& row, CatalogTarget& target) {
         target.GetRelation(row.ReadUint32()).set_has_custom_expression(true);
       }},
      {"SELECT inhparent, inhrelid FROM pg_inherits ORDER BY 1, 2",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& parent = target.GetRelation(row.ReadUint32());
         parent.add_children(row.ReadUint32());
       }},
      {R"(SELECT conrelid, attname
        FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS key (number, place),
          LATERAL (SELECT attname FROM pg_attribute
                   WHERE attrelid = conrelid AND attnum = number OFFSET 0) AS a
        WHERE contype = 'p' AND conrelid >= 16384 ORDER BY conrelid, place)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         relation.add_primary_key(row.ReadText());
       }},
      {R"(SELECT conrelid, conname FROM pg_constraint WHERE conrelid >= 16384
        UNION SELECT indrelid, relname FROM pg_index
          JOIN pg_class c ON c.oid = indexrelid
          WHERE indisunique AND indrelid >= 16384
        ORDER BY 1, 2)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& relation = target.GetRelation(row.ReadUint32());
         relation.add_constraint_names(row.ReadText());
       }},
      // Excludes foreign keys that a partition inherits from its parent, which
      // are redundant.
      {R"(SELECT confrelid, conrelid, confupdtype, confdeltype, conparentid <> 0,
               (SELECT string_agg(a.attname::text || chr(31) || b.attname::text,
                                  chr(31) ORDER BY place)
                FROM unnest(conkey, confkey)
                  WITH ORDINALITY AS pair (own, target, place),
                  pg_attribute a, pg_attribute b
                WHERE (a.attrelid, a.attnum) = (conrelid, own)
                  AND (b.attrelid, b.attnum) = (confrelid, target))
        FROM pg_constraint k WHERE contype = 'f' AND NOT EXISTS (
          SELECT FROM pg_constraint p
          WHERE p.oid = k.conparentid AND p.conrelid <> k.conrelid)
        ORDER BY oid)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::ForeignKeyReference& foreign_key =
             *target.GetRelation(row.ReadUint32()).add_referenced_by();
         foreign_key.set_relation_oid(row.ReadUint32());
         foreign_key.set_on_update(row.ReadText());
         foreign_key.set_on_delete(row.ReadText());
         foreign_key.set_is_inherited(row.ReadBool());
         const std::vector<std::string> names = row.ReadList('\x1f');
         for (size_t i = 0; i + 1 < names.size(); i += 2) {
           foreign_key.add_columns(names[i]);
           foreign_key.add_target_columns(names[i + 1]);
         }
       }},
      {R"(SELECT DISTINCT ev_class, refobjid
        FROM pg_rewrite r JOIN pg_depend ON objid = r.oid
        WHERE classid = 'pg_rewrite'::regclass AND ev_class >= 16384
          AND refclassid = 'pg_class'::regclass AND refobjid <> ev_class
          AND ev_type = '1' ORDER BY 1, 2)",
       [](CatalogRow& row, CatalogTarget& target) {
         v1::Relation& view = target.GetRelation(row.ReadUint32());
         view.add_view_sources(row.ReadUint32());
       }},
  };
}

}  // namespace postern::executor
