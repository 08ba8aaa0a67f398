#include "commands/bench_report.h"

#include "device/report.h"

#include <math.h>
#include <string.h>

void bench_print_yardsticks(const clattn_device_info *device, const yardsticks *best) {
    printf("%s: %.0f GFLOP/s at its peak of f32 multiply-adds", device->name, best->peak_flops / 1e9);
    if (!isnan(best->bandwidth))
        printf(", and it reads %.1f GB/s", best->bandwidth / 1e9);
    printf("\n");
}

int bench_print_heading(const char *const *problems) {
    size_t width = strlen("problem");
    for (; *problems; problems++)
        width = strlen(*problems) > width ? strlen(*problems) : width;
    printf("\n%-*s  %-23s %9s %9s %8s %5s %7s %5s %10s %10s\n", (int)width, "problem", "kernel", "min ms",
           "median ms", "GFLOP/s", "peak", "GB/s", "read", "summary ms", "memory");
    return (int)width;
}

static void print_cell(int width, int decimals, double value, const char *unit) {
    if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f%s", width - (int)strlen(unit), decimals, value, unit);
}

void bench_print_row(const measurement *row, const yardsticks *best, int problem_width) {
    printf("%-*s  %-23s", problem_width, row->problem, row->kernel.text);
    print_cell(9, 3, 1e3 * row->times.min_seconds, "");
    print_cell(9, 3, 1e3 * row->times.median_seconds, "");
    print_cell(8, 1, row->flops / 1e9, "");
    print_cell(5, 0, 100 * row->flops / best->peak_flops, "%");
    print_cell(7, 1, row->key_bytes / 1e9, "");
    print_cell(5, 0, 100 * row->key_bytes / best->bandwidth, "%");
    print_cell(10, 3, 1e3 * row->times.summary_seconds, "");
    printf(" %10s\n", format_bytes((double)row->times.device_bytes).text);
}

static void print_json_row(const measurement *row, const yardsticks *best) {
    json_object result = json_begin();
    json_text(&result, "problem", row->problem);
    json_text(&result, "kernel", row->kernel.text);
    json_text(&result, "tiles", row->plan.forward.tiles);
    if (row->plan.decode.kernel[0])
        json_text(&result, "decode_tiles", row->plan.decode.tiles);
    if (row->plan.one_query.kernel[0])
        json_text(&result, "one_query_tiles", row->plan.one_query.tiles);
    if (row->plan.backward.kernel[0])
        json_text(&result, "backward_tiles", row->plan.backward.tiles);
    json_number(&result, "calls", 0, row->times.calls);
    timing_add_to_json(&row->times, &result);
    json_number(&result, "gflops", 3, row->flops / 1e9);
    json_number(&result, "peak_share", 4, row->flops / best->peak_flops);
    json_number(&result, "gb_per_s", 3, row->key_bytes / 1e9);
    json_number(&result, "read_share", 4, row->key_bytes / best->bandwidth);
    json_number(&result, "device_bytes", 0, (double)row->times.device_bytes);
    json_end();
}

void bench_print_json(const clattn_device_info *device, const yardsticks *best, const measurement *rows,
                      size_t count) {
    json_object report = json_begin();
    json_name(&report, "device");
    json_object description = json_begin();
    device_add_to_json(device, &description);
    json_end();
    json_number(&report, "peak_gflops", 1, best->peak_flops / 1e9);
    json_number(&report, "read_gb_per_s", 2, best->bandwidth / 1e9);
    json_name(&report, "results");
    putchar('[');
    for (size_t i = 0; i < count; i++) {
        printf("%s\n  ", i ? "," : "");
        print_json_row(&rows[i], best);
    }
    putchar(']');
    json_end();
    putchar('\n');
}
