#include "harness/fence.h"

#include "harness/checks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FENCE_BYTES = 1 << 20 }; /* whole pages, and many rows of a strided tensor */

static size_t in_whole_pages(size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    return (size + page - 1) / page * page;
}

void *fenced_copy(const void *bytes, size_t size) {
    const size_t usable = in_whole_pages(size);
    const int zeros = open("/dev/zero", O_RDONLY);
    char *pages = mmap(NULL, usable + FENCE_BYTES, PROT_NONE, MAP_PRIVATE, zeros, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(close(zeros), 0);
    assert_int_equal(mprotect(pages, usable, PROT_READ | PROT_WRITE), 0);
    return memcpy(pages + usable - size, bytes, size);
}

void fenced_free(void *copy, size_t size) {
    const size_t usable = in_whole_pages(size);
    assert_int_equal(munmap((char *)copy + size - usable, usable + FENCE_BYTES), 0);
}
