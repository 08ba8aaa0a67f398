/* The unfused path: a product, a masked softmax and a product, on CLBlast. It is a second opinion and a
 * baseline. It materialises the scores, so it needs a workspace, and CLBlast compiles kernels of its own
 * inside the first calls. Link clattn::clblast to use it. */
#ifndef CLATTN_CLBLAST_H
#define CLATTN_CLBLAST_H

#include <clattn/plan.h>

CLATTN_BEGIN_DECLS

/* For clattn_plan_options.backend. */
CLATTN_API const clattn_backend *clattn_clblast_backend(void);

CLATTN_END_DECLS

#endif
