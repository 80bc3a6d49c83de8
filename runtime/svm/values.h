/* Between an entry's value parameters and results, as C has them, and their words. */
#ifndef STREAMC_RUNTIME_SVM_VALUES_H
#define STREAMC_RUNTIME_SVM_VALUES_H

#include "runtime/svm/svm_call.h"

static inline size_t value_bytes(const svm_Entry *entry, const svm_Parameter *parameter) {
    return parameter->is_bool ? sizeof(bool) : entry->layouts[parameter->layout].bytes;
}

static inline void value_take(const svm_Entry *entry, const svm_Parameter *parameter, const void *value,
                              uint32_t *arguments) {
    if (parameter->is_bool)
        arguments[parameter->index] = *(const bool *)value;
    else
        svm_unpack(&entry->layouts[parameter->layout], value, arguments + parameter->index);
}

/* Comes after all values have been taken. */
static inline void values_settle_truths(const svm_Entry *entry, uint32_t *arguments) {
    for (size_t i = 0; i < entry->truth_count; i++) arguments[entry->truths[i]] = arguments[entry->truths[i]] != 0;
}

static inline void value_give(const svm_Entry *entry, const svm_Parameter *parameter, const uint32_t *results,
                              void *value) {
    if (parameter->is_bool)
        *(bool *)value = results[parameter->index];
    else
        svm_pack(&entry->layouts[parameter->layout], &results[parameter->index], value);
}

#endif
