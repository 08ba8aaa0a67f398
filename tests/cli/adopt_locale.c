/* Linked into the command line, it gives the process the environment's locale, as any library may. */
#include <locale.h>
#include <stdio.h>

__attribute__((constructor)) static void adopt_locale(void) {
    setlocale(LC_NUMERIC, "");
    fprintf(stderr, "a half is %.1f\n", 0.5);
}
