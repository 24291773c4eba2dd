/* What an object's storage class means for the bill. */
#pragma once

#include "store/object.h"

/* Whether every byte that is read is charged for, even within the bucket's region. */
bool storage_class_has_retrieval_fee(const struct object *object);
