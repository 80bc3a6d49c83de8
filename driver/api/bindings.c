/* Matches `NAME=VALUE` arguments to parameters; runtime/data reads and writes the values. */
#include "driver/api/bindings.h"

#include <stdlib.h>
#include <sys/stat.h>

static const char *declaration(Arena *arena, const Param *param) {
    const char *type = type_name(arena, param->type);
    int base = (int)strcspn(type, "[");
    switch (param->kind) {
    case PARAM_VALUE: return arena_format(arena, "%.*s %s%s", base, type, param->name, type + base);
    case PARAM_INPUT:
        if (param->is_table) return arena_format(arena, "const %.*s %s[]%s", base, type, param->name, type + base);
        return arena_format(arena, "istream<%s> %s", type, param->name);
    case PARAM_OUTPUT: return arena_format(arena, "ostream<%s> %s", type, param->name);
    case PARAM_RESULT: return arena_format(arena, "%s& %s", type, param->name);
    }
    abort();
}

static bool note_parameters(Arena *arena, const Signature *signature, Diagnostics *diag) {
    TextList list = {0};
    for (uint32_t i = 0; i < signature->params.count; i++)
        LIST_PUSH(arena, list, declaration(arena, &signature->params.items[i]));

    diag_note(diag, NOWHERE, "the parameters are %s(%s)", signature->name, text_join(arena, list, ", "));
    return false;
}

/* A name of C that the language has a use for, such as `kernel`, has had `_` put after it. */
static const Param *param_named(const Signature *signature, const char *name, size_t length) {
    const Param *renamed = NULL;
    for (const Param *param = signature->params.items;
         param && param < signature->params.items + signature->params.count; param++) {
        if (strncmp(param->name, name, length) != 0) continue;
        if (!param->name[length]) return param;
        if (strcmp(param->name + length, "_") == 0) renamed = param;
    }
    return renamed;
}

/* `p.out` is the output that follows the input `p`, as those of a C pointer do. With none, it is the input itself. */
static bool match_afterwards(Arena *arena, const Param *input, const char *value, BoundArguments *arguments,
                             const Param **output, Diagnostics *diag) {
    const Signature *signature = arguments->signature;
    uint32_t index = (uint32_t)(input - signature->params.items);
    if (index + 1 < signature->params.count && input[1].kind == PARAM_OUTPUT && strstr(input[1].name, "_out")) {
        *output = input + 1;
        return true;
    }

    if (arguments->afterwards[index].path) return diag_error(diag, NOWHERE, "'%s.out' is bound twice", input->name);
    arguments->afterwards[index] = data_file_named(arena, value);
    return arguments->afterwards[index].path ||
           diag_error(diag, NOWHERE, "'%s.out' takes a file, not '%s'", input->name, value);
}

static bool match_binding(Arena *arena, const char *binding, BoundArguments *arguments, Diagnostics *diag) {
    static const char suffix[] = ".out=";
    const Signature *signature = arguments->signature;
    const char *value = strchr(binding, '=') + 1;
    const Param *param = param_named(signature, binding, (size_t)(value - 1 - binding));

    const char *dot = strchr(binding, '.');
    const Param *input = dot && dot + strlen(suffix) == value && strncmp(dot, suffix, strlen(suffix)) == 0
                             ? param_named(signature, binding, (size_t)(dot - binding))
                             : NULL;
    if (input && input->kind == PARAM_INPUT) {
        if (!match_afterwards(arena, input, value, arguments, &param, diag)) return false;
        if (!param) return true;
    }

    if (!param) {
        NearName near = {.wanted = arena_string(arena, binding, (size_t)(value - 1 - binding))};
        for (uint32_t i = 0; i < signature->params.count; i++) near_name_offer(&near, signature->params.items[i].name);
        return diag_error(diag, NOWHERE, "%s has no parameter '%s'%s", signature->name, near.wanted,
                          near_name_hint(arena, near));
    }

    uint32_t index = (uint32_t)(param - signature->params.items);
    if (arguments->values[index]) return diag_error(diag, NOWHERE, "'%s' is bound twice", param->name);
    arguments->values[index] = value;
    arguments->named[index] = data_file_named(arena, value);
    LIST_PUSH(arena, arguments->order, index);
    return true;
}

