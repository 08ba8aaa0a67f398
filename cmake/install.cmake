# What cmake --install puts where. Installed files name each other by relative paths, so a prefix can move.
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/clattn")
set(pkgconfig_dir "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

install(TARGETS ${CLATTN_LIBRARIES} EXPORT clattn_targets)
install(DIRECTORY include/clattn TYPE INCLUDE PATTERN clblast.h EXCLUDE)
install(FILES LICENSE TYPE DOC)
if(TARGET clattn_clblast)
    install(TARGETS clattn_clblast EXPORT clattn_targets)
    install(FILES include/clattn/clblast.h DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/clattn")
endif()
if(TARGET clattn_cli)
    install(TARGETS clattn_cli)
endif()

# As with the SOVERSION: later releases of one major version keep the interface.
write_basic_package_version_file(clattn-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT clattn_targets FILE clattn-targets.cmake NAMESPACE clattn:: DESTINATION "${package_dir}")
install(FILES cmake/clattn-config.cmake "${PROJECT_BINARY_DIR}/clattn-config-version.cmake"
    DESTINATION "${package_dir}")

file(RELATIVE_PATH pkgconfig_to_headers
    "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/clattn.pc.in clattn.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/clattn.pc" DESTINATION "${pkgconfig_dir}")
