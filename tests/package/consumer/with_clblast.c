#include <clattn/clblast.h>

int main(void) {
    return clattn_clblast_backend() && clattn_version() ? 0 : 1;
}
