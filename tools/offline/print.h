/* A recipe as recipe.py reads it. */
#ifndef CLATTN_OFFLINE_PRINT_H
#define CLATTN_OFFLINE_PRINT_H

#include "host/families/family.h"

/* A line each for the family's name, its tiles, its work-items, the names of its kernels and its build
 * options, then the source. Returns false if the output fails. */
bool print_recipe(const recipe *r);

#endif
