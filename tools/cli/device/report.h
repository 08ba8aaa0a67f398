/* A device's description, for people and as JSON. */
#ifndef CLI_DEVICE_REPORT_H
#define CLI_DEVICE_REPORT_H

#include <clattn/device.h>
#include <stdio.h>

/* Indented lines of what the device offers, to follow a line with its name. */
void device_print_details(const clattn_device_info *info, FILE *file);

/* The members of a JSON object, without its braces. */
void device_print_json_members(const clattn_device_info *info, FILE *file);

#endif
