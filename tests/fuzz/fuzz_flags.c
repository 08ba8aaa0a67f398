/* A line of flags is refused with a reason, or means what its spelling by the tool means. */
#include "fuzz/fuzz.h"

#include "commands/command.h"

/* NULL if the line is refused. */
static const char *respelled(const command *c, const char *line, scope *owner) {
    clattn_error error = {0};
    void *options = scope_alloc(owner, 1, c->options_size, &error);
    if (flags_parse_line(c->sections, line, options, owner, &error))
        return flags_spell(c->sections, options, owner, &error);
    PROMISE(exit_status(&error) == 2 && *error.message);
    return NULL;
}

/* Such as 1x9999999, which is valid and slow. Larger counts are refused at once. */
static bool repeats_at_length(const char *line) {
    for (const char *x = strchr(line, 'x'); x; x = strchr(x + 1, 'x')) {
        const long count = strtol(x + 1, NULL, 10);
        if (count > 1000 && count <= 1 << 24)
            return true;
    }
    return false;
}

/* The first byte chooses the command. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return 0;
    const command *c = commands[(uint8_t)(bytes[0] - '0') % command_count];
    char *line = as_text(bytes + 1, size - 1);
    scope owner = {0};
    const char *once = repeats_at_length(line) ? NULL : respelled(c, line, &owner);
    if (once && !strpbrk(line, "'=")) { /* these allow values that have no spelling */
        const char *twice = respelled(c, once, &owner);
        PROMISE(twice && strcmp(once, twice) == 0);
    }
    scope_end(&owner);
    free(line);
    return 0;
}