static bool names_format(const BoundArguments *arguments, uint32_t index, DataFormat format) {
    return arguments->named[index].path && arguments->named[index].format == format;
}

/* Whether the parameter is bound to standard input or output. */
static bool is_standard(const BoundArguments *arguments, uint32_t index) {
    const char *path = arguments->named[index].path;
    return path && strcmp(path, "-") == 0;
}

static bool check_one_standard(const BoundArguments *arguments, bool written, Diagnostics *diag) {
    const char *first = NULL;
    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        const Param *param = &arguments->signature->params.items[i];
        if (param_is_written(param) != written || !is_standard(arguments, i)) continue;

        if (first)
            return diag_error(diag, NOWHERE, "'%s' and '%s' cannot both be standard %s", first, param->name,
                              written ? "output" : "input");
        first = param->name;
    }
    return true;
}

/* Where in the media an `int width` or `int height` stands; null for any other parameter. */
static uint32_t *picture_size(const Param *param, Media *media) {
    if (param->kind != PARAM_VALUE || param->type->kind != TYPE_WORD) return NULL;
    if (param->type->word != WORD_INT && param->type->word != WORD_UINT) return NULL;

    if (strcmp(param->name, "width") == 0) return &media->picture.width;
    return strcmp(param->name, "height") == 0 ? &media->picture.height : NULL;
}

static bool reads_picture(const BoundArguments *arguments) {
    for (uint32_t i = 0; i < arguments->signature->params.count; i++)
        if (!param_is_written(&arguments->signature->params.items[i]) && names_format(arguments, i, DATA_PNG))
            return true;
    return false;
}

static bool check_all_bound(BoundArguments *arguments, Diagnostics *diag) {
    bool ok = true;
    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        const Param *param = &arguments->signature->params.items[i];
        if (arguments->values[i] || param_is_written(param)) continue;
        if (picture_size(param, &arguments->media) && reads_picture(arguments)) continue;
        ok = diag_error(diag, NOWHERE, "'%s' has no value; give it %s, as %s=VALUE", param->name, data_forms(param),
                        param->name);
    }
    return ok;
}

static void free_data(void *context) {
    BoundArguments *arguments = context;
    for (uint32_t i = 0; arguments->data && i < arguments->signature->params.count; i++) data_free(&arguments->data[i]);
}

bool arguments_match(Arena *arena, const Signature *signature, TextList bindings, BoundArguments *arguments,
                     Diagnostics *diag) {
    uint32_t count = signature->params.count;
    *arguments = (BoundArguments){.signature = signature,
                                  .values = ARENA_ARRAY(arena, const char *, count),
                                  .named = ARENA_ARRAY(arena, DataFile, count),
                                  .afterwards = ARENA_ARRAY(arena, DataFile, count),
                                  .data = ARENA_ARRAY(arena, Data, count)};
    cleanup_push(&arguments->freeing, free_data, arguments);

    bool ok = true;
    for (uint32_t i = 0; i < bindings.count; i++) ok &= match_binding(arena, bindings.items[i], arguments, diag);
    if (!ok || !check_all_bound(arguments, diag)) return note_parameters(arena, signature, diag);
    return check_one_standard(arguments, false, diag) && check_one_standard(arguments, true, diag);
}

static bool is_raw_stream(const BoundArguments *arguments, uint32_t index, ParamKind kind) {
    return arguments->signature->params.items[index].kind == kind && names_format(arguments, index, DATA_BIN);
}

static bool is_huge_file(const char *path) {
    enum { HUGE_BYTES = 1 << 30 };
    struct stat status;
    return stat(path, &status) == 0 && status.st_size >= HUGE_BYTES;
}

void arguments_plan_streaming(Arena *arena, BoundArguments *arguments) {
    uint32_t count = arguments->signature->params.count;
    for (uint32_t i = 0; i < count; i++) {
        if (!is_raw_stream(arguments, i, PARAM_INPUT) || arguments->afterwards[i].path) continue;

        bool is_piped = is_standard(arguments, i);
        if (!arguments->streamed && (is_piped || is_huge_file(arguments->named[i].path)))
            arguments->streamed = ARENA_ARRAY(arena, bool, count);
        if (is_piped) arguments->streamed[i] = true;
    }

    for (uint32_t i = 0; arguments->streamed && i < count; i++)
        if (is_raw_stream(arguments, i, PARAM_OUTPUT)) arguments->streamed[i] = true;
}

