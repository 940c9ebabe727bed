#include "common/rpc/wire.h"

#include <utility>

#include "common/rpc/completion_thread.h"
#include "grpcpp/support/proto_buffer_reader.h"

namespace postern::rpc {

grpc::ByteBuffer ToBuffer(const google::protobuf::MessageLite& message) {
  grpc_slice bytes = grpc_slice_malloc(message.ByteSizeLong());
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

bool ParseBuffer(grpc::ByteBuffer& buffer,
                 google::protobuf::MessageLite& message) {
  bool is_parsed = false;
  {
    grpc::ProtoBufferReader reader(&buffer);
    is_parsed =
        reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  }
  buffer.Clear();
  return is_parsed;
}

void ScheduleNextRead(EventLoop& loop, const v1::Batch& batch, Task read) {
  constexpr int kMinLargeBatchSize = 8;
  if (batch.items_size() < kMinLargeBatchSize) return read();
  loop.DeferToEnd(std::move(read));
}

BatchWriter::BatchWriter(EventLoop& loop, Writer writer)
    : loop_(loop), writer_(std::move(writer)) {}

v1::Batch& BatchWriter::GetPendingBatch() {
  if (!std::exchange(has_batch_, true) && !is_writing_) {
    loop_.Defer([self = shared_from_this()] { self->Flush(); });
  }
  return batch_;
}

void BatchWriter::Close(Task on_closed) {
  is_closed_ = true;
  on_closed_ = std::move(on_closed);
  Flush();
}

void BatchWriter::Flush() {
  if (is_writing_) return;
  if (is_closed_) {
    writer_ = nullptr;
    if (Task on_closed = std::exchange(on_closed_, nullptr)) on_closed();
    return;
  }
  if (!std::exchange(has_batch_, false)) return;
  is_writing_ = true;
  const grpc::ByteBuffer data = ToBuffer(batch_);
  batch_ = {};  // Clear() would keep the memory of the largest items.
  // A failed write needs no handling here: the stream's read fails too.
  writer_(data, CompletionThread::MakeTag([self = shared_from_this()](bool) {
            self->is_writing_ = false;
            if (!self->has_batch_ && !self->is_closed_) return;
            self->loop_.Defer([self] { self->Flush(); });
          }));
}

}  // namespace postern::rpc
