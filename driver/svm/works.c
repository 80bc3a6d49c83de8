/* `svm_kernelInit` names a kernel by a pointer to a function, and microcode has none. So each kernel of a file gets one
 * of these, by its number. They differ only in their addresses, and on threads they fail. */
#include "driver/svm/model.h"

/* Each step appends a digit in base 4 to the names. */
#define TIMES_4(X, name) X(name##0) X(name##1) X(name##2) X(name##3)
#define TIMES_16(X, name) TIMES_4(X, name##0) TIMES_4(X, name##1) TIMES_4(X, name##2) TIMES_4(X, name##3)
#define TIMES_64(X, name) TIMES_16(X, name##0) TIMES_16(X, name##1) TIMES_16(X, name##2) TIMES_16(X, name##3)
#define TIMES_256(X, name) TIMES_64(X, name##0) TIMES_64(X, name##1) TIMES_64(X, name##2) TIMES_64(X, name##3)
#define WORKS(X) TIMES_256(X, work_0) TIMES_256(X, work_1) TIMES_256(X, work_2) TIMES_256(X, work_3)

#define DEFINE(name)                                                                                                   \
    static svm_Error name(svm_Kernel *self, svm_Block *scratch, void *data) {                                          \
        (void)self, (void)scratch, (void)data;                                                                         \
        return SVM_UNSUPPORTED;                                                                                        \
    }
WORKS(DEFINE)

#define LISTED(name) name,
static const svm_Work works[] = {WORKS(LISTED)};
_Static_assert(COUNT_OF(works) == MOST_WORKS, "each kernel that can be found has a function");

int64_t work_number(svm_Work work) {
    for (size_t i = 0; i < COUNT_OF(works); i++)
        if (works[i] == work) return (int64_t)i;
    return -1;
}

svm_Work work_of_number(uint32_t number) { return number < COUNT_OF(works) ? works[number] : NULL; }
