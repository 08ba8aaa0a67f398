/* PoCL's own cache folder. If it cannot write there, it offers no device or builds nothing, and does not say
 * why. */
#ifndef CLATTN_RUNTIME_POCL_CACHE_H
#define CLATTN_RUNTIME_POCL_CACHE_H

#include "host/core/error.h"

/* For after such a failure. CLATTN_IO_FAILED names the folder and the cure. */
clattn_status check_pocl_cache(clattn_error *error);

/* PoCL runs code that it has specialised for the launch, and compiles other code for a program's binary. That
 * doubles the time, unless the user has turned specialisation off. */
clattn_status pocl_compiles_twice(bool *twice, clattn_error *error);

#endif