static bool is_streamed(const BoundArguments *arguments, uint32_t index) {
    return arguments->streamed && arguments->streamed[index];
}

/* A size that is not bound comes from the first picture; one that is bound sizes the output picture. */
static void share_picture_size(BoundArguments *arguments) {
    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        uint32_t *size = picture_size(&arguments->signature->params.items[i], &arguments->media);
        if (size && arguments->values[i]) memcpy(size, arguments->data[i].records, sizeof *size);
        if (size && !arguments->values[i])
            arguments->data[i] = (Data){.records = (uint8_t *)size, .bytes = sizeof *size};
    }
}

static bool binds_width_and_height(BoundArguments *arguments) {
    uint32_t bound = 0;
    for (uint32_t i = 0; i < arguments->signature->params.count; i++)
        bound += arguments->values[i] && picture_size(&arguments->signature->params.items[i], &arguments->media);
    return bound == 2;
}

static bool read_input(BoundArguments *arguments, uint32_t index, Diagnostics *diag) {
    const Param *param = &arguments->signature->params.items[index];
    if (is_streamed(arguments, index)) return data_check_pipe(param, arguments->named[index], stdin, diag);
    return data_read(param, arguments->values[index], &arguments->media, &arguments->data[index], diag);
}

bool arguments_read_inputs(BoundArguments *arguments, Diagnostics *diag) {
    arguments->media.is_size_bound = binds_width_and_height(arguments);

    bool ok = true;
    for (uint32_t i = 0; i < arguments->order.count; i++) {
        uint32_t index = arguments->order.items[i];
        if (!param_is_written(&arguments->signature->params.items[index])) ok &= read_input(arguments, index, diag);
    }

    if (ok) share_picture_size(arguments);
    return ok;
}

bool arguments_read(Arena *arena, const Signature *signature, TextList bindings, BoundArguments *arguments,
                    Diagnostics *diag) {
    return arguments_match(arena, signature, bindings, arguments, diag) && arguments_read_inputs(arguments, diag);
}

void arguments_keep(BoundArguments *arguments) { cleanup_pop(&arguments->freeing); }

void arguments_free(BoundArguments *arguments) {
    cleanup_pop(&arguments->freeing);
    free_data(arguments);
}

bool arguments_check_outputs(const BoundArguments *arguments, Diagnostics *diag) {
    for (uint32_t i = 0; i < arguments->signature->params.count; i++) {
        const Param *param = &arguments->signature->params.items[i];
        if (arguments->afterwards[i].path && !data_can_write(param, arguments->afterwards[i], &arguments->media, diag))
            return false;
        if (!param_is_written(param) || !arguments->values[i]) continue;

        if (!arguments->named[i].path)
            return diag_error(diag, NOWHERE, "'%s' is an output, so it takes %s, not '%s'", param->name,
                              data_forms(param), arguments->values[i]);
        if (!data_can_write(param, arguments->named[i], &arguments->media, diag)) return false;
    }
    return true;
}

Binding *bindings_new(Arena *arena, const BoundArguments *arguments) {
    uint32_t count = arguments->signature->params.count;
    Binding *bindings = ARENA_ARRAY(arena, Binding, count);
    for (uint32_t i = 0; i < count; i++) bindings[i] = (Binding){arguments->data[i].bytes, arguments->data[i].records};
    return bindings;
}

static void free_outputs(void *context) {
    const HeldOutputs *held = context;
    for (uint32_t i = 0; i < held->signature->params.count; i++) {
        if (!param_is_written(&held->signature->params.items[i])) continue;
        free(held->bindings[i].data);
        held->bindings[i] = (Binding){0};
    }
}

void outputs_hold(HeldOutputs *held, const Signature *signature, Binding *bindings) {
    *held = (HeldOutputs){.signature = signature, .bindings = bindings};
    cleanup_push(&held->freeing, free_outputs, held);
}

void outputs_release(HeldOutputs *held) {
    cleanup_pop(&held->freeing);
    free_outputs(held);
}
