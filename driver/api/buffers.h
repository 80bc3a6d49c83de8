/* Between a caller's buffers and an engine's bindings. Nothing here needs a compiler, an arena or an attempt.
 *
 * Every array has an item for each parameter of the signature.
 */
#ifndef STREAMC_DRIVER_API_BUFFERS_H
#define STREAMC_DRIVER_API_BUFFERS_H

#include "backend/llvm/llvm.h"
#include "driver/api/streamc.h"

/* Fills in a failure that has no place in the source, and gives false. */
bool failure_of_call(StreamcFailure *failure, const char *format, ...) PRINTF_LIKE(2, 3);

/* Whether the buffers keep the rules of streamc.h. */
bool buffers_check(const Signature *signature, const StreamcBuffer *buffers, bool takes_files, StreamcFailure *failure);

/* Binds the values and inputs, and routes each output that has a buffer straight into that. Gives whether there is any.
 */
bool buffers_lend(const Signature *signature, const StreamcBuffer *buffers, Binding *bindings, NativeRoute *routes);

/* Takes the route away from an output that overlaps what is read, so that it is copied there afterwards. It stays if
 * `code` is not null, and can write that output over that input. */
void buffers_spare_inputs(const Signature *signature, const Binding *bindings, const NativeCode *code,
                          NativeRoute *routes);

/* After a run: false for an output that has more records than the caller's buffer holds. */
bool buffer_fits(const Param *param, const Binding *binding, const StreamcBuffer *buffer, StreamcFailure *failure);

/* Sets the length of each output and result. The second also copies what fits of its records, or hands them over, and
 * leaves no memory in the bindings. */
void buffers_give_lengths(const Signature *signature, const Binding *bindings, StreamcBuffer *buffers);
void buffers_deliver(const Signature *signature, Binding *bindings, StreamcBuffer *buffers);

#endif
