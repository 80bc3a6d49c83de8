/* Checks a caller's buffers, lends them to an engine, and delivers what that gives. */
#include "driver/api/buffers.h"

#include "driver/api/bindings.h"
#include "runtime/host/host.h"

bool failure_of_call(StreamcFailure *failure, const char *format, ...) {
    *failure = (StreamcFailure){0};

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
    return false;
}

static size_t alignment_of(const Param *param) { return MIN(param->type->alignment, sizeof(Word)); }

static size_t records_of(const Param *param, const StreamcBuffer *buffer) {
    if (buffer->file || !buffer->data) return 0;
    return param->kind == PARAM_INPUT ? buffer->length : param->kind == PARAM_OUTPUT ? buffer->capacity : 1;
}

static size_t bytes_of(const Param *param, const StreamcBuffer *buffer) {
    return records_of(param, buffer) * param->type->bytes;
}

static inline bool check_buffer(const Param *param, const StreamcBuffer *buffer, bool takes_files,
                                StreamcFailure *failure) {
    bool is_stream = param->kind == PARAM_INPUT || param->kind == PARAM_OUTPUT;
    if (buffer->file && !(is_stream && takes_files))
        return failure_of_call(failure, "'%s' has a file, which only a stream of a native run can take", param->name);
    if (buffer->file) return true;

    if (!buffer->data && (param->kind == PARAM_VALUE || (param->kind == PARAM_INPUT && buffer->length)))
        return failure_of_call(failure, "'%s' has no data", param->name);
    if ((uintptr_t)buffer->data & (alignment_of(param) - 1))
        return failure_of_call(failure, "the data of '%s' is not aligned to %zu bytes", param->name,
                               alignment_of(param));

    ptrdiff_t bytes = 0;
    if (__builtin_mul_overflow(records_of(param, buffer), param->type->bytes, &bytes))
        return failure_of_call(failure, "the buffer of '%s' is larger than any memory", param->name);
    return true;
}

static inline HostExtent extent_of(const Param *param, const StreamcBuffer *buffer) {
    return (HostExtent){buffer->data, bytes_of(param, buffer)};
}

bool buffers_check(const Signature *signature, const StreamcBuffer *buffers, bool takes_files,
                   StreamcFailure *failure) {
    const Param *params = signature->params.items;
    uint32_t count = signature->params.count;
    for (uint32_t i = 0; i < count; i++)
        if (!check_buffer(&params[i], &buffers[i], takes_files, failure)) return false;

    for (uint32_t i = 0; i < count; i++)
        for (uint32_t k = i + 1; param_is_written(&params[i]) && buffers[i].data && k < count; k++)
            if (param_is_written(&params[k]) &&
                host_extents_overlap(extent_of(&params[i], &buffers[i]), extent_of(&params[k], &buffers[k])))
                return failure_of_call(failure, "'%s' and '%s' are both written, and overlap", params[i].name,
                                       params[k].name);
    return true;
}

/* Engines count on a pointer even to no records. */
bool buffers_lend(const Signature *signature, const StreamcBuffer *buffers, Binding *bindings, NativeRoute *routes) {
    static const Bits no_records;
    bool has_rooms = false;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        size_t bytes = bytes_of(param, &buffers[i]);

        bindings[i] = (Binding){0};
        routes[i] = (NativeRoute){.file = buffers[i].file};
        if (!param_is_written(param))
            bindings[i] = (Binding){bytes, bytes ? buffers[i].data : (void *)&no_records};
        else if (param->kind == PARAM_OUTPUT && !buffers[i].file)
            routes[i] = (NativeRoute){.room = buffers[i].data, .capacity = bytes};
        has_rooms |= routes[i].room != NULL;
    }
    return has_rooms;
}

void buffers_spare_inputs(const Signature *signature, const Binding *bindings, const NativeCode *code,
                          NativeRoute *routes) {
    const Param *params = signature->params.items;
    for (uint32_t i = 0; i < signature->params.count; i++) {
        HostExtent room = {routes[i].room, routes[i].capacity};
        for (uint32_t k = 0; routes[i].room && k < signature->params.count; k++) {
            if (param_is_written(&params[k]) ||
                !host_extents_overlap(room, (HostExtent){bindings[k].data, bindings[k].bytes}))
                continue;

            bool is_level =
                params[k].kind == PARAM_INPUT && room.start == bindings[k].data && room.bytes >= bindings[k].bytes;
            if (!code || !is_level || !native_may_replace(code, params[i].index, params[k].index))
                routes[i] = (NativeRoute){0};
        }
    }
}

bool buffer_fits(const Param *param, const Binding *binding, const StreamcBuffer *buffer, StreamcFailure *failure) {
    if (param->kind != PARAM_OUTPUT || buffer->file || !buffer->data || binding->bytes <= bytes_of(param, buffer))
        return true;
    return failure_of_call(failure, "'%s' needs room for %zu record%s, and has room for %zu", param->name,
                           COUNTED(binding->bytes / param->type->bytes), buffer->capacity);
}

void buffers_give_lengths(const Signature *signature, const Binding *bindings, StreamcBuffer *buffers) {
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        if (param_is_written(param) && !buffers[i].file) buffers[i].length = bindings[i].bytes / param->type->bytes;
    }
}

/* A binding that has a size but no data was written in place. */
void buffers_deliver(const Signature *signature, Binding *bindings, StreamcBuffer *buffers) {
    for (uint32_t i = 0; i < signature->params.count; i++) {
        const Param *param = &signature->params.items[i];
        StreamcBuffer *buffer = &buffers[i];
        if (!param_is_written(param) || buffer->file) continue;

        buffer->length = bindings[i].bytes / param->type->bytes;
        if (!buffer->data) {
            buffer->data = bindings[i].data;
            buffer->capacity = buffer->length;
        } else if (bindings[i].data) {
            memcpy(buffer->data, bindings[i].data, MIN(bindings[i].bytes, bytes_of(param, buffer)));
            free(bindings[i].data);
        }
        bindings[i].data = NULL;
    }
}
