/* Each runs a group of tests, and returns how many failed. */
#ifndef EMBEDDING_FAULTS_GROUPS_H
#define EMBEDDING_FAULTS_GROUPS_H

int test_devices(void);
int test_plans(void);
int test_calls(void);
int test_caches(void);

#endif
