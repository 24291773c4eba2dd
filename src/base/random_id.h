/* 128 bits from the kernel's generator, in hexadecimal: never repeated, and never foreseen. */
#pragma once

#define RANDOM_ID_LENGTH 32

struct random_id {
    char text[RANDOM_ID_LENGTH + 1];
};

struct random_id random_id_new(void);
