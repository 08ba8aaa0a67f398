/* Unfused attention on CLBlast: a matrix product, a masked softmax and another product. Use it as a baseline,
 * or to cross-check results. It stores all the scores, so it needs a workspace, and CLBlast compiles its own
 * kernels during the first calls. Link clattn::clblast to use it. */
#ifndef CLATTN_CLBLAST_H
#define CLATTN_CLBLAST_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

/* Pass the result as clattn_plan_options.backend. */
CLATTN_API const clattn_backend *clattn_clblast_backend(void);

CLATTN_END_DECLS

#endif
