#include "embedding/support/sweep.h"

#include <string.h>

int faults_injected, faults_reported;

bool next_fault(sweep *s) {
    clattn_buffer_trim(s->device);
    if (s->fault.at == 0)
        s->held = things_held();
    if (things_held() != s->held) {
        print_things_held();
        fail_with("%d things are held in place of %d after call %d, of %s, failed", things_held(), s->held,
                  s->fault.at, s->failed ? s->failed : "nothing");
    }
    if (s->fault.at == 1)
        assert_non_null(s->failed);
    if (s->fault.at == 0 || (s->failed && s->fault.at != s->limit))
        s->fault.at++;
    else if (!s->fault.lasts)
        s->fault = (fault){.at = 1, .lasts = true};
    else
        return false;
    last_error = (clattn_error){0};
    return true;
}

bool judge(sweep *s, clattn_status status) {
    s->failed = disarm_fault();
    if (!s->failed) {
        assert_ok(status);
        return false;
    }
    faults_injected++;
    if (status == CLATTN_OK) {
        if (!strstr(s->failed, "clRelease"))
            assert_mentions(s->forgiven ? s->forgiven : "no fallback", s->failed);
        return false;
    }
    faults_reported++;
    const char *const causes[] = {"out of memory", "CL_OUT_OF_", "No space left", "Cannot allocate"};
    for (int n = 0; n < COUNT(causes); n++)
        if (last_error.status == status && strstr(last_error.message, causes[n]))
            return true;
    fail_with("call %d, of %s, failed, but status %d comes with: %s", s->fault.at, s->failed, status,
              last_error.message);
}
