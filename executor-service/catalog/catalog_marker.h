#ifndef POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_MARKER_H_
#define POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_MARKER_H_

#include "executor-service/driver/connection.h"

namespace postern::executor {

// Returns a cheap query for two change markers. The first changes whenever the
// catalog may have changed. The second changes whenever the default settings
// for new sessions may have changed, which an existing session does not
// observe.
Command MakeCatalogMarkerCommand();

}  // namespace postern::executor

#endif  // POSTERN_EXECUTOR_SERVICE_CATALOG_CATALOG_MARKER_H_
