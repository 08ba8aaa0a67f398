#include "host/runtime/chain.h"

#include <string.h>

clattn_status await_event(cl_event event, clattn_error *error) {
    const cl_int waited = clWaitForEvents(1, &event);
    cl_int state = CL_COMPLETE;
    TRY(OPENCL(error, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    return state < 0 ? opencl_status(state, "a command on the device", error)
                     : opencl_status(waited, "clWaitForEvents", error);
}

/* Waits for the oldest commands, until `kept` are left. */
static clattn_status await_oldest(watch *w, int kept, clattn_error *error) {
    clattn_status status = CLATTN_OK;
    const int count = w->count - kept;
    for (int n = 0; n < count; n++) {
        if (status == CLATTN_OK)
            status = await_event(w->events[n], error);
        clReleaseEvent(w->events[n]);
    }
    memmove(w->events, w->events + count, (size_t)kept * sizeof(cl_event));
    w->count = kept;
    if (status == CLATTN_OK && w->stop && *w->stop)
        return FAIL(error, CLATTN_STOPPED, "stop was set before the call ended");
    return status;
}

clattn_status watch_event(watch *w, cl_event event, clattn_error *error) {
    w->events[w->count++] = event;
    return w->count == MOST_WATCHED ? await_oldest(w, MOST_WATCHED - 1, error) : CLATTN_OK;
}

clattn_status await_watched(watch *w, clattn_error *error) {
    return await_oldest(w, 0, error);
}

void release_event(cl_event event) {
    if (event)
        clReleaseEvent(event);
}

static clattn_status retire(const chain *ch, cl_event event, clattn_error *error) {
    if (event && ch->watch)
        return watch_event(ch->watch, event, error);
    release_event(event);
    return CLATTN_OK;
}

static clattn_status follow(chain *ch, cl_event event, clattn_error *error) {
    cl_event earlier = ch->last;
    ch->last = event;
    ch->wait_list = &ch->last;
    ch->wait_count = 1;
    return retire(ch, earlier, error);
}

static clattn_status note_first(const chain *ch, cl_event event, clattn_error *error) {
    if (!ch->first || *ch->first)
        return CLATTN_OK;
    TRY(OPENCL(error, clRetainEvent, event));
    *ch->first = event;
    return CLATTN_OK;
}

clattn_status extend_chain(chain *ch, cl_event event, clattn_error *error) {
    TRY(follow(ch, event, error));
    return note_first(ch, event, error);
}

clattn_status fill_in_chain(chain *ch, cl_mem buffer, size_t offset, const void *pattern, size_t bytes,
                            clattn_error *error) {
    cl_event event = NULL;
    TRY(OPENCL(error, clEnqueueFillBuffer, ch->queue, buffer, pattern, bytes, offset, bytes, ch->wait_count,
               ch->wait_list, &event));
    return extend_chain(ch, event, error);
}

clattn_status keep_last_event(chain *ch, cl_event *kept, clattn_error *error) {
    release_event(*kept);
    *kept = ch->last;
    const clattn_status status = OPENCL(error, clRetainEvent, ch->last);
    if (status != CLATTN_OK)
        ch->last = NULL; /* `kept` takes the chain's reference */
    return status;
}

clattn_status join_chain(chain *ch, cl_event event, bool *failed, clattn_error *error) {
    /* A queue may wait for another's event only once that queue is flushed. */
    cl_command_queue source = NULL;
    TRY(OPENCL(error, clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &source,
               NULL));
    cl_int state = CL_COMPLETE;
    TRY(OPENCL(error, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
    *failed = state < 0;
    if (state <= CL_COMPLETE)
        return CLATTN_OK;
    if (source != ch->queue)
        TRY(OPENCL(error, clFlush, source));

    cl_event both[2] = {event, NULL}, joined = NULL;
    if (ch->wait_count) {
        TRY(OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, ch->wait_count, ch->wait_list, &both[1]));
        TRY(follow(ch, both[1], error));
        TRY(OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, 2, both, &joined));
    } else {
        TRY(OPENCL(error, clRetainEvent, event));
        joined = event;
    }
    return follow(ch, joined, error);
}

clattn_status pace_chain(chain *ch, double share, clattn_error *error) {
    ch->unflushed += share;
    if (ch->unflushed <= 1)
        return CLATTN_OK;
    ch->unflushed = share;
    TRY(OPENCL(error, clFlush, ch->queue));
    return ch->watch ? await_watched(ch->watch, error) : CLATTN_OK;
}

/* The event of a call that has no command. */
static clattn_status mark_chain(chain *ch, clattn_error *error) {
    cl_event marker = NULL;
    TRY(OPENCL(error, clEnqueueMarkerWithWaitList, ch->queue, ch->wait_count, ch->wait_list, &marker));
    return extend_chain(ch, marker, error);
}

clattn_status end_chain(chain *ch, clattn_status status, cl_event *done, clattn_error *error) {
    if (status == CLATTN_OK && ((done && !ch->last) || (ch->first && !*ch->first)))
        status = mark_chain(ch, error);
    if (status != CLATTN_OK) {
        (void)retire(ch, ch->last, NULL);
        if (ch->first) {
            release_event(*ch->first);
            *ch->first = NULL;
        }
        return status;
    }
    if (!done)
        return retire(ch, ch->last, error);
    *done = ch->last;
    return CLATTN_OK;
}
