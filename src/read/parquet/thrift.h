/* Reads Thrift's compact protocol from untrusted bytes, in time proportional to their number and
 * with no allocation. After the first error every call returns zero or false. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thrift {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

struct thrift_field {
    int64_t id;
    unsigned type;
};

void thrift_fail(struct thrift *in);

/* Moves `field`, which begins as zeros, to the struct's next. False at the struct's end. The
 * caller then reads or skips the value. */
bool thrift_next_field(struct thrift *in, struct thrift_field *field);
void thrift_skip(struct thrift *in, struct thrift_field field);

/* Each fails if the field has another type. */
int64_t thrift_integer(struct thrift *in, struct thrift_field field);
bool thrift_enter_struct(struct thrift *in, struct thrift_field field);
/* Returns how many structs follow, which is no more than the bytes that do. */
uint64_t thrift_enter_structs(struct thrift *in, struct thrift_field field);
