#pragma once

/* Of all that one daemon leaves to the next. A program takes over only from those whose version it
 * knows, and has to know every one that was released. */
#define SUCCESSION_VERSION 2
