#ifndef POSTERN_EDGE_PIPELINE_CALL_REPORT_H_
#define POSTERN_EDGE_PIPELINE_CALL_REPORT_H_

#include "proto/audit/v1/audit.pb.h"

namespace postern::edge {

// Updates the metrics for a completed call and logs it: at warning level if its
// outcome is unknown, otherwise at debug level.
void ReportCall(const audit::v1::Record& outcome);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_PIPELINE_CALL_REPORT_H_
