/* The words of one memory that kernels have read, or written, and a search among them by address. */
#ifndef STREAMC_DRIVER_SVM_ACCESSES_H
#define STREAMC_DRIVER_SVM_ACCESSES_H

#include <stdbool.h>

#include "ir/support/arena.h"

/* The words from `low` up to `high`. With a stride, only the first `run` of each, where `run` is less than `stride`. */
typedef struct {
    uint64_t low, high, stride, run;
} WordPattern;

/* Gives the first consecutive words that two patterns share; they are empty if there are none. */
WordPattern patterns_meet(WordPattern a, WordPattern b);

typedef struct ModelKernel ModelKernel;

typedef struct {
    WordPattern words;
    ModelKernel *kernel; /* null for control code */
    unsigned stream;     /* its number; 0 for a block */
    bool writes;
} Access;

typedef struct AccessNode AccessNode;

/* Zeroed, it is empty. */
typedef struct {
    AccessNode *root, *unused;
    uint64_t added;
} AccessTree;

void accesses_add(Arena *arena, AccessTree *tree, Access access);

/* Shows `keeps` each access that lies partly between the two addresses, and removes those for which it gives false. */
void accesses_sift(AccessTree *tree, uint64_t low, uint64_t high, bool (*keeps)(void *context, const Access *access),
                   void *context);

#endif
