/* Stands in for libFuzzer, and runs the files that it is given. */
#include "fuzz/fuzz.h"

int main(int argc, char **argv) {
    static uint8_t bytes[1 << 16];
    PROMISE(argc > 1);
    for (int n = 1; n < argc; n++) {
        puts(argv[n]);
        FILE *file = fopen(argv[n], "rb");
        PROMISE(file);
        const size_t size = fread(bytes, 1, sizeof bytes, file);
        PROMISE(feof(file));
        fclose(file);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    return 0;
}
