#ifndef POSTERN_COMMON_RESULTS_RECORDS_H_
#define POSTERN_COMMON_RESULTS_RECORDS_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "proto/executor/v1/executor.pb.h"

namespace postern {

// Returns the JSON reply of a typed tool for `result.records()`, escaped as the
// content of a JSON string. `cursor` is the sealed position of the next page,
// or empty if there is none.
std::string RenderRecords(const executor::v1::RecordsSpec& spec,
                          const executor::v1::Result& result,
                          absl::string_view cursor);

// Returns an upper bound on the bytes that the strings of `spec` add to that
// reply.
size_t EstimateRecordsOverhead(const executor::v1::RecordsSpec& spec);

}  // namespace postern

#endif  // POSTERN_COMMON_RESULTS_RECORDS_H_
