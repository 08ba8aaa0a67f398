/* Builds each source only once, however often a test has the library compile it. */
#ifndef EMBEDDING_BUILDS_H
#define EMBEDDING_BUILDS_H

#include <clattn/clattn.h>

/* As clBuildProgram, for one device. */
cl_int build_once(cl_program program, cl_device_id id, const char *options);

/* The program that was built in this one's place, or itself. */
cl_program built(cl_program program);

/* Must follow the last use of build_once. */
void forget_builds(void);

#endif
