#include "device/report.h"

#include "support/format.h"

#include <inttypes.h>

static const char *kind_name(clattn_device_kind kind) {
    switch (kind) {
    case CLATTN_DISCRETE_GPU:
        return "discrete GPU";
    case CLATTN_INTEGRATED_GPU:
        return "integrated GPU";
    case CLATTN_CPU:
        return "CPU";
    default:
        return "accelerator";
    }
}

void device_print_details(const clattn_device_info *info, FILE *file) {
    fprintf(file, "  kind         %s, %s%s%s\n", kind_name(info->kind), info->vendor,
            info->architecture[0] ? ", " : "", info->architecture);
    fprintf(file, "  driver       %s %s\n", info->platform, info->driver);
    fprintf(file, "  compute      %d units, work-groups of up to %d", info->compute_units,
            info->max_group_size);
    if (info->kind == CLATTN_CPU)
        fprintf(file, ", vectors of %d floats", info->vector_width);
    if (info->subgroup_size)
        fprintf(file, ", subgroups of %d", info->subgroup_size);
    fprintf(file, "\n  matrix unit  %s\n", info->matrix_unit[0] ? info->matrix_unit : "none");
    fprintf(file, "  memory       %s%s, buffers of up to %s, %s local\n",
            format_bytes((double)info->global_bytes).text,
            info->shares_host_memory ? " shared with the host" : "",
            format_bytes((double)info->max_buffer_bytes).text, format_bytes((double)info->local_bytes).text);
}

void device_print_json_members(const clattn_device_info *info, FILE *file) {
    fprintf(file, "\"name\": %s, \"kind\": \"%s\", \"vendor\": %s, \"platform\": %s, \"driver\": %s, ",
            format_json(info->name).text, kind_name(info->kind), format_json(info->vendor).text,
            format_json(info->platform).text, format_json(info->driver).text);
    fprintf(file, "\"architecture\": %s, \"matrix_unit\": %s, ", format_json(info->architecture).text,
            format_json(info->matrix_unit).text);
    fprintf(file,
            "\"compute_units\": %d, \"vector_width\": %d, \"subgroup_size\": %d, \"max_group_size\": %d, ",
            info->compute_units, info->vector_width, info->subgroup_size, info->max_group_size);
    fprintf(file, "\"shares_host_memory\": %s, ", info->shares_host_memory ? "true" : "false");
    fprintf(file,
            "\"local_bytes\": %" PRIu64 ", \"global_bytes\": %" PRIu64 ", \"max_buffer_bytes\": %" PRIu64,
            info->local_bytes, info->global_bytes, info->max_buffer_bytes);
}
