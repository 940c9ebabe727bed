#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_RELATION_STEPS_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_RELATION_STEPS_H_

#include <vector>

#include "executor-service/catalog/catalog_step.h"

namespace postern::executor {

// Returns the steps that fill Catalog.relations, in order. They need
// search_path set to pg_catalog.
std::vector<CatalogStep> ListRelationSteps();

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_RELATION_STEPS_H_
