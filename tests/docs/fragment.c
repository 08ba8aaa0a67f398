/* Surrounds a C sample that is no whole program with the names that such samples take for granted. */
#include <clattn/clattn.h>

#include <stdio.h>

enum { ROOM = 1 << 20 };

float q[ROOM], k[ROOM], v[ROOM], out[ROOM], lse[ROOM], dout[ROOM], dq[ROOM], dk[ROOM], dv[ROOM];
int n = 24;
clattn_device *device;
clattn_plan *plan;
clattn_error error; /* only a failure writes to it */

int main(void) {
#ifdef SAMPLE
#include SAMPLE
#endif
    fprintf(stderr, "%s\n", error.message);
    return error.status != CLATTN_OK;
}
