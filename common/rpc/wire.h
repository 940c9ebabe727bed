#ifndef POSTERN_COMMON_RPC_WIRE_H_
#define POSTERN_COMMON_RPC_WIRE_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "common/async/event_loop.h"
#include "google/protobuf/message_lite.h"
#include "grpcpp/support/byte_buffer.h"
#include "proto/rpc/v1/batch.pb.h"

// Wire-level code shared by the RPC client and server.
namespace postern::rpc {

// A trailing metadata key that marks a status as set by the service and not by
// the gRPC library.
inline constexpr char kServiceResponseKey[] = "postern-answered";

// gRPC's channel arguments for both ends. Keep-alive pings need no data between
// them, and the window is fixed, as probing for one costs a ping for each
// batch.
inline constexpr std::pair<const char*, int> kTransportSettings[] = {
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 8 << 20},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
    {GRPC_ARG_ENABLE_CHANNELZ, 0}};

grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message);

// Parses `buffer` into `message` and clears `buffer`. Returns false on a parse
// error.
bool ParseBuffer(grpc::ByteBuffer& buffer,
                 google::protobuf::MessageLite& message);

// Runs `read`, which starts a stream's next read, after `batch` was dispatched.
// After a large batch, it first lets the loop send that batch's output.
// Otherwise consecutive batches merge, and only one service is busy at a time.
void ScheduleNextRead(EventLoop& loop, const v1::Batch& batch, Task read);

// The write side of a batch stream. Accumulates items until the loop is idle
// and the previous write has completed, then sends them as one message. Not
// thread-safe. Call on the event loop.
class BatchWriter : public std::enable_shared_from_this<BatchWriter> {
 public:
  // Starts a write, and passes `tag` to gRPC.
  using Writer = std::function<void(const grpc::ByteBuffer& data, void* tag)>;

  // Retains `writer` until Close() is called and the last write has completed.
  BatchWriter(EventLoop& loop, Writer writer);

  // Returns the batch to append to. The batch is sent even if it stays empty.
  v1::Batch& GetPendingBatch();

  // Stops sending, and runs `on_closed` once no write is in flight.
  void Close(Task on_closed);

 private:
  void Flush();

  EventLoop& loop_;
  Writer writer_;
  v1::Batch batch_;
  bool has_batch_ = false;
  bool is_writing_ = false;
  bool is_closed_ = false;
  Task on_closed_;
};

}  // namespace postern::rpc

#endif  // POSTERN_COMMON_RPC_WIRE_H_
