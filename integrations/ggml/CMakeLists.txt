set(ggml "${CLATTN_LLAMA_CPP}/ggml")
if(NOT EXISTS "${ggml}/src/ggml-backend-impl.h")
    message(FATAL_ERROR "CLATTN_LLAMA_CPP is ${CLATTN_LLAMA_CPP}, which is not llama.cpp's source tree: "
        "it has no ggml/src/ggml-backend-impl.h")
endif()

# ggml's functions come from the program that loads it, so it needs no build of llama.cpp.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(ggml-clattn MODULE ${sources})
clattn_configure_target(ggml-clattn)
clattn_embed_kernels(ggml-clattn cache_ops.cl)
set_target_properties(ggml-clattn PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_include_directories(ggml-clattn PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(ggml-clattn SYSTEM PRIVATE "${ggml}/include" "${ggml}/src")
target_compile_definitions(ggml-clattn PRIVATE _DEFAULT_SOURCE) # for madvise
file(STRINGS "${ggml}/include/ggml-backend.h" mmap_support REGEX "bool mmap_support;")
if(mmap_support)
    target_compile_definitions(ggml-clattn PRIVATE HAS_MMAP_SUPPORT)
endif()
find_package(OpenMP REQUIRED COMPONENTS C)
target_link_libraries(ggml-clattn PRIVATE clattn::static OpenMP::OpenMP_C)
target_link_options(ggml-clattn PRIVATE LINKER:--exclude-libs,ALL)
