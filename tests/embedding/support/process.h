/* Child processes. */
#ifndef EMBEDDING_PROCESS_H
#define EMBEDDING_PROCESS_H

#include <sys/types.h>

/* `words` ends with NULL. The child's standard input is the open file `input`. */
pid_t start_process(const char *const *words, int input);

/* Waits, and returns the exit status, or minus the signal that ended the process. */
int finish_process(pid_t child);

#endif
